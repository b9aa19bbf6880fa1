# frozen_string_literal: true

require "rbconfig"

module Tia
  module CLI
    # Calls `tia run` at the start and after each save that affects a test, until it is interrupted.
    class Watch < Command
      command "watch", "Run the affected tests on each save", operands: "-- COMMAND [ARG...]"

      EXECUTABLE = File.expand_path("../../../exe/tia", __dir__)
      private_constant :EXECUTABLE

      def self.rake_arguments(arguments) = Run.rake_arguments(arguments)

      def call(command)
        raise UsageError, "no test command given, as in `tia watch -- rspec`" if command.empty?

        with_project(progress: false) do |project|
          project.ask(:watch_start)
          on_signals { watch(project, command) }
        end
      end

      private

      def extract_options(parser, arguments, options) = parser.order(arguments, into: options)

      def watch(project, command)
        until @stopping
          status = run(command)
          return status if [NOT_EXECUTABLE, NOT_FOUND].include?(status) && !@started

          @started = true
          await_save(project, status) unless @stopping
        end
        SUCCESS
      end

      def run(command)
        @child = spawn(RbConfig.ruby, EXECUTABLE, "run", "--", *command)
        Process.wait2(@child).last.exitstatus
      ensure
        @child = nil
      end

      def verdict(status) = status&.zero? ? paint("passed", :green, err) : paint("failed", :red, err)

      def await_save(project, status)
        change = poll(project, after_run: true)
        say("#{verdict(status)}; watching for changes (Ctrl-C to stop)")
        change = poll(project) until (change && announce(**change)) || @stopping
      end

      # Returns whether there is something to run.
      def announce(saved:, affected:)
        others = " and #{count(saved.size - 1, "other file")}" if saved.size > 1
        say("#{printable(saved.first)}#{others} changed#{"; no test is affected" unless affected}")
        affected
      end

      # Settings that are half written must not end the watch.
      def poll(project, after_run: false)
        project.ask(:watch_wait, after_run:).tap { @complaint = nil }
      rescue Error => e
        say(@complaint = e.message) unless @complaint == e.message
        sleep 0.25
        nil
      end

      def on_signals
        handlers = %w[INT TERM HUP].to_h { |signal| [signal, trap(signal) { stop(signal) }] }
        yield
      ensure
        handlers&.each { |signal, handler| trap(signal, handler) }
      end

      # A terminal sends Ctrl-C to the tests as well, and a second one would cut their clean-up short.
      def stop(signal)
        @stopping = true
        Process.kill(signal, @child) if @child && !(signal == "INT" && $stdin.tty?)
      rescue Errno::ESRCH
        # The tests have just ended.
      end
    end
  end
end
