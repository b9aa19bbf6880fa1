# frozen_string_literal: true

module Tia
  module CLI
    # Prints the selection without booting the project. Only the selection goes to standard output.
    class Select < Command
      command "select", "Print the affected tests"
      option "--format FORMAT", %w[files ids json], "files (the default), ids or json"
      option "--since REF", "Add what the diff from the merge base with REF touches"

      # Raised when a field of the JSON output is removed or changes its meaning.
      JSON_VERSION = 1

      def call(operands, format: "files", since: ENV.fetch("TIA_SINCE", nil))
        raise UsageError, "unexpected argument #{operands.first.inspect}" if operands.any?

        selection = with_project { |project| project.select(since:, tests: format != "files") }
        lines(selection, format).each { |line| out.puts(line) }
        out.flush
        summarize(selection)
        SUCCESS
      end

      private

      def lines(selection, format)
        case format
        when "files" then selection[:files].map { |file| file[:path] }
        when "ids" then ids(selection)
        else [json(selection)]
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

      def json(selection)
        require "json"
        JSON.pretty_generate({ version: JSON_VERSION, **selection })
      end

      def summarize(selection)
        selection[:warnings].each { |warning| say(warning) }
        say("everything is selected: #{selection[:everything]}") if selection[:everything]
        files = "#{selection[:files].size} of #{count(selection[:total_files], "test file")} selected"
        return say(files) if selection[:skipped].zero?

        say("#{files}; #{count(selection[:skipped], "test")} can be skipped, " \
            "saving about #{duration(selection[:skipped_seconds])}")
      end

      def count(number, noun) = "#{number} #{noun}#{"s" unless number == 1}"

      def duration(seconds)
        return "#{(seconds * 1000).round} ms" if seconds < 1

        seconds < 60 ? "#{seconds.round(1)} s" : "#{seconds.round / 60} min #{seconds.round % 60} s"
      end
    end
  end
end
