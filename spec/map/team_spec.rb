# frozen_string_literal: true

RSpec.describe "A team" do
  let(:things) { %w[cart tax stock] }

  def git(folder, *) = project.git("-C", folder, *)

  def clone(name, *) = git(".", "clone", "--quiet", "--template=", *, "file://#{project.path("origin.git")}", name)

  def shard(part, folder) = tia("run", "--shard", part, "--", *SampleProject::RSPEC, chdir: folder)

  def at_once(items, &work) = items.map { |item| Thread.new(item, &work) }.map(&:value)

  before do
    write "lib/money.rb" => "module Money\n  def self.round(amount) = amount.round\nend\n", ".rspec" => "-r money\n"
    things.each do |thing|
      amount = thing == "stock" ? "1" : "Money.round(1.2)"
      write "lib/#{thing}.rb" => "class #{thing.capitalize}\n  def amount = #{amount}\n\n  def label = \"it\"\nend\n",
            "spec/#{thing}_spec.rb" => <<~RUBY
              require "#{thing}"

              RSpec.describe #{thing.capitalize} do
                it("#{thing} amount") { expect(subject.amount).to eq(1) }
                it("#{thing} label") { expect(subject.label).to eq("it") }
              end
            RUBY
    end
    project.commit
    git ".", "clone", "--quiet", "--bare", "--template=", ".", "origin.git"
  end

  it "records in shards, runs only what a branch affects, and reruns nothing after a squash merge" do
    runs = at_once(1..3) { |number| clone("ci#{number}") && shard("#{number}/3", "ci#{number}") }
    expect(runs.flat_map(&:ran)).to match_array(things.product(%w[amount label]).map { |words| words.join(" ") })
    expect(at_once(1..3) { |number| tia("push", chdir: "ci#{number}") }).to all(have_attributes(status: 0))

    clone "branch1", "--depth=1"
    expect(tia("pull", chdir: "branch1").err).to include("pulled 3")
    git "branch1", "switch", "--quiet", "--create", "floor"
    edit "branch1/lib/money.rb", "amount.round", "amount.floor"
    git "branch1", "commit", "--quiet", "--all", "--message", "Round down"
    git "branch1", "push", "--quiet", "origin", "floor"
    clone "branch2", "--depth=1", "--branch=floor"
    tia("pull", chdir: "branch2")
    runs = at_once(1..2) { |number| shard("#{number}/2", "branch#{number}") }
    expect(runs.map(&:ran)).to contain_exactly(["cart amount"], ["tax amount"])
    expect(at_once(1..2) { |number| tia("push", chdir: "branch#{number}") }).to all(have_attributes(status: 0))

    project.run(*SampleProject::GIT, "pull", "--squash", "origin", "floor", chdir: "ci1")
    git "ci1", "commit", "--quiet", "--message", "Round down (squashed)"
    git "ci1", "push", "--quiet", "origin", "main"
    clone "main", "--depth=1"
    tia("pull", chdir: "main")
    expect(project.read("main/lib/money.rb")).to include("floor")
    expect(tia_rspec(chdir: "main")).to have_attributes(status: 0, ran: [], err: /skipped 6 tests/)
  end
end
