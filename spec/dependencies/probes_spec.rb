# frozen_string_literal: true

RSpec.describe "probes" do
  it "follows listings that the snapshot cannot answer" do
    write_suite "", { ignored: 'Dir["local/*"]', empty: 'Dir.children("boxes")', braces: 'Dir["{#{Dir.pwd}/a,/b}/*"]' } # rubocop:disable Lint/InterpolationCheck
    write ".gitignore" => "/local/\n", "local/a" => "", "boxes/a.md" => ""
    ran = selected_after do
      write "local/b" => ""
      Dir.mkdir(project.path("boxes/new"))
    end
    expect(ran).to eq(%w[empty ignored])
  end

  it "takes no notice of empty folders that a test leaves behind" do
    write_suite "", { leaves: 'FileUtils.mkdir_p("boxes/new/inner")', lists: 'Dir["boxes/*"]' },
                group: "require 'fileutils'"
    write "boxes/a.md" => ""
    expect(selected_after { nil }).to be_empty
  end

  it "follows a file's size and mode, and a tracked file that a test puts back" do
    write_suite "", { restores: 'File.write("c", File.read("c"))', sizes: 'File.stat("a").size',
                      checks: 'File.executable?("b")', reads: 'File.read("c")' }
    write "a" => "1", "b" => "#!/bin/sh\n", "c" => "1"
    ran = selected_after do
      write "a" => "22", "c" => "2"
      File.chmod(0o644, project.path("b"))
    end
    expect(ran).to eq(%w[checks reads restores sizes])
  end

  it "follows variables that a scan or a shell reads, or whose name only looks secret" do
    write_suite "", { scans: "ENV.keys.grep(/^BLOG/)", shell: "`echo $BLOG_AUTHOR`", reads: 'ENV["BLOG_AUTHOR"]' }
    record env: { "BLOG_AUTHOR" => "a" }
    expect(tia_rspec(env: { "BLOG_AUTHOR" => "b" }).ran).to eq(%w[reads scans shell])
  end

  it "knows what common programs read" do
    write_suite "`git ls-files -- lib/*`", { cats: "`cat notes.md 2>&1`", asks: "`git rev-parse --git-dir`" }
    expect(selected_after { write "notes.md" => "" }).to eq(%w[cats])
  end

  it "keeps arities and calls to_path once" do
    write_suite "", { arity: "expect(File.method(:exist?).arity).to eq(1)",
                      once: "expect(path = double).to receive(:to_path).once { 'lib' }; File.exist?(path)" }
    expect(record.failed).to be_empty
  end

  it "follows a constant that Forwardable was given as text" do
    write_suite <<~RUBY, { counts: "Sizes.new.size" }
      require "forwardable"
      module Stock
        ALL = [100].freeze
      end
      class Sizes
        extend Forwardable
        def_delegator "Stock::ALL", :size
      end
    RUBY
    expect(selected_after_edit("100", "1, 2")).to eq(%w[counts])
  end
end
