# frozen_string_literal: true

require_relative "../wording"

module Tia
  module Report
    # The report for a pull request or a job summary. Its size is bounded, since both limit theirs.
    class Markdown
      include Wording

      ROWS = 10
      FOLDED_ROWS = 40
      WIDTH = 200
      private_constant :ROWS, :FOLDED_ROWS, :WIDTH

      def initialize(summary)
        @summary = summary
      end

      def to_s
        blocks = ["### Test impact", headline, reasons("Selected because", summary[:reasons]), savings, files,
                  fold("Tests that always run", reasons("Because", summary[:always])), flaky, problems]
        "#{blocks.compact.join("\n\n")}\n"
      end

      private

      attr_reader :summary

      def headline
        summary => { selected:, total:, everything:, doubt:, selected_files:, total_files: }
        return "**Every test is selected:** #{code(everything)}" if everything
        return "**No test is affected**, but the suite may no longer load: #{code(doubt)}" if doubt
        return "**No test is affected**, which saves #{time(total)}." if selected_files.empty?

        "**#{selected[:tests]} of #{count(total[:tests], "test")} selected**, in #{selected_files.size} of " \
          "#{count(total_files, "file")}: about #{time(selected)} of #{time(total)}."
      end

      def reasons(heading, reasons)
        table([heading, "Tests", "Time"], reasons, ROWS) do |reason|
          [code(reason[:text]), reason[:tests].nonzero? || count(reason[:files], "file"), recorded_time(reason)]
        end
      end

      def savings
        runs = summary[:runs]
        return if runs.empty?

        seconds = runs.sum { |run| run[:saved_micros] } / 1e6
        "Skipping saved #{duration(seconds)} over the last #{count(runs.size, "run")}."
      end

      def files
        rows = table(%w[File Tests Time], summary[:selected_files], FOLDED_ROWS) do |file|
          [code(file[:path]), file[:tests].nonzero? || "all", recorded_time(file)]
        end
        fold("Selected files", rows)
      end

      def flaky
        rows = table(%w[Test Attempts Failures], summary[:flaky], ROWS) do |test|
          [code("#{test[:file]}[#{test[:id]}] #{test[:title]}".rstrip), test[:attempts], test[:failures]]
        end
        fold("Flaky tests", rows)
      end

      def problems
        titles = summary[:findings].select { |finding| finding[:problem] }.map { |finding| "- #{finding[:title]}" }
        ["`tia doctor` has a remedy for:", "", *titles].join("\n") if titles.any?
      end

      def table(headings, items, limit, &)
        return if items.empty?

        rows = [headings, ["---", "---:", "---:"], *items.first(limit).map(&)]
        rows << ["and #{items.size - limit} more", "", ""] if items.size > limit
        rows.map { |cells| "| #{cells.map { |cell| cell.to_s.gsub("|") { "\\|" } }.join(" | ")} |" }.join("\n")
      end

      def fold(title, block) = block && "<details><summary>#{title}</summary>\n\n#{block}\n\n</details>"

      def recorded_time(load) = load[:micros].zero? ? "unknown" : time(load)

      def time(load) = duration(load[:micros] / 1e6)

      # Inside a code span nothing is markup, a link or a mention. A backslash before a bar would undo the bar's escape.
      def code(text)
        text = printable(text).gsub("\\|") { "\\ |" }
        text = "#{text[0, WIDTH]}..." if text.size > WIDTH
        fence = "`" * (text.scan(/`+/).map(&:size).max.to_i + 1)
        fence.size == 1 ? "`#{text}`" : "#{fence} #{text} #{fence}"
      end
    end
  end
end
