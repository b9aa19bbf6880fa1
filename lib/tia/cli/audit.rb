# frozen_string_literal: true

module Tia
  module CLI
    # With a command, a `tia run` that skips nothing and checks what it would have skipped. Without one, the tally.
    class Audit < Command
      command "audit", "Run every test and name the failures that selection would miss, or print the tally so far",
              operands: "[-- COMMAND [ARG...]]"
      option "--format FORMAT", %w[text json], "For the tally: text (the default) or json"
      option "--since REF", "Judge a selection that adds the diff from the merge base with REF"
      option "--shard I/N", "Run only the Ith of N parts"
      option "-j", "--jobs N|auto", "Start N copies of the command"
      option "--no-lock", "With --jobs, do not wait for another parallel run to end"

      def call(command, format: nil, **options)
        raise UsageError, "--format is for the tally, so it takes no command" if format && command.any?
        return Run.new(out:, err:).call(command, audit: true, plan: nil, **options) if command.any?
        raise UsageError, "no test command given, as in `tia audit -- rspec`" if options.any?

        print_tally(with_project { |project| project.ask(:audit) }, format)
        SUCCESS
      end

      private

      def extract_options(parser, arguments, options) = parser.order(arguments, into: options)

      def print_tally(tally, format)
        return out.puts(tally[:json]) if format == "json"

        tally[:runs].zero? ? say("nothing has been audited yet; try `tia audit -- rspec`") : out.puts(tally[:lines])
      end
    end
  end
end
