# frozen_string_literal: true

RSpec.describe "repositories as they come" do
  def expect_selection(**)
    record(**)
    expect(tia_rspec(**).ran).to be_empty
    yield
    expect(tia_rspec(**).ran).to eq(%w[totals])
  end

  it "works with no repository" do
    write_cart
    FileUtils.rm_rf(project.path(".git"))
    expect_selection { break_total }
  end

  [%w[update-index --split-index], %w[sparse-checkout set --sparse-index lib spec]].each do |command|
    it "works after git #{command.take(2).join(" ")}" do
      write_cart "other/notes.md" => ""
      project.commit
      project.git(*command)
      expect_selection { break_total }
    end
  end

  it "works in a worktree" do
    write_cart ".gitignore" => "/branch/\n"
    project.commit
    project.git "worktree", "add", "--quiet", "branch"
    expect_selection(chdir: "branch") { edit "branch/lib/cart.rb", "10", "11" }
  end

  it "follows code in a nested repository, as a submodule is" do
    write_cart
    project.git "init", "--quiet", "lib"
    expect_selection { break_total }
  end

  it "takes odd names, other encodings and a byte order mark", if: RUBY_PLATFORM.include?("linux") do
    write_cart "lib/cart.rb" => "\uFEFFrequire \"caf\\xE9\\n\".b\r\n#{ProjectHelpers::CART["lib/cart.rb"].sub("10",
                                                                                                              "price")}"
    odd = project.path("lib/").b + "caf\xE9\n.rb".b
    File.binwrite(odd, "# encoding: iso-8859-1\nclass Cart\n  def price = \"\xE9\".size * 10\nend\n".b)
    expect_selection { File.binwrite(odd, File.binread(odd).sub("10", "11")) }
  end

  it "stores no file content, variable value or absolute path" do
    write_suite "SECRET = 'swordfish'", { reads: "[SECRET, File.read('key.txt'), ENV['PLACE'], `git --version`]" }
    write "key.txt" => "opensesame"
    record env: { "PLACE" => "atlantis" }
    told = tia("report", "--format", "markdown").out + tia("explain", "spec/app_spec.rb").out
    stored = Dir["#{project.root}/.tia/*.*"].map { |file| File.binread(file) }.join
    expect(told.b + stored).not_to include("swordfish", "opensesame", "atlantis", project.root)
  end
end
