# frozen_string_literal: true

require "tmpdir"
require_relative "jobs/lock"
require_relative "jobs/worker"

module Tia
  # Supervises the workers of `tia run --jobs`. The core has dealt the tests, and judges the outcome.
  class Jobs
    SIGNALS = %w[INT TERM HUP QUIT].freeze
    # How long an interrupted worker has to finish its test and clean up. A second signal cuts it short.
    GRACE_SECONDS = 5
    POLL_SECONDS = 0.05
    private_constant :SIGNALS, :GRACE_SECONDS, :POLL_SECONDS

    class << self
      # Waits for this user's turn, and yields a folder for the run's files.
      def reserve(lock:, err:, &)
        turn = Lock.new(err) if lock
        turn&.acquire
        Dir.mktmpdir("tia-jobs", &)
      ensure
        turn&.release
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end

    def initialize(project, folder, out:, err:)
      @project = project
      @folder = folder
      @out = out
      @err = err
      @workers = []
      @signals = []
    end

    # Returns the exit status.
    def run(command, variables:, workers:)
      handlers = SIGNALS.to_h { |signal| [signal, trap(signal) { @signals << signal }] }
      trap("HUP", "IGNORE") if handlers["HUP"] == "IGNORE" # Under nohup.
      start(command, variables, workers)
      supervise
      conclude
    ensure
      @workers.select { |worker| @signals.any? || worker.running? }.each(&:kill)
      handlers&.each { |signal, handler| trap(signal, handler) }
    end

    private

    def start(command, shared, workers)
      list_processes([])
      workers.each.with_index(1) do |worker, number|
        variables = { **shared, **numbering(number, workers.size), **worker[:variables].transform_keys(&:name) }
        @workers << Worker.new(command, variables, files: File.join(@folder, number.to_s), expected: worker[:tests])
        list_processes(@workers)
      end
    end

    # As parallel_tests sets them.
    def numbering(number, count)
      first_is_one = %w[1 true].include?(ENV.fetch("PARALLEL_TEST_FIRST_IS_1", nil))
      { "TEST_ENV_NUMBER" => number == 1 && !first_is_one ? "" : number.to_s,
        "PARALLEL_TEST_GROUPS" => count.to_s, "PARALLEL_PID_FILE" => File.join(@folder, "pids") }
    end

    # SimpleCov's last process reads this, through parallel_tests, to wait for the others.
    def list_processes(workers)
      File.write(File.join(@folder, "pids.new"), workers.map(&:pid).inspect)
      File.rename(File.join(@folder, "pids.new"), File.join(@folder, "pids"))
    end

    def supervise
      running = @workers
      until running.empty?
        ended, running = running.partition { |worker| worker.ends_within?(POLL_SECONDS / running.size) }
        list_processes(running) if ended.any?
        ended.each { |worker| show(worker) }
        interrupt(running) if @signals.any?
        progress(running.any? ? status_line(running) : "")
      end
    end

    def interrupt(running)
      running.each { |worker| worker.signal(@signals.first) } unless @deadline
      @deadline ||= Jobs.now + GRACE_SECONDS
      running.each(&:kill) if @signals.size > 1 || Jobs.now > @deadline
    end

    def show(worker)
      progress("")
      @err.puts("tia: worker #{@workers.index(worker) + 1} of #{@workers.size} ended in #{worker.seconds.round(2)} s")
      worker.replay(@out, @err)
    end

    def status_line(running)
      return "" unless @err.tty?

      done, failed = @workers.map(&:progress).transpose.map(&:sum)
      expected = @workers.map(&:expected)
      total = " of #{expected.sum}" if expected.all? && expected.sum >= done
      "tia: #{done}#{total} done, #{failed} failed, #{running.size} of #{@workers.size} workers busy"
    end

    def progress(line)
      @err.write("\r\e[K#{line}") unless line == (@line || "")
      @line = line
    end

    def conclude
      answer = @project.ask(:conclude, workers: @workers.map(&:outcome), interrupted: @signals.any?)
      answer[:lines].each { |line| @err.puts("tia: #{line}") }
      @signals.any? ? 128 + Signal.list.fetch(@signals.first) : answer[:status]
    end
  end
end
