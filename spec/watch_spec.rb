# frozen_string_literal: true

require_relative "support/terminal_session"

RSpec.describe "tia watch" do
  def watch(*command, &) = TerminalSession.open(project, [*SampleProject::TIA, "watch", "--", *command], &)

  it "runs the affected tests on each save, and stops on Ctrl-C" do
    write_cart
    watch(*SampleProject::RSPEC.take(2)) do |terminal|
      expect(terminal.await("watching")).to include("2 examples, 0 failures")
      edit "lib/cart.rb", "class", "# A comment\nclass"
      terminal.await("lib/cart.rb changed; no test is affected")
      edit "lib/cart.rb", "10", "5 + 5"
      expect(terminal.await("watching")).to include("1 example, 0 failures", "passed")
      write ".tia.yml" => "ignor: a"
      terminal.await("unknown key")
      write ".tia.yml" => ""
      terminal.await("watching")
      write "packs/new/spec/new_spec.rb" => ""
      terminal.await("watching")
      write "packs/new/spec/new_spec.rb" => "# Saved again"
      terminal.await("new_spec.rb changed")
      terminal.press("\C-c")
      expect(terminal.finish).to match([satisfy { |rest| !rest.include?("watch.rb") }, 0])
    end
  end

  it "ignores what the tests write, but not a save made while they run" do
    write_suite "def answer = 1\n", { writes: 'File.write("out.txt", rand); $stdin.gets if answer == 1' }
    watch(*SampleProject::RSPEC.take(2)) do |terminal|
      Timeout.timeout(60) { sleep 0.02 until File.exist?(project.path("out.txt")) }
      edit "lib/app.rb", "1", "2"
      terminal.press("\n")
      terminal.await("watching")
      expect(terminal.await("watching")).to include("tia: lib/app.rb changed")
      write "README.md" => "text"
      expect(terminal.await("changed")).to end_with("tia: README.md changed")
    end
  end

  it "ends when the command cannot be started" do
    expect(tia("watch", "--", "no-such-command")).to have_attributes(status: 127, err: include("not found"))
  end
end
