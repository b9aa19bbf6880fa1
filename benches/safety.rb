#!/usr/bin/env ruby
# frozen_string_literal: true

# Mutates the project, runs its suite plainly, and counts the failing tests that tia and the peer would have skipped.
# Exits with 1 if tia would have skipped any. See docs/benchmarks.md.
require_relative "support/mutator"
require_relative "support/selection"
require_relative "support/suite"
require_relative "support/table"

module Bench
  # Breeds mutants, whose plain results are kept, and checks a build of tia against them.
  class Safety
    # A mutant that loops is stopped by CPU time, which load does not stretch; one that sleeps, by the clock.
    CPU_FACTOR = 3
    CLOCK_FACTOR = 8
    MEMORY = 6 << 30

    def initialize(suite)
      @suite = suite
      @tree = suite.tree
      @seed = suite.options[:seed]
      @mutants = suite.journal("mutants-#{@seed}.jsonl")
      @verdicts_name = "verdicts-#{@seed}-#{suite.build}.jsonl"
      @verdicts = suite.journal(@verdicts_name).to_h { |verdict| [verdict[:index], verdict] }
    end

    def call
      killers.each { |mutant| verdict(mutant) }
      while killers.size < @suite.options[:mutants] && (mutant = breed)
        verdict(mutant) if killer?(mutant)
      end
      report
      killers.all? { |mutant| verdict(mutant)[:missed].empty? }
    end

    private

    def killer?(mutant) = mutant[:failed].any? || mutant[:broken].any?

    def killers = @mutants.select { |mutant| killer?(mutant) }

    def breed
      @mutator ||= Mutator.new(@tree, @suite.baseline.lines, data: @suite.options[:data])
      kind, path, edit = @mutator.draw(@seed, @mutants.size, @mutants.to_set { _1.values_at(:path, :edit) })
      return unless edit

      mutant = { index: @mutants.size, kind:, path:, edit: edit.to_a }
      limit = cpu_limit
      mutant.merge!(with(mutant) { { diff: @tree.git("diff", "-U2", "--", path).scrub, **run_plainly(limit) } })
      @mutants << @suite.append("mutants-#{@seed}.jsonl", mutant)
      warn "mutant #{mutant[:index]} (#{kind}, #{path}): #{mutant[:failed].size} fail; #{killers.size} have killed"
      mutant
    end

    def cpu_limit = ((@suite.baseline.seconds * CPU_FACTOR) + 5).ceil

    def run_plainly(limit, **variables)
      log = @suite.cached("mutant.tsv")
      File.write(log, "")
      status = @suite.run(@suite.probe(log, **variables), @suite.command, "mutant.out",
                          timeout: limit * CLOCK_FACTOR, rlimit_cpu: limit, rlimit_as: MEMORY)
      results = Results.new(log)
      broken = results.broken.uniq
      broken << "" if broken.empty? && results.tests.empty? && !status&.success?
      { failed: results.failed - @suite.baseline.failed, broken: }
    end

    def with(mutant)
      path = @tree.path(mutant[:path])
      File.binwrite(path, Edit.new(*mutant[:edit]).apply(File.binread(path)))
      yield
    ensure
      @tree.reset
    end

    def verdict(mutant)
      @verdicts[mutant[:index]] ||= begin
        @suite.map
        selection = Selection.new(with(mutant) { @suite.select }, @suite.baseline.tests)
        skipped = mutant[:failed].reject { |name| selection.runs?(name) }
        missed = confirmed(mutant, skipped)
        missed << "(loading)" if mutant[:broken].any? && mutant[:broken].none? { |file| selection.loads?(file) }
        warn "MISSED by mutant #{mutant[:index]}: #{missed.size}" if missed.any?
        @suite.append(@verdicts_name, { index: mutant[:index], missed:, bystanders: skipped - missed,
                                        selected: selection.tests.size, everything: selection.everything })
      end
    end

    # A failing test can leave state that breaks later ones, and a flaky one can fail beside any mutant. So a skipped
    # test is a miss if it fails again in a run that omits the failing tests which were selected, and else a bystander.
    def confirmed(mutant, skipped)
      return skipped if skipped.empty?

      omitted = (mutant[:failed] - skipped).join("\n")
      path = @suite.once("again-#{@seed}-#{mutant[:index]}-#{Digest::SHA256.hexdigest(omitted)[0, 8]}.json") do |file|
        File.write(list = @suite.cached("omitted.txt"), omitted)
        limit = cpu_limit
        File.write(file, JSON.generate(with(mutant) { run_plainly(limit, BENCH_OMIT: list) }[:failed]))
      end
      skipped & JSON.parse(File.read(path))
    end

    # The peer loads every test file and runs new tests, so it can miss only tests that it has recorded.
    def peer_verdict(mutant)
      skipped = (mutant[:failed] & @suite.peer.tests.keys) - @suite.peer.affected_by([mutant[:path]])
      confirmed(mutant, skipped).then { |missed| { missed:, bystanders: skipped - missed } }
    end

    def report
      groups = killers.group_by { |mutant| mutant[:kind] }.sort << ["all", killers]
      Table.print(["Kind", "Killing mutants", "Break loading", "Failing tests", "Tests selected", "Missed by tia",
                   "Missed by the peer"], groups.map { |kind, mutants| [kind, *row(mutants)] })
      puts "#{@mutants.size - killers.size} more mutants broke no test."
      killers.each do |mutant|
        missed = verdict(mutant)[:missed]
        next if missed.empty?

        puts "", "Mutant #{mutant[:index]}: #{missed.size} missed, of #{mutant[:failed].size} failing tests",
             missed.first(5), mutant[:broken].first(5), mutant[:diff]
      end
    end

    def row(mutants)
      share = mutants.sum { verdict(_1)[:selected] }.fdiv(mutants.size * @suite.baseline.tests.size)
      [mutants.size, mutants.count { _1[:broken].any? }, mutants.sum { _1[:failed].size }, Table.percent(share),
       misses(mutants.map { verdict(_1) }), @suite.peer ? misses(mutants.map { peer_verdict(_1) }) : "-"]
    end

    def misses(verdicts)
      missed, bystanders = %i[missed bystanders].map { |key| verdicts.map { _1[key] } }
      "#{missed.sum(&:size)} in #{missed.count(&:any?)} mutants; #{bystanders.sum(&:size)} bystanders"
    end
  end
end

suite = Bench::Suite.parse(mutants: 100, seed: 1) do |parser|
  parser.on("--mutants N", Integer, "Breed until N mutants break a test (100). Cached ones are always checked")
  parser.on("--seed N", Integer, "Picks the mutants (1)")
  parser.on("--data GLOB", "The data files and templates to mutate (#{Bench::Mutator::DATA})")
end
exit Bench::Safety.new(suite).call
