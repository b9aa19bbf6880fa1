#!/usr/bin/env ruby
# frozen_string_literal: true

# Checks out consecutive commits and runs `tia run` on each with one map, as CI would. See docs/benchmarks.md.
require_relative "support/suite"
require_relative "support/table"

module Bench
  # Times whole commands: boot, selection, the tests and writing the map.
  class Replay
    def initialize(suite)
      @suite = suite
      @tree = suite.tree
      @journal = "replay-#{suite.build}.jsonl"
    end

    def call
      commits = @tree.git("rev-list", "--first-parent", "--reverse", "HEAD..#{@suite.options[:upto]}").split
      rows = @suite.journal(@journal)
      commits.first(@suite.options[:commits]).drop(rows.size).each do |commit|
        rows << @suite.append(@journal, measure(commit, rows.size))
      end
      Table.print(["Commit", "Files changed", "Tests run", "Failed", "CPU seconds", "Wall seconds"], rows.map(&:values))
    ensure
      @tree.reset
    end

    private

    def measure(commit, step)
      map = next_map(step)
      log = @suite.cached("replay.tsv")
      File.write(log, "")
      @tree.reset(commit)
      command = @suite.tia("run", "--", *@suite.command)
      times = timed { @suite.run(@suite.probe(log, TIA_DIR: map), command, "replay.out") }
      results = Results.new(log)
      { commit: commit[0, 9], files: @tree.changed_by(commit).size, tests: results.tests.size,
        failed: results.failed.size, **times }
    end

    # Each step extends a copy, so that an interrupted one leaves no trace.
    def next_map(step)
      previous, map = [step - 1, step].map { |number| @suite.cached("replay-#{@suite.build}-#{number}") }
      FileUtils.rm_rf(map)
      FileUtils.cp_r(step.zero? ? @suite.map : previous, map)
      map
    end

    def timed
      before = clocks
      yield
      clocks.to_h { |key, value| [key, (value - before[key]).round(1)] }
    end

    def clocks
      { cpu: Process.times.then { _1.cutime + _1.cstime }, wall: Process.clock_gettime(Process::CLOCK_MONOTONIC) }
    end
  end
end

suite = Bench::Suite.parse(upto: "@{upstream}", commits: 8) do |parser|
  parser.on("--upto REF", "The branch whose next commits are replayed (the checkout's upstream)")
  parser.on("--commits N", Integer, "How many (8)")
end
Bench::Replay.new(suite).call
