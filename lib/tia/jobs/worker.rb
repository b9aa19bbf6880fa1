# frozen_string_literal: true

module Tia
  class Jobs
    # One copy of the test command. It has a process group of its own, so that a signal reaches all that it started,
    # and its output goes to files, so that it never waits for a reader.
    class Worker
      attr_reader :pid, :expected

      def initialize(command, variables, files:, expected:)
        @events = variables.fetch("TIA_EVENTS")
        @outputs = { out: "#{files}.out", err: "#{files}.err" }
        @expected = expected
        @read = @done = @failed = 0
        began = Jobs.now
        program, *arguments = command
        @pid = Process.spawn(variables, [program, program], *arguments, in: File::NULL, pgroup: true, **@outputs)
        @waiter = Thread.new { [Process.wait2(@pid).last, Jobs.now - began] }
      end

      def running? = @waiter.alive?

      def ends_within?(seconds) = !@waiter.join(seconds).nil?

      def seconds = @waiter.value.last

      def signal(name)
        Process.kill(name, -pid)
      rescue Errno::ESRCH, Errno::EPERM
        # Nothing is left of the group.
      end

      def kill
        signal("KILL")
        @waiter.join
      end

      def replay(out, err)
        @outputs.values.zip([out, err]) do |file, stream|
          File.open(file, "rb") do |output|
            IO.copy_stream(output, stream)
            stream.puts if output.size.positive? && output.pread(1, output.size - 1) != "\n"
          end
          stream.flush
        end
      end

      # The numbers of tests that have ended and that have failed.
      def progress
        lines = File.binread(@events, nil, @read)[/\A.*\n/m] || ""
        @read += lines.bytesize
        [@done += lines.count("\n"), @failed += lines.scan('"outcome":"failed"').size]
      end

      def outcome
        status = @waiter.value.first
        signal = status.termsig && (Signal.signame(status.termsig) || status.termsig.to_s)
        { events: @events, seconds:, status: status.exitstatus, signal: }
      end
    end
  end
end
