# frozen_string_literal: true

RSpec.describe "shards and plans" do
  let(:names) { %w[a b c d] }

  before do
    write "lib/app.rb" => "module App\n#{names.map { |name| "  def self.#{name} = :#{name}\n" }.join}end\n"
    names.each { |name| write_spec(name, "App.#{name}") }
  end

  def write_spec(name, body, tag: "")
    write "spec/#{name}_spec.rb" => "require 'app'\nRSpec.describe('#{name}') { it('#{name}'#{tag}) { #{body} } }\n"
  end

  def touch(*methods) = methods.each { |name| edit("lib/app.rb", "= :#{name}", "= :#{name}2") }

  def rspec_with(*options, **) = tia("run", *options, "--", *SampleProject::RSPEC, **)

  def plan(*)
    tia("select", "--format", "json", *).out.tap { |json| write "plan.json" => json }.then { JSON.parse(_1) }
  end

  def forget_map = FileUtils.rm_rf(project.path(".tia"))

  it "gives every test to one shard, with no map and though the shards share a folder" do
    runs = (1..3).map { |index| rspec_with("--shard", "#{index}/3") }
    expect(runs.flat_map(&:ran)).to match_array(names)
    expect(runs.first.err).to include("shard 1/3 ran 2 tests")
    expect(tia("select").out).to eq("")
  end

  it "splits the affected tests by duration" do
    write_spec "c", "App.c; sleep 0.3"
    record
    touch "a", "b", "c"
    expect(%w[1/2 2/2].map { |shard| tia("select", "--shard", shard).out.split })
      .to eq([%w[spec/c_spec.rb], %w[spec/a_spec.rb spec/b_spec.rb]])
    expect(%w[1/2 2/2].map { |shard| rspec_with("--shard", shard).ran }).to eq([%w[c], %w[a b]])
    expect(%w[1/2 2/2].flat_map { |shard| rspec_with("--all", "--shard", shard).ran }).to eq(%w[c a b d])
  end

  it "filters by TIA_SHARD alone, giving unexpected and tagged tests to one shard" do
    write_spec "a", "defined?(App)", tag: ", tia: :always"
    write "spec/a_spec.rb" => "#{project.read("spec/a_spec.rb")}def helper = 1\n",
          "odd/place.rb" => "RSpec.describe('odd') { it('odd') {} }", ".rspec" => "--require tia/rspec"
    runs = %w[1/2 2/2].map do |shard|
      forget_map
      with_gem(*SampleProject::RSPEC, "spec", "odd/place.rb", env: { "TIA" => "select", "TIA_SHARD" => shard })
    end
    expect(runs.flat_map(&:ran)).to contain_exactly(*names, "odd")
  end

  it "shards Minitest files" do
    FileUtils.rm_r(project.path("spec"))
    %w[A B].each do |name|
      write "test/#{name.downcase}_test.rb" =>
        "require 'minitest/autorun'\nclass #{name} < Minitest::Test\n  def test_it = pass\nend\n"
    end
    command = [SampleProject::RUBY, "-e", "Dir['./test/*.rb'].each { require _1 }", "--", "-v"]
    expect(%w[1/2 2/2].map do |shard|
      tia("run", "--shard", shard, "--", *command).ran
    end).to eq([%w[A#test_it], %w[B#test_it]])
  end

  it "follows a plan on a newer map and on none, and verifies it" do
    record
    touch "a", "b"
    write_spec "new", "1"
    expect(plan).to include("selected" => 2, "machines" => 1, "shards" => ["1/1"])
    expect(tia("verify", "plan.json"))
      .to have_attributes(status: 1, out: "spec/a_spec.rb[1:1]\nspec/b_spec.rb[1:1]\nspec/new_spec.rb\n")

    first, again = Array.new(2) { rspec_with("--plan", "plan.json", "--shard", "1/2").ran }
    expect(again).to eq(first)
    expect(tia("verify", "plan.json").status).to eq(1)

    second = rspec_with("--plan", "plan.json", "--shard", "2/2", env: { "TIA_DIR" => ".tia/other" }).ran
    expect(first + second).to match_array(%w[a b new])
    FileUtils.cp(Dir[project.path(".tia/other/*.layer")], project.path(".tia"))
    expect(tia("verify", "plan.json")).to have_attributes(status: 0, out: "", err: include("3 finished"))
  end

  it "does not trust a plan that was made from other files" do
    record
    touch "a"
    plan
    touch "b"
    expect(rspec_with("--plan", "plan.json")).to have_attributes(ran: %w[a b], err: include("from other files"))
  end

  it "fails to verify a shard that was killed" do
    write "spec/a_spec.rb" => "RSpec.describe('a') { it('1') {}; it('2') { Process.kill(:KILL, $$) } }"
    plan
    rspec_with("--plan", "plan.json")
    expect(tia("verify",
               "plan.json")).to have_attributes(status: 1, out: start_with("spec/a_spec.rb[1:2]\nspec/b_spec.rb"))
  end

  it "rejects a bad shard or plan" do
    write "plan.json" => "{}"
    expect(tia("select", "--shard", "0/2")).to have_attributes(status: 2, err: include("from 1 to N"))
    expect(rspec_with("--plan", "plan.json")).to have_attributes(status: 1, out: "", err: include("is not a plan"))
  end

  it "sizes a matrix, and makes an empty selection plain" do
    expect(plan("--machine-time", "0.001", "--max-machines", "3")).to include("shards" => %w[1/3 2/3 3/3])
    rspec_with("--plan", "plan.json")
    expect(plan).to include("machines" => 0, "shards" => [])
    expect(tia("select", "--exit-code", "--if-empty", File::NULL)).to have_attributes(status: 3, out: "#{File::NULL}\n")
    expect(project.run(*SampleProject::RSPEC, File::NULL)).to have_attributes(status: 0, ran: [])
  end

  it "runs everything for [tia all] in the commit message" do
    record
    project.commit
    project.git "commit", "--quiet", "--amend", "--message", "Tune the database\n\n[TIA all]"
    expect(tia("select").err).to include("the commit message says [tia all]")
    expect(tia_rspec.ran).to eq(names)
  end

  it "works under a queue runner that hands out single examples" do
    write "spec/a_spec.rb" => "require 'app'\nRSpec.describe('a') { it('a') { App.a }; it('b') { App.b } }\n",
          "queue.rb" => <<~RUBY
            require "rspec/core"
            ARGV.each do |id|
              RSpec::Core::Runner.run([id, "--format", "documentation"])
              RSpec.clear_examples
            end
          RUBY
    batches = ["spec/a_spec.rb[1:2]", "spec/c_spec.rb[1:1]", "spec/a_spec.rb[1:1]", "spec/b_spec.rb", "spec/d_spec.rb"]
    queue = -> { tia_ruby("queue.rb", *batches).out.scan(/^  (\w)$/).flatten }
    expect(queue.call).to eq(%w[b c a b d])
    touch "a"
    expect(tia("select", "--format", "ids").out).to eq("spec/a_spec.rb[1:1]\n")
    expect(queue.call).to eq(%w[a])
  end
end
