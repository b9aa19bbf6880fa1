# frozen_string_literal: true

module Tia
  module CLI
    # Colour and progress, for a stream that a person is looking at. Anything else gets neither.
    class Terminal
      COLORS = { bold: 1, red: 31, green: 32, yellow: 33 }.freeze
      PATIENCE = 1
      private_constant :COLORS, :PATIENCE

      def initialize(stream)
        @stream = stream
      end

      def interactive? = @stream.tty? && ENV["TERM"] != "dumb"

      def paint(text, color)
        interactive? && ENV.fetch("NO_COLOR", "").empty? ? "\e[#{COLORS.fetch(color)}m#{text}\e[0m" : text
      end

      # Shows a timer once the block has taken a second, and leaves no trace of it. The timer is a process, since no
      # Ruby thread runs while the core is at work.
      def progress(label)
        return yield unless interactive?

        IO.pipe do |running, finish|
          timer = fork { count_seconds(label, running, finish) }
          yield
        ensure
          finish.close
          Process.detach(timer).join if timer
        end
      end

      private

      def count_seconds(label, running, finish)
        finish.close
        line = nil
        (1..).each do |seconds|
          break if running.wait_readable(PATIENCE)

          @stream.syswrite("\r#{line = "tia: #{label}... #{seconds} s"}")
        end
      ensure
        @stream.syswrite("\r#{" " * line.size}\r") if line
        exit!
      end
    end
  end
end
