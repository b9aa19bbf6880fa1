# frozen_string_literal: true

module Tia
  module Recorder
    # Hears of calls that fail before a method starts. A test may expect that, and no other event shows it.
    module Refusals
      # Immune to an error's own overrides.
      NAME = NameError.instance_method(:name)
      PLACES = Exception.instance_method(:backtrace_locations)
      private_constant :NAME, :PLACES

      class << self
        def start
          @hook = TracePoint.new(:raise) { |event| Recorder.guard { hear(event.raised_exception) } }
          @hook.enable
        end

        def stop = @hook&.disable

        private

        def hear(error)
          case error
          when NameError then Native.refused(NAME.bind_call(error), false)
          when ArgumentError then Native.refused(PLACES.bind_call(error)&.first&.base_label, true)
          end
        end
      end
    end
  end
end
