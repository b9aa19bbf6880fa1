# frozen_string_literal: true

# Loaded into a suite through RUBYOPT, before Bundler, so nothing here may activate a gem. It shares no code with tia:
# it is the witness that tia's answers are checked against.
require_relative "frameworks"

module Bench
  # Logs each test's outcome and CPU time as tab-separated lines, written at once so that they survive a crash.
  module Probe
    # Taken now, because suites stub them.
    CLOCK = Process.method(:clock_gettime)
    TIMES = Process.method(:times)
    ROOT = "#{ENV.fetch("BENCH_ROOT", Dir.pwd)}/".freeze
    HELPER = %r{/(?:test|spec|rails)_helper\.rb\z}
    TEST_FILE = /_(?:test|spec)\.rb\z/

    class << self
      attr_reader :peer

      def attach(log)
        @log = File.open(log, "ab")
        @omitted = ENV["BENCH_OMIT"]&.then { |list| File.binread(list).split("\n").to_h { [_1, true] } }
        watch_coverage if ENV["BENCH_COVERAGE"]
        Frameworks.await
        at_exit { broken($!) if $! && !$!.is_a?(SystemExit) && !@started } # rubocop:disable Style/SpecialGlobalVars
      end

      # Called once the test files are loaded.
      def start
        return if @started

        @started = true
        ENV.delete("BENCH_LOG") # Suites that the tests themselves start are not the subject.
        return unless ENV["BENCH_PEER"]

        require_relative "peer"
        @peer = Peer.new(ENV.fetch("BENCH_PEER"), ROOT.chop)
      end

      def inside? = Thread.current.thread_variable_get(:bench_test)

      # The block runs the test, unless it is omitted, and returns its outcome.
      def test(file, id, contexts = [], &)
        name = "#{relative(file)}[#{id}]"
        return if @omitted&.key?(clean(name))

        Thread.current.thread_variable_set(:bench_test, true)
        write("start", name)
        before = cpu
        outcome, files = peer ? peer.test(file, contexts, &) : yield
        write("test", name, outcome, cpu - before, *(files&.map { relative(_1) } if ENV["BENCH_PEER_FILES"]))
      ensure
        Thread.current.thread_variable_set(:bench_test, nil)
      end

      # Names the test file that failed to load, or none if the error would stop any of them.
      def broken(error, file = nil)
        paths = error.backtrace.to_a.map { |line| line[/\A[^:]*/] }
        file ||= paths.grep(TEST_FILE).last
        write("broken", file&.match?(TEST_FILE) && paths.none?(HELPER) ? relative(File.expand_path(file)) : "")
      end

      private

      def cpu = CLOCK.call(Process::CLOCK_PROCESS_CPUTIME_ID) + TIMES.call.then { _1.cutime + _1.cstime }

      def relative(path) = path.delete_prefix(ROOT)

      def clean(field) = field.to_s.b.tr("\t\n", "  ")

      def write(*fields) = @log.syswrite("#{fields.map { clean(_1) }.join("\t")}\n")

      def watch_coverage
        require "coverage"
        Coverage.start(oneshot_lines: true, eval: true)
        at_exit do
          next unless @started && Coverage.running?

          Coverage.peek_result.each do |path, counts|
            write("lines", relative(path), *counts[:oneshot_lines]) if path.start_with?(ROOT)
          end
        end
      end
    end
  end
end

Bench::Probe.attach(ENV.fetch("BENCH_LOG")) if ENV["BENCH_LOG"]
