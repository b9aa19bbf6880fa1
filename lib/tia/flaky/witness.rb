# frozen_string_literal: true

# `tia flaky` loads this file through RUBYOPT, after tia/autorun. No other run pays for it.
return unless defined?(Tia::Recorder) && Tia::Recorder.recording? && ENV.key?("TIA_WITNESS")

require_relative "clocks"
require_relative "writes"

module Tia
  module Flaky
    # Logs each test with its seed, its outcome and what it wrote. In a trial it also leaves out all but a few tests,
    # runs those one at a time, and logs their use of clocks.
    module Witness
      EVENT_END = "\x1e"
      FIELD_END = "\x1f"
      # Taken now, because suites stub them.
      PID = Process.method(:pid)
      OPEN = File.method(:new)
      REAL_PATH = File.method(:realpath)
      private_constant :EVENT_END, :FIELD_END, :PID, :OPEN, :REAL_PATH

      # Prepended to the singleton class of Adapter.
      module AdapterHooks
        def selecting? = Witness.trial? || super

        def skip?(test, always:) = Witness.trial? ? !Witness.wanted?(test) : super

        def record(test, attempt = nil, **, &block)
          super { Witness.watch(test, attempt, &block) }
        end
      end

      # Prepended to the singleton class of Recorder.
      module RecorderHooks
        # A trial may leave a worker with nothing to run.
        def partial? = Witness.trial? || super

        # A trial repeats a run's order from its seed alone.
        def defer(_file) = nil
      end

      # Prepended to the singleton class of RSpecAdapter.
      module RSpecHooks
        def install
          super
          ::RSpec::Core::Ordering::ConfigurationManager.prepend(OrderingHooks)
        end

        def run_example(...)
          Witness.seed = ::RSpec.configuration.seed if ::RSpec.configuration.seed_used?
          super
        end
      end

      # Unlike --seed, this leaves a suite that runs in defined order as it is.
      module OrderingHooks
        def seed = Witness.chosen_seed || super
      end

      # Prepended to the singleton class of MinitestAdapter.
      module MinitestHooks
        def start(options)
          Witness.seed = options[:seed]
          super
        end
      end

      class << self
        attr_reader :chosen_seed
        attr_writer :seed

        def install(path)
          @path = path
          @log = File.new(path, "ab")
          @plan = File.binread("#{path}.plan").split(EVENT_END).to_h { [_1, true] } if File.exist?("#{path}.plan")
          @chosen_seed = ENV.fetch("TIA_SEED", nil)&.to_i
          @running = {}.compare_by_identity
          @count = 0
          { Adapter => AdapterHooks, Recorder => RecorderHooks, RSpecAdapter => RSpecHooks,
            MinitestAdapter => MinitestHooks }.each { |owner, hooks| owner.singleton_class.prepend(hooks) }
          Writes.install
        end

        def trial? = !@plan.nil?

        def wanted?(test)
          [test[:file], REAL_PATH.call(test[:file])].any? do |file|
            @plan.key?("#{file.b.delete_prefix("#{Recorder.root}/".b)}[#{test[:id].b}]".b)
          end
        end

        def watch(test, attempt, &block)
          return log_test(test, attempt, &block) unless trial?

          lock = OPEN.call(@path).tap { |file| file.flock(File::LOCK_EX) }
          log_test(test, attempt) { Clocks.watch(&block) }
        ensure
          # A fork that the test left behind shares the lock, so closing would not release it.
          lock&.flock(File::LOCK_UN)
          lock&.close
        end

        # Logs something that a test did. Another thread's doings count if only one test is running.
        def note(kind, *details)
          token = @running[Thread.current] || (@running.values.first if @running.size == 1)
          log(kind, token, *details) if token
        end

        private

        def log_test(test, attempt)
          @running[Thread.current] = token = "#{PID.call}-#{@count += 1}"
          log(:begin, token, PID.call, @seed, *test.values_at(:file, :id, :title))
          yield.tap { |outcome| log(:end, token, outcome == :passed && attempt&.stumbled ? :retried : outcome) }
        ensure
          @running.delete(Thread.current)
        end

        # One write, so that processes do not interleave.
        def log(*fields) = @log.syswrite(fields.map { |field| field.to_s.b }.join(FIELD_END) << EVENT_END)
      end
    end
  end
end

Tia::Flaky::Witness.install(ENV.fetch("TIA_WITNESS"))
