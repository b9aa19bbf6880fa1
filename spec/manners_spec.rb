# frozen_string_literal: true

require_relative "support/terminal_session"

RSpec.describe "every command" do
  def on_terminal(word, env: {}) = TerminalSession.open(project, [*SampleProject::TIA, word], env:, &:finish).first

  it "uses colour on a terminal only, and not under NO_COLOR" do
    expect(on_terminal("doctor")).to include("\e[31mProblem:")
    expect([on_terminal("doctor", env: { "NO_COLOR" => "1" }), tia("doctor").out]).to all(start_with("Problem:"))
  end

  it "shows progress on slow work, on a terminal only, and clears it" do
    write_cart ".tia.yml" => "fingerprint: until test -e ready; do sleep 0.1; done"
    TerminalSession.open(project, [*SampleProject::TIA, "select"]) do |terminal|
      terminal.await("tia: working on `select`... 1 s")
      write "ready" => ""
      expect(terminal.finish.first).to match(%r{\r +\rspec/cart_spec.rb})
    end
    write ".tia.yml" => "fingerprint: sleep 1.2"
    expect(tia("select").err).not_to include("working")
  end

  it "takes an argument that is not valid text" do
    expect(tia("explain", "caf\xE9")).to have_attributes(status: 1, err: start_with("tia: no file"))
  end

  it "exits quietly when its reader has gone" do
    write_cart
    closed = "reader, writer = IO.pipe; reader.close; exec(*ARGV, out: writer)"
    [%w[--help], %w[select], %w[report -o -]].each do |arguments|
      run = project.run(SampleProject::RUBY, "-e", closed, "--", *SampleProject::TIA, *arguments)
      expect(run).to have_attributes(status: 141, err: "")
    end
  end
end
