# frozen_string_literal: true

module Tia
  module CLI
    # Revokes runs, or lists those that could be.
    class Forget < Command
      command "forget", "Revoke the records of a run, a CI job or a commit", operands: "RUN..."
      option "--list", "List the map's runs instead"

      COLUMNS = %i[id time commit job passed failed].freeze
      private_constant :COLUMNS

      def call(runs, list: false)
        raise UsageError, "give either the runs to forget or --list" if runs.any? == list

        list ? show : revoke(runs)
        SUCCESS
      end

      private

      def show
        runs = with_project { |project| project.ask(:runs) }
        return say("the map has no runs") if runs.empty?

        rows = [COLUMNS.map(&:name), *runs.map { |run| cells(run) }]
        widths = rows.transpose.map { |column| column.map(&:size).max }
        rows.each { |row| out.puts(row.zip(widths).map { |cell, width| cell.ljust(width) }.join("  ").rstrip) }
      end

      def cells(run)
        texts = run.merge(commit: run[:commit][0, 10]).values_at(*COLUMNS).map(&:to_s)
        texts.map { |text| text.empty? ? "-" : printable(text) }
      end

      def revoke(runs)
        forgotten = with_project { |project| project.ask(:forget, runs:) }
        say("already forgotten") if forgotten.empty?
        forgotten.each do |run|
          say("forgot run #{printable(run[:id])}: #{run[:passed]} passed, #{run[:failed]} failed")
        end
      end
    end
  end
end
