# frozen_string_literal: true

RSpec.describe "the command line" do
  it "prints help and its version" do
    expect(tia("--help")).to have_attributes(status: 0, out: include("run", "select", "explain", "Exit status"))
    expect(tia("select", "--help")).to have_attributes(status: 0, out: include("--format FORMAT"))
    expect(tia("--version").out).to match(/\Atia \d+\.\d+\.\d+/)
  end

  {
    [] => "no command given",
    %w[selekt] => 'unknown command "selekt"',
    %w[select --format xml] => "--format xml",
    %w[select spec] => 'unexpected argument "spec"',
    %w[run --bogus -- true] => "--bogus",
    %w[run --] => "no test command",
    %w[explain] => "name one test or file"
  }.each do |arguments, message|
    it "rejects `tia #{arguments.join(" ")}`" do
      expect(tia(*arguments)).to have_attributes(status: 2, out: "", err: include(message, "--help"))
    end
  end

  describe "run" do
    it "exits as the command does, and passes its arguments untouched" do
      run = tia("run", "sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", "--all", "a b", "$HOME")
      expect(run).to have_attributes(status: 7, out: "--all|a b|$HOME|")
    end

    it "reports a command that cannot be started" do
      write "notes.txt" => "text"
      expect(tia("run", "--", "echo hi")).to have_attributes(status: 127, err: include("not found"))
      expect(tia("run", "--", "./notes.txt").status).to eq(126)
    end

    it "activates no gem before the project does" do
      script = "puts Gem.loaded_specs.keys.sort"
      expect(tia_ruby("-e", script).out).to eq(project.run(SampleProject::RUBY, "-e", script).out)
    end

    it "works with a bundle that does not list tia" do
      write_cart "Gemfile" => 'gem "rspec"'
      project.run(SampleProject::RUBY, Gem.bin_path("bundler", "bundle"), "lock", "--local")
      command = ["run", "--", SampleProject::RUBY, "-rbundler/setup", *SampleProject::RSPEC.drop(1)]
      expect(Array.new(2) { tia(*command).ran }).to eq([%w[labels totals], []])
    end

    it "keeps RUBYOPT, and works from a path with a space" do
      write_cart
      Dir.mktmpdir("a gem") do |scratch|
        FileUtils.mkdir(copy = "#{scratch}/ruby tia")
        FileUtils.cp_r(%w[exe lib].map { |name| "#{SampleProject::CHECKOUT}/#{name}" }, copy)
        command = [SampleProject::RUBY, "#{copy}/exe/tia", "run", "--", *SampleProject::RSPEC]
        runs = Array.new(2) { project.run(*command, env: { "RUBYOPT" => "-w" }) }
        expect(runs.map(&:ran)).to eq([%w[labels totals], []])
        expect(runs.map(&:err).join).not_to include("warning")
      end
    end

    it "runs everything with --all, and with TIA=off" do
      write_cart
      record
      expect(tia("run", "--all", "--", *SampleProject::RSPEC).ran).to eq(%w[labels totals])
      expect(tia_rspec(env: { "TIA" => "off" })).to have_attributes(ran: %w[labels totals], err: "")
    end

    it "runs everything, and says why, when the settings are wrong" do
      write_cart
      record
      write ".tia.yml" => "granulrity: file\n"
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[labels totals], err: include(".tia.yml", "granulrity"))
      expect(tia("select")).to have_attributes(status: 1, out: "", err: include(".tia.yml"))
    end

    it "adds what --since touches" do
      write_cart
      project.commit
      edit "lib/cart.rb", "10", "5 + 5"
      record
      expect(tia("run", "--since", "main", "--", *SampleProject::RSPEC).ran).to include("totals")
    end

    it "runs everything, and says why, when --since names no commit" do
      write_cart
      project.commit
      record
      run = tia("run", "--since", "nowhere", "--", *SampleProject::RSPEC)
      expect(run).to have_attributes(status: 0, ran: %w[labels totals], err: include("nowhere"))
    end

    it "survives a damaged map" do
      write_cart
      record
      Dir.glob(project.path(".tia/**/*")).select { |path| File.file?(path) }.each { |path| File.write(path, "junk") }
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[labels totals])
    end

    it "works outside a git repository" do
      write_cart
      FileUtils.rm_r(project.path(".git"))
      record
      break_total
      expect(tia_rspec).to have_attributes(status: 1, failed: %w[totals])
    end
  end

  describe "select" do
    it "selects every test file before the first run" do
      write_cart "packs/a/spec/a_spec.rb" => ""
      expect(tia("select")).to have_attributes(status: 0, out: "packs/a/spec/a_spec.rb\nspec/cart_spec.rb\n")
    end

    it "prints nothing when nothing changed" do
      write_cart
      record
      expect(tia("select")).to have_attributes(status: 0, out: "", err: include("0 of 1 test file", "2 tests"))
    end

    it "prints files, ids and JSON, relative to the project" do
      write_cart
      record
      break_total
      write "spec/new_spec.rb" => ""
      expect(tia("select", chdir: "lib").out).to eq("spec/cart_spec.rb\nspec/new_spec.rb\n")
      expect(tia("select", "--format", "ids").out).to eq("spec/cart_spec.rb[1:1]\nspec/new_spec.rb\n")
      expect(JSON.parse(tia("select", "--format=json").out))
        .to include("version" => 1, "skipped" => 1, "tests" => [include("id" => "1:1", "title" => "Cart totals")])
    end

    it "fails on an unknown ref" do
      write_cart
      project.commit
      expect(tia("select", "--since", "nowhere")).to have_attributes(status: 1, out: "", err: include("nowhere"))
    end
  end

  describe "explain" do
    it "leads from a test to the edit, and from a file to its tests" do
      write_cart
      record
      break_total
      expect(tia("explain", "spec/cart_spec.rb[1:1]")).to have_attributes(status: 0, out: include("Cart#total"))
      expect(tia("explain", "lib/cart.rb").out).to include("spec/cart_spec.rb")
    end
  end
end
