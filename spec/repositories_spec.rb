# frozen_string_literal: true

RSpec.describe "repositories as they come" do
  def expect_selection(**)
    record(**)
    expect(tia_rspec(**).ran).to be_empty
    yield
    expect(tia_rspec(**).ran).to eq(%w[totals])
  end

  def write_cart_in(folder) = write(ProjectHelpers::CART.transform_keys { |name| "#{folder}/#{name}" })

  def selected(*) = tia("select", "--format", "ids", *).out.split

  it "works with no repository" do
    write_cart
    FileUtils.rm_rf(project.path(".git"))
    expect_selection { break_total }
  end

  {
    "a split index" => [[], %w[update-index --split-index]],
    "a sparse index" => [[], %w[sparse-checkout set --sparse-index lib spec]],
    "an index for many files" => [[], %w[-c feature.manyFiles=true update-index --index-version 4 --force-write-index]],
    "SHA-256 objects" => [%w[--object-format=sha256], %w[update-index --refresh]]
  }.each do |name, (options, command)|
    it "knows what is ignored and what changed, with #{name}" do
      FileUtils.rm_rf(project.path(".git"))
      project.git("init", "--quiet", "--template=", *options)
      write_cart "other/notes.md" => "", ".gitignore" => "*.log\ncart.rb\n", "lib/run.log" => "1"
      project.git "add", "--force", "lib/cart.rb"
      project.commit
      project.git(*command)
      edit "lib/cart.rb", "10", "5 + 5"
      record
      write "lib/run.log" => "2"
      expect([selected, selected("--since", "HEAD")]).to eq([[], %w[spec/cart_spec.rb[1:1]]])
      edit "lib/cart.rb", '"cart"', '"bag"'
      expect(selected).to eq(%w[spec/cart_spec.rb[1:2]])
    end
  end

  it "works in a worktree" do
    write_cart ".gitignore" => "/branch/\n"
    project.commit
    project.git "worktree", "add", "--quiet", "branch"
    expect_selection(chdir: "branch") { edit "branch/lib/cart.rb", "10", "11" }
  end

  it "works in a subfolder, whatever changes beside it" do
    write_cart_in "shop"
    write "beside.yml" => "1"
    project.commit
    expect_selection(chdir: "shop") { edit("shop/lib/cart.rb", "10", "11") && write("beside.yml" => "2") }
  end

  it "works behind a symbolic link, with code loaded through it" do
    write_cart_in "real"
    FileUtils.mv(project.path(".git"), project.path("real"))
    File.symlink("real", project.path("link"))
    write "real/.rspec" => "-I #{project.path("link/lib")}"
    edit "real/spec/cart_spec.rb", '"cart"', project.path("link/lib/cart").dump
    expect_selection(chdir: "link", env: { "TIA_ROOT" => project.path("link") }) { edit "real/lib/cart.rb", "10", "11" }
  end

  describe "with a submodule" do
    before do
      # The outer rule is not the submodule's, and the inner one is not the project's.
      write_cart "lib/.gitignore" => "*.log\n", ".gitignore" => "cart.rb\n", "lib/run.log" => "1"
      [%w[init --quiet --template=], %w[add --all], %w[commit --quiet -m One]].each { project.git("-C", "lib", *_1) }
      [%w[add ./lib lib], %w[absorbgitdirs]].each do |words|
        project.run(*SampleProject::GIT, "submodule", *words).then { |run| raise run.err unless run.status.zero? }
      end
      project.commit
    end

    it "follows its code, by its own ignore rules" do
      expect_selection { break_total && write("lib/run.log" => "2") }
    end

    it "sees with --since what its new commit changed" do
      edit "lib/cart.rb", "10", "5 + 5"
      project.git "-C", "lib", "commit", "--quiet", "--all", "--message", "Two"
      project.commit
      record
      expect(selected("--since", "HEAD~")).to eq(%w[spec/cart_spec.rb[1:1]])
    end
  end

  it "does not miss an empty folder that a test had left in the recording checkout" do
    write_suite "ALL = Dir['boxes/**/*']\n$all = ALL", { leaves: "File.write(a = 'boxes/new/a', ''); File.delete(a)" }
    write "boxes/a.md" => ""
    Dir.mkdir(project.path("boxes/new"))
    record
    Dir.rmdir(project.path("boxes/new"))
    expect(selected).to be_empty
  end

  it "reads none of a gigabyte of ignored files", if: File.exist?("/proc/self/io") do
    write_cart ".gitignore" => "/dumps/\n*.iso\n", "spec/io_spec.rb" => "warn File.read('/proc/self/io')"
    names = Array.new(8) { |number| ["dumps/#{number}", "lib/#{number}.iso"] }.flatten
    write(names.to_h { |name| [name, ""] })
    names.each { |name| File.truncate(project.path(name), 64 << 20) }
    expect(Integer(record.err[/rchar: (\d+)/, 1])).to be < 64 << 20
    names.each { |name| File.truncate(project.path(name), 1) }
    expect(selected).to be_empty
  end

  describe "with names that are not UTF-8 and hold a newline", if: RUBY_PLATFORM.include?("linux") do
    it "takes them for source, with other encodings and a byte order mark" do
      cart = ProjectHelpers::CART["lib/cart.rb"].sub("10", "price")
      write_cart "lib/cart.rb" => "\uFEFFrequire \"caf\\xE9\\n\".b\r\n#{cart}"
      odd = project.path("lib/").b + "caf\xE9\n.rb".b
      File.binwrite(odd, "# encoding: iso-8859-1\nclass Cart\n  def price = \"\xE9\".size * 10\nend\n".b)
      expect_selection { File.binwrite(odd, File.binread(odd).sub("10", "11")) }
    end

    it "takes them for data and for the project's own folder, in which RSpec cannot start" do
      root = "caf\xE9\n"
      write "#{root}/\xFF\n" => "1", "#{root}/test/a_test.rb" => <<~'RUBY'
        require "minitest/autorun"

        class ATest < Minitest::Test
          def test_reads = assert(File.read("\xFF\n"))

          def test_idles = pass
        end
      RUBY
      plain = project.run(SampleProject::RUBY, "test/a_test.rb", chdir: root)
      skip "nor can this Minitest" unless plain.status.zero?
      run = -> { tia_ruby("test/a_test.rb", "-v", chdir: root) }
      expect(run.call).to have_attributes(status: 0, ran: %w[ATest#test_idles ATest#test_reads])
      write "#{root}/\xFF\n" => "2"
      expect(tia("report", "--format", "markdown", chdir: root)).to have_attributes(status: 0)
      expect(run.call.ran).to eq(%w[ATest#test_reads])
    end
  end

  { "Shift_JIS" => %w[表 能], "EUC-JP" => %w[表 能], "Windows-1252" => %w[é è] }.each do |encoding, (old, new)|
    it "tells apart names and strings in #{encoding}" do
      source = lambda do |first, second|
        "# coding: #{encoding}\nmodule App\ndef self.#{old} = '#{first}'\ndef self.#{new} = '#{second}'\n" \
        "def self.one = #{old}\ndef self.two = #{new}\nend\n".encode(encoding).b
      end
      write_suite source.call(old, old), { one: "App.one", two: "App.two" }
      record
      write "lib/app.rb" => source.call(new, old)
      expect(selected).to eq(%w[spec/app_spec.rb[1:1]])
    end
  end
end
