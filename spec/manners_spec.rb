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

  it "lets a timeout through its hooks, and keeps no object alive" do
    write_suite "require 'timeout'\nrequire 'pathname'\n", {
      times_out: <<~RUBY,
        5.times do
          work = -> { begin; nil.none; rescue NameError; method(:p).arity; end; File.open(Pathname(__FILE__)).close; eval("1") }
          expect { Timeout.timeout(0.01, Timeout::Error) { 100_000.times { work.call } } }.to raise_error(Timeout::Error)
        end
      RUBY
      collects: <<~RUBY
        kept = ObjectSpace::WeakMap.new
        Thread.new { kept[Object.new.tap { |object| def object.own = 1 }] = 1 }.join
        GC.start
        expect(kept.keys).to be_empty
      RUBY
    }
    expect(record.err).not_to include("internal error")
  end

  it "raises nothing of its own for a closed pipe, or for a stream that refuses to be a path" do
    write_suite <<~RUBY, { pipes: %(IO.popen("true") { |pipe| pipe }), copies: "IO.copy_stream(Source.new, File::NULL)" }
      class Source
        def read(*) = nil
        def method_missing(*) = raise(IOError)
      end
    RUBY
    expect(record.failed).to be_empty
  end

  it "lets the error of a signal's handler through its hooks" do
    write_suite "", { traps: <<~RUBY }
      trap("USR1") { raise IOError }
      3.times do
        sender = nil
        expect do
          sender = fork { sleep 0.02; Process.kill("USR1", Process.ppid); exit! }
          1_000_000.times { eval("1") }
        end.to raise_error(IOError)
        Process.wait(sender)
      end
    RUBY
    expect(record.err).not_to include("internal error")
  end
end
