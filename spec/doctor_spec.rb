# frozen_string_literal: true

RSpec.describe "tia doctor" do
  # The line that it gives for .tia.yml.
  def setting(key, **) = tia("doctor", **).out[/^ +(#{key}: .*)/, 1]

  it "finds a missing map, nothing in a sound set-up, and a map from another environment" do
    write_cart
    expect(tia("doctor")).to have_attributes(status: 1, out: include("Problem: There is no map", "tia run"))
    record(env: { "TZ" => "UTC0" })
    expect(tia("doctor", env: { "TZ" => "UTC0" })).to have_attributes(status: 0, out: "No problems found.\n", err: "")
    expect(tia("doctor", env: { "TZ" => "JST-9" })).to have_attributes(status: 1, out: include("time zone"))
  end

  it "names the files that were loaded before tia" do
    write_cart ".rspec" => "--require helper\n", "spec/helper.rb" => %(require "cart"\nrequire "tia/rspec"\n)
    with_gem(*SampleProject::RSPEC)
    expect(tia("doctor")).to have_attributes(status: 1, out: include("attached late", "    lib/cart.rb\n"))
  end

  it "gives the line that excuses a reader of the source" do
    write((1..12).to_h { |number| ["lib/parts/part#{number}.rb", "# part\n"] })
    write_suite <<~RUBY, { caches: "Cache.checksum" }
      module Cache
        def self.checksum = Dir["lib/parts/*.rb"].sum { |path| File.read(path).sum }
      end
    RUBY
    record
    expect(tia("doctor").out).to include("Cache.checksum reads 12 source files for 1 test")
    write ".tia.yml" => setting("ignore_reads_by")
    expect(selected_after_edit("part", "piece", file: "lib/parts/part1.rb")).to be_empty
    expect(tia("doctor").status).to eq(0)
  end

  it "gives the lines for a changing variable, an unread file that keeps changing, and a program" do
    write_suite "STAMP = ENV.fetch('STAMP', nil)\nputs STAMP\n", { compiles: 'system("bin/tool")' }
    write "bin/tool" => "#!/usr/bin/awk -f\nBEGIN {}\n"
    %w[1 2].each do |stamp|
      write "REVISION" => stamp
      record(env: { "STAMP" => stamp })
    end
    write "REVISION" => "3"
    settings = tia("doctor").out.scan(/^ +((?:ignore|ignore_env|programs): .*)/).flatten
    expect(settings).to contain_exactly('ignore_env: ["STAMP"]', 'ignore: ["REVISION"]', 'programs: { "tool": [] }')
    write ".tia.yml" => settings.join("\n")
    expect(selected_after { write "REVISION" => "4" }).to be_empty
  end

  it "notes, without failing, tests that are never skipped and files that nothing reads" do
    write_suite "", { waits: "skip" }, group: 'it("ticks", tia: :always) {}'
    write "assets/fonts/a.ttf" => "", "assets/fonts/b.ttf" => "", "README.md" => ""
    record
    expect(tia("doctor")).to have_attributes(
      status: 0, out: include("tagged to always run: 1 test", "pending: 1 test", "read 2 files",
                              "assets/fonts/ (2 files)")
    )
  end
end
