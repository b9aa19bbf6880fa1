# frozen_string_literal: true

module Tia
  module Flaky
    # Tells the witness where a test reads a clock or sleeps. It sees every call, so it is slow, and only for trials.
    module Clocks
      # For each method: its owners, and how many frames of a library may lie between it and the project, as with
      # `Time.current`. Libraries time themselves with clock_gettime, which says nothing about the test.
      CALLS = {
        now: [%w[Time DateTime], 5],
        today: [%w[Date], 5],
        clock_gettime: [%w[Process], 0],
        timeout: [%w[Timeout], 0],
        sleep: [nil, 5]
      }.freeze
      RUNNERS = %r{/lib/(?:rspec/(?:core|retry)|minitest|logger|tempfile|tmpdir)\b}
      private_constant :CALLS, :RUNNERS

      class << self
        def watch(&)
          seen = {}
          trace = TracePoint.new(:call, :c_call) do |event|
            details = CALLS.key?(event.method_id) && describe(event, caller_locations(1, 20))
            Witness.note(:clock, *(seen[details] = details)) if details && !seen.key?(details)
          end
          trace.enable(target_thread: nil, &)
        end

        private

        def describe(event, frames)
          owners, depth = CALLS.fetch(event.method_id)
          owner = Adapter.name_of(event.self) if owners && event.defined_class.singleton_class? && module?(event.self)
          return unless owners ? owners.include?(owner) : [Kernel, Kernel.singleton_class].include?(event.defined_class)

          site = site_in(frames, depth)
          [[owner, event.method_id].compact.join("."), site.absolute_path, site.lineno] if site
        end

        # The object may be a BasicObject or a double, so it is not asked.
        def module?(object) = Module === object # rubocop:disable Style/CaseEquality

        def site_in(frames, depth)
          frames = frames.select(&:absolute_path).reject { |frame| frame.path.match?(%r{\A<internal:|/timeout\.rb\z}) }
          near = frames.first(depth + 1).take_while { |frame| !RUNNERS.match?(frame.path) }
          near.find { |frame| Native.is_project_file(frame.absolute_path) }
        end
      end
    end
  end
end
