# frozen_string_literal: true

RSpec.describe "dependencies beyond code" do
  it "selects the readers of a file, even an ignored one" do
    write_suite "", { reads: 'File.read("rates.csv")', streams: 'File.foreach("local.txt").to_a', idles: "nil" }
    write "rates.csv" => "1", "local.txt" => "1", ".gitignore" => "/local.txt\n"
    expect(selected_after { write "rates.csv" => "2", "local.txt" => "2" }).to eq(%w[reads streams])
  end

  it "selects who listed a folder that gains a file" do
    write_suite "", { lists: 'Dir["notes/*.md"]' }
    write "notes/a.md" => ""
    expect(selected_after { write "notes/b.md" => "" }).to eq(%w[lists])
  end

  it "selects who found a file absent" do
    write_suite "", { checks: 'File.exist?("override.yml")' }
    expect(selected_after { write "override.yml" => "" }).to eq(%w[checks])
  end

  it "does not count a file that a test writes" do
    write_suite "", { writes: 'File.write("out.log", rand.to_s); File.read("out.log")' }
    write ".gitignore" => "/out.log\n"
    expect(selected_after { write "out.log" => "stale" }).to be_empty
  end

  it "selects the readers of a variable, and stores no value" do
    write_suite "", { reads: 'ENV["REGION"]' }
    record env: { "REGION" => "atlantis" }
    expect(tia_rspec(env: { "REGION" => "atlantis", "OTHER" => "1" }).ran).to be_empty
    expect(tia_rspec(env: { "REGION" => "lemuria" }).ran).to eq(%w[reads])
    map = Dir.glob(project.path(".tia/**/*")).filter_map { |path| File.binread(path) if File.file?(path) }
    expect(map.join).not_to include("atlantis")
  end

  it "selects everything in another time zone" do
    write_cart
    record env: { "TZ" => "UTC" }
    expect(tia_rspec(env: { "TZ" => "Asia/Tokyo" }).ran).to eq(%w[labels totals])
  end

  it "selects everything when the runner's options change" do
    write_cart ".rspec" => "--no-color\n"
    expect(selected_after { write ".rspec" => "--backtrace\n" }).to eq(%w[labels totals])
  end

  it "selects everything for a file that nobody was seen reading, unless it is documentation" do
    write_cart "logo.svg" => "a", "README.md" => "a"
    expect(selected_after { write "README.md" => "b" }).to be_empty
    write "logo.svg" => "b"
    expect(tia("select").err).to include("logo.svg")
    expect(tia_rspec.ran).to eq(%w[labels totals])
  end

  it "selects who declared a dependency" do
    write_suite "", { declares: 'Tia.depends_on("fonts/*.ttf")' }
    write "fonts/a.ttf" => "a"
    expect(selected_after { write "fonts/a.ttf" => "b" }).to eq(%w[declares])
  end
end
