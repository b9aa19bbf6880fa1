#!/usr/bin/env ruby
# frozen_string_literal: true

# Records the suite once, lays each later commit's diff over it, and reports the share of test time that tia and the
# peer select. See docs/benchmarks.md.
require_relative "support/selection"
require_relative "support/suite"
require_relative "support/table"

module Bench
  # Weighs both tools' selections with the same durations: each test's CPU time in one run.
  class Precision
    CODE_AND_DOCS = %r{\.(?:rb|erb|builder|rsb|haml|slim|md|adoc|rdoc)\z|\Adocs?/}

    def initialize(suite)
      @suite = suite
      @tree = suite.tree
      @timed = suite.peer || suite.baseline
      @journal = "commits-#{suite.build}-#{suite.peer ? "peer" : "alone"}.jsonl"
    end

    def call
      commits = @tree.git("rev-list", "--first-parent", "--reverse", "HEAD..#{@suite.options[:upto]}").split
      warn "with no change, tia selects #{Table.percent(share(select.tests.keys))}"
      done = @suite.journal(@journal).to_h { |row| [row[:commit], row] }
      rows = commits.map { |commit| done[commit] || @suite.append(@journal, measure(commit)) }.select { _1[:tia] }
      puts "#{rows.size} of #{commits.size} commits apply cleanly.", ""
      return if rows.empty?

      summarize(rows)
      full_runs(rows)
      losses(rows.select { _1[:code] })
    end

    private

    def measure(commit)
      return { commit: } unless @tree.apply?(commit)

      paths = @tree.changed_by(commit)
      selection = select
      { commit:, paths:, code: paths.all?(CODE_AND_DOCS), everything: selection.everything,
        tia: share(selection.tests.keys), peer: @suite.peer && share(@suite.peer.affected_by(paths)),
        reasons: reasons(selection) }
    ensure
      @tree.reset
    end

    def select = Selection.new(@suite.select, @timed.tests)

    def share(names) = names.sum { |name| @timed.tests[name]&.seconds || unmatched(name) } / @timed.seconds

    # A test that tia names differently from the probe must not count as free.
    def unmatched(name)
      warn "no duration for #{name}: using the mean" unless @warned
      @warned = true
      @timed.seconds / @timed.tests.size
    end

    def reasons(selection)
      groups = selection.tests.keys.group_by { |name| selection.tests[name][:reason] }
      groups.map { |reason, names| [reason, share(names)] }.max_by(3, &:last)
    end

    def summarize(rows)
      groups = { "Only Ruby, templates and docs" => rows.select { _1[:code] }, "All" => rows }
      Table.print(["Commits", "Number", "tia, mean", "tia, median", "Peer, mean", "Peer, median"],
                  groups.map { |name, group| [name, group.size, *spread(group, :tia), *spread(group, :peer)] })
    end

    def spread(rows, tool)
      shares = rows.filter_map { |row| row[tool] }
      shares.empty? ? %w[- -] : [shares.sum / shares.size, Table.median(shares)].map { Table.percent(_1) }
    end

    def full_runs(rows)
      causes = rows.filter_map { |row| row[:everything] }.tally
      Table.print(["Cause of a full run (#{causes.values.sum} in all)", "Commits"], causes.max_by(15, &:last))
    end

    def losses(rows)
      worst = rows.max_by(@suite.options[:top]) { |row| row[:tia] }.map do |row|
        reasons = row[:reasons].map { |reason, share| "#{Table.percent(share)} #{reason}" }
        [row[:commit][0, 9], Table.percent(row[:tia]), Table.percent(row[:peer]), reasons.join("; ")]
      end
      Table.print(["Costliest commits", "tia", "Peer", "Main reasons"], worst)
    end
  end
end

suite = Bench::Suite.parse(upto: "@{upstream}", top: 20) do |parser|
  parser.on("--upto REF", "The last commit to try; the first is the one after the checkout's (its upstream)")
  parser.on("--top N", Integer, "How many of the costliest commits to list (20)")
end
Bench::Precision.new(suite).call
