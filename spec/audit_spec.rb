# frozen_string_literal: true

RSpec.describe "audits and coverage gates" do
  def audit(*, **) = tia("audit", *, "--", *SampleProject::RSPEC, **)

  def tally = JSON.parse(tia("audit", "--format", "json").out)

  # A file outside the project is an input that tia does not follow.
  let(:outside) { Dir.mktmpdir }

  after { FileUtils.rm_rf(outside) }

  def write_hidden_input
    write_cart "spec/hidden_spec.rb" => <<~RUBY
      RSpec.describe("Hidden") { it("peeks\\e[2J") { expect(File.exist?("#{outside}/broken")).to be(false) } }
    RUBY
  end

  it "runs everything, exits as the suite does, and names what selection would have missed" do
    write_hidden_input
    expect(audit).to have_attributes(status: 0, err: include("skipped 0 of 3 tests", "missed no failure"))
    break_total
    FileUtils.touch("#{outside}/broken")
    run = audit
    expect(run).to have_attributes(status: 1, ran: have_attributes(size: 3))
    expect(run.err.lines.grep(/missed:/)).to eq(["tia: missed: spec/hidden_spec.rb[1:1] Hidden peeks\\u{1b}[2J\n"])
    expect(tally).to include("runs" => 2, "caught" => 1, "missed" => 1, "flaky" => 0, "skippable" => 2,
                             "full_runs" => [{ "cause" => "there is no map yet", "runs" => 1 }])
    expect(tia("audit").out).to include("1 caught, 1 missed", "spec/hidden_spec.rb[1:1]", "1 run: there is no map yet")

    FileUtils.rm("#{outside}/broken")
    audit
    expect(tally).to include("caught" => 1, "missed" => 0, "flaky" => 1, "repeated" => 1)
  end

  it "adds up the audits of several machines, however they were started" do
    write_cart ".rspec" => "--require tia/rspec", "spec/other_spec.rb" => "RSpec.describe('x') { it('x') {} }"
    with_gem(*SampleProject::RSPEC, env: { "TIA" => "audit", "TIA_SHARD" => "1/2", "TIA_DIR" => outside })
    audit("--shard", "2/2", env: { "RUBYLIB" => "#{SampleProject::CHECKOUT}/lib" })
    FileUtils.cp(Dir["#{outside}/*.audit"], project.path(".tia"))
    write ".tia/0-damaged.audit" => "{"
    expect(tally).to include("runs" => 2, "tests" => 3)
  end

  describe "the SimpleCov recipe" do
    before do
      recipe = File.read("#{SampleProject::CHECKOUT}/docs/audit.md")[/^```ruby\n(.*?SimpleCov.*?)^```/m, 1]
      write_cart ".rspec" => "--require spec_helper", ".gitignore" => "coverage\n", "spec/spec_helper.rb" => recipe
      write "lib/cart.rb" => "class Cart\n  def total\n    10\n  end\n\n  def label\n    'cart'\n  end\nend\n"
    end

    it "gates complete runs only" do
      record
      edit "lib/cart.rb", "10", "return 10\n    a = 1\n    b = a\n    b"
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[totals])
      expect(tia("run", "--all", "--shard", "1/1", "--", *SampleProject::RSPEC).status).to eq(0)
      expect(tia("run", "--all", "--",
                 *SampleProject::RSPEC)).to have_attributes(status: 2, err: include("minimum coverage"))
    end
  end
end
