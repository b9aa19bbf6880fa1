# frozen_string_literal: true

module Tia
  module CLI
    # Prints what keeps tests from being skipped. It fails only for a problem, not for a note.
    class Doctor < Command
      command "doctor", "Check the set-up, and give a remedy for whatever keeps tests from being skipped"

      def call(operands)
        raise UsageError, "unexpected argument #{operands.first.inspect}" if operands.any?

        findings = with_project { |project| project.ask(:doctor) }
        findings.each { |finding| out.puts(*lines(finding), "") }
        problems = findings.count { |finding| finding[:problem] }
        out.puts(problems.zero? ? paint("No problems found.", :green) : "#{count(problems, "problem")} found.")
        problems.zero? ? SUCCESS : FAILURE
      end

      private

      def lines(finding)
        finding => { problem:, title:, details:, remedy:, setting: }
        ["#{problem ? paint("Problem:", :red) : paint("Note:", :yellow)} #{paint(title, :bold)}",
         *details.map { |detail| "    #{printable(detail)}" },
         "  #{remedy}#{" In .tia.yml:" if setting}",
         *("    #{printable(setting)}" if setting)]
      end
    end
  end
end
