# frozen_string_literal: true

require_relative "recorder"

module Tia
  # What the RSpec and Minitest adapters share.
  module Adapter
    # Taken now, because suites stub and override them.
    NAME = Module.instance_method(:name)
    EXPAND_PATH = File.method(:expand_path)
    CURRENT_THREAD = Thread.method(:current)
    private_constant :NAME, :EXPAND_PATH, :CURRENT_THREAD

    # A test in progress. `stumbled` says that it had failed at some point, whatever a retry then made of it.
    Attempt = Struct.new(:test, :stumbled, :errored)

    @watch = nil

    class << self
      # Installs each adapter once the class that it is keyed by has been defined.
      def await(adapters)
        ready, waiting = adapters.partition { |_, adapter| adapter.ready? }.map(&:to_h)
        ready.each_value(&:install)
        return if waiting.empty?

        @watch = TracePoint.new(:end) do |event|
          name = name_of(event.self)
          waiting.delete(name).install if waiting[name]&.ready?
          stop_waiting if waiting.empty?
        end
        @watch.enable
      end

      # The test or hook that this thread is in. Suites that test their own helpers run tests inside tests, and the
      # inner ones must be neither recorded nor skipped.
      def current = CURRENT_THREAD.call.thread_variable_get(:tia_current)

      def enter(test_or_hook)
        stop_waiting
        thread = CURRENT_THREAD.call
        thread.thread_variable_set(:tia_current, test_or_hook)
        yield
      ensure
        thread&.thread_variable_set(:tia_current, nil)
      end

      # Whether what the framework does now concerns the suite being recorded.
      def active? = current.nil? && Recorder.recording?

      def selecting? = Recorder.selecting?

      # No pass vouches for the empty id, so a test that always runs is left out only by another shard.
      def skip?(test, always:) = Recorder.skip?(test[:file], always ? "" : test[:id])

      # Records the test that the block runs; the block returns the outcome. A pass that took a retry comes after a
      # failure. A signal says nothing about the test, so it must not make it look flaky.
      def record(test, attempt = nil, work: [], always: false)
        signal = nil
        Recorder.test(**test, work:, always:) do
          yield.tap { |outcome| Recorder.result(**test, outcome: :failed) if outcome == :passed && attempt&.stumbled }
        rescue SignalException => e
          signal = e
          :skipped
        end
        raise signal if signal
      end

      # The files whose top level is running, innermost first. Evaluated code has no absolute path.
      def loading_files = Recorder::Tracing.top_levels.select(&:absolute_path).map { |frame| expand_path(frame.path) }

      def name_of(mod) = NAME.bind_call(mod)

      def expand_path(path, base = nil) = EXPAND_PATH.call(path, base)

      private

      def stop_waiting
        @watch&.disable
        @watch = nil
      end
    end
  end
end
