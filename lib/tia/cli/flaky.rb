# frozen_string_literal: true

module Tia
  module CLI
    # Lists the flaky tests that the map knows of, or repeats a command to find them and their causes.
    class Flaky < Command
      command "flaky", "List flaky tests, or repeat a command to find them and why", operands: "[-- COMMAND [ARG...]]"
      option "--format FORMAT", %w[text json], "text (the default) or json"
      option "--runs N", "Run COMMAND N times, then look into each failure"
      option "--jobs N|auto", "With --runs, make each run with N workers"
      option "--seed N", /\A\d{1,18}\z/, "The seed of the first run; later ones count up"
      option "--only TEST", "Run COMMAND once, on this test alone. May be repeated"

      # Raised when a field of the JSON output is removed or changes its meaning.
      JSON_VERSION = 1

      def call(command, format: "text", runs: nil, only: nil, **settings)
        runs &&= Numbers.positive(runs, "--runs")
        check(command, runs, only, settings)
        require_relative "../flaky/text"
        return list(format) unless runs || only

        seed = settings[:seed]&.to_i
        return with_runner(command) { |runner| runner.only(only, seed:) } if only

        report(with_runner(command) { |runner| runner.repeat(runs:, seed:, jobs: settings[:jobs]) }, format)
      rescue SignalException => e
        128 + e.signo
      end

      private

      # Options after the first operand belong to the test command. OptionParser would keep only the last --only.
      def extract_options(parser, arguments, options)
        setter = ->(name, value) { options[name] = name == :only ? [*options[name], value] : value }
        setter.singleton_class.alias_method(:[]=, :call)
        parser.order(arguments, into: setter)
      end

      def check(command, runs, only, settings)
        raise UsageError, "--runs and --only cannot be combined" if runs && only
        raise UsageError, "--jobs needs --runs" if settings[:jobs] && !runs

        Numbers.jobs(settings[:jobs]) if settings[:jobs]
        check_command(command, runs || only, settings[:seed])
      end

      def check_command(command, running, seed)
        example = "as in `tia flaky --runs 10 -- rspec`"
        raise UsageError, "no test command given, #{example}" if running && command.empty?
        raise UsageError, "say how many runs to make, #{example}" if !running && (command.any? || seed)
      end

      def with_runner(command)
        require_relative "../flaky/runner"
        with_project(progress: false) do |project|
          yield Tia::Flaky::Runner.new(project, command) { |remark| say(remark) }
        end
      end

      def list(format)
        answer = with_project { |project| project.ask(:flaky) }
        show(answer, format) { text.list(answer[:tests]) }
        hint = "; `tia flaky --runs 10 -- COMMAND` looks for causes" if answer[:tests].any? { |test| !test[:cause] }
        say("#{count(answer[:tests].size, "flaky test")}#{hint}")
        SUCCESS
      end

      def report(report, format)
        show(report, format) { text.report(report) }
        say(text.summary(report))
        report[:tests].empty? && report[:runs].all? { |run| run[:status].zero? } ? SUCCESS : FAILURE
      end

      def show(answer, format)
        format == "json" ? out.puts(json(answer)) : yield.each { |line| out.puts(printable(line)) }
        out.flush
        answer[:warnings].each { |warning| say(warning) }
      end

      def json(answer)
        require "json"
        JSON.pretty_generate({ version: JSON_VERSION, **scrub(answer) })
      end

      # A test's name may hold any bytes.
      def scrub(value)
        case value
        when Hash then value.transform_values { |item| scrub(item) }
        when Array then value.map { |item| scrub(item) }
        when String then value.scrub
        else value
        end
      end

      def text = Tia::Flaky::Text
    end
  end
end
