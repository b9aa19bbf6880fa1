# frozen_string_literal: true

require_relative "../support/machine"

RSpec.describe "Sharing maps" do
  before { write_cart(".gitignore" => "/maps\n/origin.git\n/tree\n") }

  def in_map(name) = { env: { "TIA_DIR" => "maps/#{name}" } }

  def selected(**) = tia("select", "--format", "ids", **).out.split

  def files(folder) = Dir.children(project.path(folder)).sort - %w[.gitignore tmp]

  it "merges folders, with every file but their scratch" do
    record("--example", "totals", **in_map("one"))
    record("--example", "labels", **in_map("two/.tia"))
    write "maps/one/1.audit" => "tally", "maps/one/tmp/private" => "", "maps/none/secrets.txt" => ""

    expect(tia("merge", "maps/one", "maps/two", "maps/none"))
      .to have_attributes(status: 0, err: "tia: maps/none holds no map\ntia: merged 2 maps, adding 2 recordings\n")
    expect(selected).to be_empty
    expect(files(".tia")).to eq((files("maps/one") | files("maps/two/.tia")).sort)
    expect(tia("merge", "maps/typo")).to have_attributes(status: 1, err: %r{maps/typo: No such file})
  end

  it "forgets a run for good, so that an outage is undone" do
    edit "spec/cart_spec.rb", 'it("totals") {', 'it("totals") { raise "no database" unless $stdin.read.empty?;'
    record
    outage = { "CI_JOB_ID" => "4711", "GITHUB_RUN_ID" => nil }
    tia("run", "--all", "--", "sh", "-c", 'echo down | "$@"', "sh", *SampleProject::RSPEC, env: outage)
    tia("merge", ".tia", **in_map("cache"))
    expect(selected).to eq(%w[spec/cart_spec.rb[1:1]])
    expect(tia("forget", "--list").out).to match(/ 4711 +1 +1$/)

    expect(tia("forget", "4711").err).to include("1 passed, 1 failed")
    tia("merge", "maps/cache")
    tia("merge", ".tia", **in_map("cache"))
    expect([selected, selected(**in_map("cache"))]).to all(be_empty)
    expect(tia("forget", "typo")).to have_attributes(status: 1, err: /no run, CI job or commit "typo"/)
  end

  it "lets passes expire" do
    write ".tia.yml" => "max_age: 0 seconds\n"
    record
    expect(tia_rspec).to have_attributes(ran: %w[labels totals], err: /older than max_age/)
  end

  it "counts another platform's records only for a reader who trusts that platform" do
    write ".tia.yml" => "trust_platforms: x86_64-linux\n"
    ci = Machine.new(project, "x86_64-linux")
    laptop = Machine.new(project, "arm64-darwin", zone: "3600 7200")
    ci.record(**in_map("ci"))
    laptop.record(**in_map("laptop"))

    expect(laptop.tia("select", **in_map("ci")).out).to be_empty
    expect(ci.tia("select", **in_map("laptop")).err).to include("the environment changed: platform")
    expect(ci.tia("select", env: { "TIA_DIR" => "maps/laptop", "TIA_TRUST_PLATFORMS" => "arm64-darwin" }).out).to eq("")
    expect(Machine.new(project, "arm64-darwin", ruby: "3.3.0").tia("select", **in_map("ci")).err)
      .to include("the environment changed: Ruby version")
  end

  describe "through a git ref" do
    before do
      project.commit
      project.git "init", "--quiet", "--bare", "--template=", "origin.git"
      project.git "remote", "add", "origin", project.path("origin.git")
      project.git "push", "--quiet", "origin", "main"
      record
    end

    it "reaches a worktree, with every file" do
      write ".tia/1.audit" => "tally"
      project.git "worktree", "add", "--quiet", "tree"
      expect(tia("pull", chdir: "tree")).to have_attributes(status: 0, err: /no map yet/)
      expect(tia("push")).to have_attributes(status: 0, out: "", err: "tia: pushed 1 new recording\n")

      expect(tia("pull", chdir: "tree").err).to eq("tia: pulled 1 new recording\n")
      expect(files("tree/.tia")).to eq(files(".tia"))
      expect(selected(chdir: "tree")).to be_empty
    end

    it "never overwrites a branch, and passes on git's complaints" do
      expect(tia("push", "--ref", "refs/heads/main")).to have_attributes(status: 1, err: /does not hold a map/)
      expect(tia("pull", "./missing.git")).to have_attributes(status: 1, err: /git ls-remote failed: .*missing/)
      write "origin.git/hooks/pre-receive" => "#!/bin/sh\necho read only >&2\nexit 1\n"
      expect(tia("push")).to have_attributes(status: 1, err: /read only/)
    end

    it "recovers from kill -9 in the middle of a push" do
      write "origin.git/hooks/pre-receive" => "#!/bin/sh\nrm $0\nkill -9 $(cat pusher)\nexit 1\n"
      killed = project.run("sh", "-c", 'echo $$ > origin.git/pusher; exec "$@"', "sh", *SampleProject::TIA, "push")

      expect([killed, tia("push"), tia("pull", **in_map("new"))].map(&:status)).to eq([137, 0, 0])
      expect(selected(**in_map("new"))).to be_empty
    end
  end
end
