# frozen_string_literal: true

module Tia
  module CLI
    # Writes the report: a page to a file, or Markdown to standard output.
    class Report < Command
      command "report", "Write a page on what is selected, what was saved and what edits cost"
      option "--format FORMAT", %w[html markdown], "html (the default) or markdown"
      option "-o", "--output FILE", "Where to write; - is standard output.",
             "By default report.html in the map's folder, or - for markdown"
      option "--since REF", "Add what the diff from the merge base with REF touches"

      def call(operands, format: "html", output: nil, since: ENV.fetch("TIA_SINCE", nil))
        raise UsageError, "unexpected argument #{operands.first.inspect}" if operands.any?

        with_project do |project|
          output ||= format == "html" ? project.ask(:report_path) : "-"
          write(output, render(project, format, since))
        end
        SUCCESS
      end

      private

      def render(project, format, since)
        require_relative "../report/#{format}"
        return Tia::Report::Markdown.new(project.ask(:report, since:)).to_s if format == "markdown"

        Tia::Report::HTML.render(project.ask(:report_page, since:))
      end

      def write(path, text)
        return out.write(text) if path == "-"

        begin
          File.binwrite(path, text)
        rescue SystemCallError => e
          raise Failure, "cannot write #{path}: #{e.class.new.message}"
        end
        say("wrote #{path}")
      end
    end
  end
end
