# frozen_string_literal: true

RSpec.describe "flaky tests" do
  # Stands in for chance: a counter that the project cannot be seen to read, since it lies in .git.
  def dice = <<~RUBY
    def turn(name)
      File.write(".git/\#{name}", ".", mode: "a")
      File.size(".git/\#{name}")
    end
  RUBY

  def flaky(*, **) = JSON.parse(tia("flaky", "--format", "json", *, **).out, symbolize_names: true)

  def listed = flaky[:tests].map { |test| test.values_at(:title, :attempts, :failures) }

  def repeat(runs, *options) = flaky("--runs", runs.to_s, *options, "--", *SampleProject::RSPEC)

  def replay(test) = tia(*test[:command].shellsplit.drop(1))

  def write_minitest(body, top: "")
    write "test/a_test.rb" => %(require "minitest/autorun"\n#{dice}#{top}\nclass ATest < Minitest::Test\n#{body}\nend\n)
  end

  describe "marking" do
    it "keeps running a test that passed and failed, through an edit, until it passes five times in a row" do
      write_suite "#{dice}def limit = 1", { wobbles: "expect(turn(:a)).to be > limit" }
      tia_rspec
      expect(listed).to be_empty
      tia_rspec
      expect(tia("flaky").out).to eq(<<~TEXT)
        spec/app_spec.rb[1:1] app wobbles
          failed 1 of 2 attempts; trusted after 4 more in a row have passed
      TEXT
      edit "lib/app.rb", "limit = 1", "limit = 0"
      expect(Array.new(5) { tia_rspec.ran }).to eq([*[%w[wobbles]] * 4, []])
      expect(listed).to be_empty
    end

    it "does not call a test flaky that was broken, mended and broken again" do
      write_cart
      break_total
      tia_rspec
      edit "lib/cart.rb", "11", "10"
      record
      expect(tia("select").out).to be_empty
      break_total
      expect(tia("explain", "totals").out).to include("it has failed with these inputs")
      expect(listed).to be_empty
    end

    it "does not call a test flaky for a variable, a mended context hook or a signal" do
      write ".rspec" => "--require app --order defined\n", "lib/app.rb" => "#{dice}def prepare = raise",
            "spec/a_spec.rb" => <<~RUBY
              RSpec.describe("a") { it("reads") { raise if ENV["BREAK"] } }
              RSpec.describe("b") { before(:context) { prepare }; it("is hooked") {} }
              RSpec.describe("c") { it("is stopped") { raise SignalException, "TERM" if turn(:a) == 1 } }
            RUBY
      tia_rspec(env: { "BREAK" => "1" })
      tia_rspec
      edit "lib/app.rb", "prepare = raise", "prepare = nil"
      record
      expect(listed).to be_empty
      expect(tia("select").out).to be_empty
    end

    it "records the failure that an RSpec retry hides" do
      write_suite dice, { retried: "expect(turn(:a)).to be > 1" }, group: <<~RUBY
        around do |attempt|
          attempt.run
          attempt.example.instance_variable_set(:@exception, nil) || attempt.run if attempt.example.exception
        end
      RUBY
      record
      expect(listed).to eq([["app retried", 2, 1]])
      expect(tia_rspec.ran).to eq(%w[retried])
    end

    {
      "inside" => "def run = super.then { |result| result.passed? ? result : failures.clear && super }",
      "outside" => <<~RUBY
        def self.new(name)
          super.tap { _1.define_singleton_method(:run) { (result = super()).passed? ? result : self.class.new(name).run } }
        end
      RUBY
    }.each do |place, plugin|
      it "records the failure that a Minitest retry #{place} the test's `run` hides" do
        write_minitest "#{plugin}\ndef test_retried = assert(turn(:a) > 1)\ndef test_steady = pass"
        expect(tia_ruby("test/a_test.rb").status).to eq(0)
        expect(listed).to eq([["ATest#test_retried", 2, 1]])
      end
    end
  end

  describe "--runs" do
    it "tells a real failure, time and chance apart, and gives rates" do
      write_suite dice, { broken: "raise", late: "sleep(0.001); expect(Time.now && turn(:a)).to be_even",
                          chance: "expect(turn(:b)).to be_even" }
      broken, late, chance = repeat(2)[:tests]
      expect(broken).to include(cause: "broken", failures: 2, runs: 2)
      expect(late).to include(cause: "time", rate: 0.5, interval: [0.0945, 0.9055].map { be_within(0.001).of(_1) },
                              evidence: include("it calls Time.now at spec/app_spec.rb:4", /calls sleep/))
      expect(chance).to include(cause: "unknown", evidence: ["alone, it failed 1 of 2 times"])
      expect(flaky[:tests].map { |test| test[:cause] }).to eq(%w[time unknown])
    end

    it "names the test after which another fails, with seeds and a command that shows it" do
      write_suite "", { first: "", spoils: "$spoilt = true", third: "", suffers: "expect($spoilt).to be_nil" }
      write ".rspec" => "--order random\n"
      report = repeat(2, "--seed", "1")
      expect(report[:runs].map { |run| run.values_at(:seeds, :failures) }).to eq([[[1], 0], [[2], 1]])
      expect(report[:tests]).to match([include(cause: "order", seeds: [2], evidence: [/fails after .*app spoils/])])
      expect(replay(report[:tests].first)).to have_attributes(status: 1, ran: %w[spoils suffers], failed: %w[suffers])
    end

    it "keeps a test together with the one that it needs, until it no longer does" do
      write_suite "def wanted = true", { prepares: "$ready = true", relies: "expect($ready).to be(wanted)" }
      record
      edit "lib/app.rb", "true", "!false"
      expect(tia_rspec).to have_attributes(failed: %w[relies], err: include("may rely on one that was skipped"))
      run = tia("flaky", "--runs", "1", "--", *SampleProject::RSPEC)
      expect(run).to have_attributes(status: 1, out: include("cause: order", "passes after spec/app_spec.rb[1:1]"))
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[prepares relies])
      expect(tia("explain", "prepares").out).to include("spec/app_spec.rb[1:2] needs it to run first")

      edit "spec/app_spec.rb", '  it("prepares")', %(it("moves the rest") {}\nit("prepares"))
      record
      edit "lib/app.rb", "!false", "!nil"
      expect(tia_rspec).to have_attributes(status: 0, ran: include("prepares", "relies"))

      edit "spec/app_spec.rb", "expect($ready)", "expect(true)"
      expect(repeat(1)[:tests]).to be_empty
      edit "lib/app.rb", "!nil", "1.odd?"
      expect(tia_rspec.ran).to eq(%w[relies])
    end

    it "names the path that two tests wrote at once" do
      write ".gitignore" => "/out.txt\n"
      write_minitest <<~RUBY, top: "WRITTEN, SPOILT = Queue.new, Queue.new"
        parallelize_me!
        def await(queue) = ENV["MT_CPU"] == "1" || queue.pop

        def test_suffers
          File.write("out.txt", "mine") && WRITTEN.push(1) && await(SPOILT)
          assert_equal "mine", File.read("out.txt")
        end

        def test_spoils = await(WRITTEN) && File.open("out.txt", "w") { _1 << "other" } && SPOILT.push(1)
      RUBY
      report = flaky("--runs", "1", "--", SampleProject::RUBY, "test/a_test.rb", env: { "MT_CPU" => "2" })
      expect(report[:tests]).to match([include(id: "ATest#test_suffers", cause: "shared resource",
                                               evidence: include(/test_spoils\] both wrote out.txt/))])
    end

    it "passes a steady suite, and records what its tests read" do
      write "data.txt" => "1"
      write_suite "", { reads: 'File.open("data.txt", &:read)', other: 'File.open("other.txt", &:read)' }
      write "other.txt" => "1"
      expect(tia("flaky", "--runs", "1", "--", *SampleProject::RSPEC))
        .to have_attributes(status: 0, out: "run 1: 0 of 3 tests failed\n")
      write "data.txt" => "2"
      expect(tia_rspec.ran).to eq(%w[reads])
    end

    it "refuses a command line that makes no sense, and a command without tests" do
      lines = [%w[--runs 0 -- true], %w[--runs x -- true], %w[--runs 2], %w[-- true], %w[--runs 1 --only a -- true]]
      expect(lines.map { |line| tia("flaky", *line).status }).to all(eq(2))
      expect(tia("flaky", "--runs", "2", "--", "no-such-program"))
        .to have_attributes(status: 1, err: include("ran no RSpec or Minitest test", "command not found"))
    end
  end
end
