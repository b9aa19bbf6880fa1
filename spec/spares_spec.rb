# frozen_string_literal: true

RSpec.describe "the spare files of tia run --jobs" do
  # Outside the project, so that the files which pace these specs are no input of any test.
  let(:outside) { File.realpath(Dir.mktmpdir) }
  let(:names) { %w[long1 long2] + Array.new(12) { |number| "short#{number}" } }

  before do
    hold = "600.times { File.exist?('#{outside}/done') ? break : sleep(0.05) } if worker == '2'"
    names.each { |name| write "spec/#{name}_spec.rb" => <<~RUBY }
      RSpec.describe("#{name}") do
        it("rests") { 1 }
        it("works") do
          worker = ENV["TEST_ENV_NUMBER"]
          #{hold if name.start_with?("long")}
          File.write("#{outside}/log", "#{name} \#{worker}\\n", mode: "a") if worker
          raise if ENV["MOOD"] == "bad"
        end
      end
    RUBY
    record
  end

  after { FileUtils.rm_rf(outside) }

  # Fixes the estimates, so that each worker is dealt one long file and six short ones.
  def write_plan(env)
    plan = JSON.parse(tia("select", "--format", "json", env:).out)
    plan["files"].each { |file| file["estimated_seconds"] = file["path"].include?("long") ? 100 : 1 }
    File.write("#{outside}/plan.json", JSON.generate(plan))
  end

  # The second worker is held in its long file until the first has ended.
  def uneven(*orders, mood: "good")
    env = { "XDG_STATE_HOME" => outside, "MOOD" => mood }
    write_plan(env)
    steps = orders.map { |order| "#{SampleProject::RSPEC.take(2).shelljoin} #{order}" } << "touch #{outside}/done"
    tia("run", "--jobs", "2", "--plan", "#{outside}/plan.json", "sh", "-c", steps.join("; "), env:)
  end

  def log = File.readlines("#{outside}/log").map(&:split)

  def ran = log.map(&:first).sort

  def ran_second = log.select { |_, worker| worker == "2" }.map(&:first)

  it "go to the worker that is ahead, and count once" do
    run = uneven("--order rand")
    expect([ran, ran_second]).to eq([names.sort, ["long2"]])
    expect(run.err).to match(/2 workers ran 14 tests.*0 failures/)
    expect(run.err.scan(/and skipped (\d+)/).flatten.sum(&:to_i)).to eq(14)
    expect(tia("verify", "#{outside}/plan.json", env: { "MOOD" => "good" }).status).to eq(0)
  end

  ["--order defined", "--seed 3", "--order rand:3"].each do |order|
    it "stay where they were dealt under #{order}" do
      uneven(order)
      expect([ran, ran_second.size]).to eq([names.sort, 7])
    end
  end

  it "stay where they were dealt if the suite chooses its seed" do
    write "spec/seed.rb" => "RSpec.configure { |config| config.seed = 3 }\n"
    record
    uneven("--require ./spec/seed.rb")
    expect([ran, ran_second.size]).to eq([names.sort, 7])
  end

  it "run once in each process of a command" do
    uneven("--order rand", "--order defined", "--order rand")
    expect(ran).to eq((names * 3).sort)
  end

  it "run once if only one worker leaves its order to chance" do
    uneven("--order rand ${TEST_ENV_NUMBER:+--seed 3}")
    expect(ran).to eq(names.sort)
  end

  it "stay with the worker that took them, so that its retry finds its failures" do
    uneven("--order rand", "--order defined")
    expect(ran_second).to eq(%w[long2 long2])
  end

  it "are named when they fail, since the seed does not give their place" do
    run = uneven("--order rand", mood: "bad")
    expect(run.err).to include("spec/short0_spec.rb ran after this worker's other files", "with 14 failures")
    expect(run.err).not_to match(/long\d_spec.rb ran after|stay selected/)
  end
end
