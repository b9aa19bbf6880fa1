# frozen_string_literal: true

module Tia
  module CLI
    # Prints the selection without booting the project. Only the selection goes to standard output.
    class Select < Command
      command "select", "Print the affected tests"
      option "--format FORMAT", %w[files ids json], "files (the default), ids or json"
      option "--since REF", "Add what the diff from the merge base with REF touches"
      option "--all", "Select every test"
      option "--shard I/N", "Print only the Ith of N parts, which take about equally long"
      option "--machine-time S", Float, "In JSON, the seconds of tests that are worth a machine (60)"
      option "--max-machines N", "In JSON, the most machines to suggest"
      option "--if-empty TEXT", "Print TEXT in place of an empty list"
      option "--exit-code", "Exit with status 3 if nothing is selected"

      def call(operands, format: "files", if_empty: nil, exit_code: false, **)
        raise UsageError, "unexpected argument #{operands.first.inspect}" if operands.any?

        request = request(**)
        selection = with_project do |project|
          project.ask(:select, tests: format != "files", json: format == "json", **request)
        end
        lines = lines(selection, format)
        (lines.empty? ? Array(if_empty) : lines).each { |line| out.puts(line) }
        out.flush
        summarize(selection, request[:shard])
        exit_code && selection[:files].empty? ? NOTHING_SELECTED : SUCCESS
      end

      private

      def request(since: variable("TIA_SINCE"), shard: variable("TIA_SHARD"), all: false, machine_time: nil,
                  max_machines: nil)
        raise UsageError, "--machine-time must be above 0" if machine_time && !machine_time.positive?

        { since:, all:, shard: shard && Numbers.shard(shard), machine_seconds: machine_time,
          max_machines: max_machines && Numbers.positive(max_machines, "--max-machines") }
      end

      def variable(name) = ENV.fetch(name, "").then { |value| value unless value.empty? }

      def lines(selection, format)
        case format
        when "files" then selection[:files].map { |file| file[:path] }
        when "ids" then ids(selection)
        else [selection[:json]]
        end
      end

      # A file whose tests are not all known can only be run whole.
      def ids(selection)
        tests = selection[:tests].group_by { |test| test[:file] }
        selection[:files].flat_map do |file|
          path = file[:path]
          next path if file[:listed] == false || !tests.key?(path)

          tests[path].map { |test| "#{path}[#{test[:id].gsub("\n", "\\n")}]" }
        end
      end

      def summarize(selection, shard)
        selection[:warnings].each { |warning| say(warning) }
        say("everything is selected: #{selection[:everything]}") if selection[:everything]
        files = "#{selection[:files].size} of #{count(selection[:total_files], "test file")} selected"
        files += " for shard #{shard}" if shard
        return say(files) if selection[:skipped].zero?

        say("#{files}; #{count(selection[:skipped], "test")} can be skipped, " \
            "saving about #{duration(selection[:skipped_seconds])}")
      end
    end
  end
end
