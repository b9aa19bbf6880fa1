#!/usr/bin/env ruby
# frozen_string_literal: true

# Compares the whole-process CPU time and peak memory of plain and recording runs. The variants start together on one
# core, each in a copy of its own, so that a noisy machine slows them alike. Linux only. See docs/benchmarks.md.
require_relative "support/suite"
require_relative "support/table"

module Bench
  # Every variant carries the probe, because the peer is driven by it.
  class Overhead
    VARIANTS = %w[plain peer tia tia-file].freeze

    def initialize(suite)
      @suite = suite
      @options = suite.options
      @variants = (["plain"] | @options[:variants]) - (@options[:peer] ? [] : ["peer"])
      @journal = "overhead-#{suite.build}-#{@variants.join("-")}#{"-yjit" if @options[:yjit]}.jsonl"
    end

    def call
      rounds = @suite.journal(@journal)
      rounds << @suite.append(@journal, round) while rounds.size < @options[:rounds]
      Table.print(["Variant", "Tests", "Failed", "CPU", "In tests", "Added CPU", "Each round", "Peak memory",
                   "Added memory"], @variants.map { |name| row(name.to_sym, rounds) })
    end

    private

    def round
      trees = @variants.to_h { |name| [name, tree_for(name)] }
      meters = trees.to_h { |name, tree| [name.to_sym, meter { measure(name, tree) }] }
      meters.transform_values { |pipe| JSON.parse(pipe.read, symbolize_names: true) }
    ensure
      Process.waitall
    end

    def tree_for(name)
      name == "tia" ? @suite.tree : @suite.copy("tree-#{name}", *("granularity: file" if name == "tia-file"))
    end

    # Ruby reports only the total CPU time of a process's children, so each variant gets a parent of its own.
    def meter
      reader, writer = IO.pipe
      fork do
        writer.write(JSON.generate(yield))
        exit!
      end
      writer.close
      reader
    end

    def measure(name, tree)
      log, peak, map = %w[tsv peak map].map { |type| @suite.cached("overhead-#{name}.#{type}") }
      FileUtils.rm_rf([log, peak, map])
      @suite.run(environment(name, tree, log, peak, map), command(name), "overhead-#{name}.out", root: tree.root)
      results = Results.new(log)
      { cpu: Process.times.then { _1.cutime + _1.cstime }, kilobytes: File.readlines(peak).map(&:to_i).max,
        tests: results.tests.size, failed: results.failed.size, in_tests: results.seconds }
    end

    def environment(name, tree, log, peak, map)
      variables = @suite.probe(log, tree.root, BENCH_PEAK: peak, TIA_DIR: map)
      variables["RUBYOPT"] += " -r#{Suite::PROBE}/peak.rb#{" --yjit" if @options[:yjit]}"
      name == "peer" ? variables.merge("BENCH_PEER" => @options[:peer]) : variables
    end

    def command(name)
      ["taskset", "-c", @options[:core].to_s, *(@suite.tia("run", "--all", "--") if name.start_with?("tia")),
       *@suite.command]
    end

    def row(name, rounds)
      runs = rounds.map { |round| round[name] }
      cpu, memory = %i[cpu kilobytes].map { |key| rounds.map { _1[name][key].fdiv(_1[:plain][key]) - 1 } }
      [name, *runs.last.values_at(:tests, :failed), *%i[cpu in_tests].map { "#{median(runs, _1).round(2)} s" },
       Table.percent(Table.median(cpu)), cpu.map { Table.percent(_1) }.join(" "),
       "#{(median(runs, :kilobytes) / 1024).round} MB", Table.percent(Table.median(memory))]
    end

    def median(runs, key) = Table.median(runs.map { |run| run[key] })
  end
end

suite = Bench::Suite.parse(variants: Bench::Overhead::VARIANTS, rounds: 3, core: 0) do |parser|
  parser.on("--variants LIST", Array, "Some of #{Bench::Overhead::VARIANTS.join(",")}") do |list|
    (list - Bench::Overhead::VARIANTS).empty? ? list : raise(OptionParser::InvalidArgument, list.join(","))
  end
  parser.on("--rounds N", Integer, "How often to repeat the comparison (3)")
  parser.on("--core N", Integer, "The core to share (0)")
  parser.on("--yjit", "Turn YJIT on")
end
Bench::Overhead.new(suite).call
