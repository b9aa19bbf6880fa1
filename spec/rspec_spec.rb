# frozen_string_literal: true

RSpec.describe "RSpec" do
  it "records with a require, and skips only with TIA=select" do
    write_cart ".rspec" => "--require tia/rspec\n"
    runs = [{}, {}, { "TIA" => "select" }, { "TIA" => "off" }].map { |env| with_gem(*SampleProject::RSPEC, env:) }
    expect(runs.map { |run| run.ran.size }).to eq([2, 2, 0, 2])
    expect(runs.map { |run| run.err.lines.size }).to eq([1, 1, 1, 0])
  end

  it "can be required by a spec file, and again by `tia run`" do
    write_cart
    edit "spec/cart_spec.rb", 'require "cart"', %(require "tia/rspec"\nrequire "cart")
    with_gem(*SampleProject::RSPEC)
    expect(tia("select").out).to be_empty
    break_total
    expect(with_gem(*SampleProject::TIA, "run", "--", *SampleProject::RSPEC).failed).to eq(%w[totals])
  end

  it "runs everything under an RSpec that is too old, and says so" do
    write_cart "old.rb" => %(require "rspec/core/version"\nRSpec::Core::Version::STRING.replace("3.7.1")\n)
    record
    run = tia_ruby("-r./old", *SampleProject::RSPEC.drop(1))
    expect(run).to have_attributes(status: 0, ran: %w[labels totals])
    expect(run.err.lines).to match([start_with("tia: RSpec 3.8 or later is needed, and this is 3.7.1")])
  end

  it "reruns failed, pending and tagged examples" do
    write "spec/a_spec.rb" => <<~RUBY
      RSpec.describe "a" do
        it("passes") {}
        it("fails") { raise }
        it("is pending") { pending; raise }
        xit("is skipped") {}
        it("is tagged", tia: :always) {}
        context("tagged", tia: :always) { it("inherits the tag") {} }
      end
    RUBY
    tia_rspec
    expect(tia_rspec.ran).to eq(["fails", "inherits the tag", "is pending", "is skipped", "is tagged"])
  end

  it "does not treat a run of skipped examples as empty" do
    write_cart ".rspec" => "-r spec_helper", "spec/spec_helper.rb" => <<~RUBY
      RSpec.configure do |config|
        config.filter_run :focus
        config.run_all_when_everything_filtered = true
        config.fail_if_no_examples = true
      end
    RUBY
    record
    expect(tia_rspec).to have_attributes(status: 0, ran: [], out: satisfy { |out| !out.match?(/filtered out|found/) })
    expect(tia_rspec("--example", "totals")).to have_attributes(status: 0, ran: [])
  end

  it "copes with descriptions that are not UTF-8" do
    write "spec/a_spec.rb" => 'RSpec.describe("a") { it("\xff") {}; it("\xe9".b) {}; it("é".encode("ISO-8859-1")) {} }'
    runs = Array.new(2) { tia("run", "--", *SampleProject::RSPEC.first(2)) }
    expect(runs.map(&:out)).to match([include("3 examples, 0 failures"), include("0 examples, 0 failures")])
  end

  it "records nothing in a dry run" do
    write_cart
    tia_rspec("--dry-run")
    expect(tia_rspec.ran).to eq(%w[labels totals])
  end

  it "keeps the persisted status of skipped examples" do
    write_cart ".gitignore" => "/statuses.txt\n", ".rspec" => "-r spec_helper",
               "spec/spec_helper.rb" => 'RSpec.configure { _1.example_status_persistence_file_path = "statuses.txt" }'
    record
    tia_rspec
    break_total
    expect(tia_rspec.ran).to eq(%w[totals])
    expect(project.read("statuses.txt").scan(/passed|failed|unknown/)).to eq(%w[failed passed])
  end

  it "tells the suite whether the run is partial" do
    write_cart ".rspec" => "-r spec_helper",
               "spec/spec_helper.rb" => 'RSpec.configure { _1.after(:suite) { warn "partial: " + Tia.partial?.to_s } }'
    expect([record.err, tia_rspec.err]).to match([include("partial: false"), include("partial: true")])
  end

  it "leaves alone the examples that an example runs" do
    write_cart "spec/meta_spec.rb" => <<~RUBY
      require "rspec/core/sandbox"

      RSpec.describe "meta" do
        it "runs a group", tia: :always do
          RSpec::Core::Sandbox.sandboxed do
            expect(RSpec.describe { it("fails") { raise } }.run).to be(false)
          end
        end
      end
    RUBY
    record
    expect(tia_rspec).to have_attributes(status: 0, ran: ["runs a group"])
  end

  it "never skips groups whose ids depend on which files are loaded" do
    write ".rspec" => "-r spec_helper",
          "spec/spec_helper.rb" => "def check(name, &body) = RSpec.describe(name) { it(name, &body) }",
          "spec/a_spec.rb" => 'check("a") {}', "spec/b_spec.rb" => 'check("b") { raise }'
    record "spec/a_spec.rb"
    expect(tia_rspec("spec/b_spec.rb").failed).to eq(%w[b])
    expect(tia("select").out).to include("spec/b_spec.rb")
  end

  describe "hooks" do
    def write_group(hook)
      write_cart "spec/hook_spec.rb" => %(RSpec.describe("hook") { #{hook}; context("in") { it("is hooked") {} } })
    end

    it "does not run the context hooks of a skipped group" do
      write_group 'before(:context) { warn "set up" }; after(:context) { warn "torn down" }'
      expect(record.err).to include("set up", "torn down")
      expect(tia_rspec("--example", "hook").err).not_to include("set up", "torn down")
    end

    %w[before after].each do |side|
      it "reruns a group whose #{side}(:context) hook failed" do
        write_group "#{side}(:context) { raise }"
        tia_rspec
        expect(tia_rspec).to have_attributes(status: 1, ran: ["is hooked"])
      end
    end

    it "trusts nothing from a run whose suite hook failed" do
      write_cart ".rspec" => "-r spec_helper", "spec/spec_helper.rb" => "RSpec.configure { _1.after(:suite) { raise } }"
      tia_rspec
      expect(tia_rspec).to have_attributes(status: 1, ran: %w[labels totals])
    end
  end

  describe "loading" do
    before do
      write_cart "spec/noisy.rb" => 'RSpec.configure { |config| config.before(:suite) { warn "helper loaded" } }',
                 "spec/other_spec.rb" => <<~RUBY
                   require_relative "noisy"

                   RSpec.describe "other" do
                     warn "other loaded"
                     it("is apart") {}
                   end
                 RUBY
    end

    it "leaves out a file with nothing to run, but not what it requires" do
      record
      break_total
      run = tia_rspec
      expect(run).to have_attributes(ran: %w[totals], err: include("helper loaded"))
      expect(run.err).not_to include("other loaded")
    end

    it "loads a file with a focused example" do
      write ".rspec" => "-r spec_helper",
            "spec/spec_helper.rb" => "RSpec.configure { _1.filter_run_when_matching :focus }"
      edit "spec/other_spec.rb", "it(", "fit("
      record
      expect(tia_rspec.ran).to be_empty
    end

    it "fails again while a file does not load" do
      edit "spec/other_spec.rb", 'warn "other loaded"', "raise"
      expect(Array.new(2) { tia_rspec.status }).to eq([1, 1])
      expect(tia("select").out).to include("spec/other_spec.rb")
    end
  end
end
