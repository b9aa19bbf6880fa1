# frozen_string_literal: true

module Tia
  module CLI
    # What `tia push` and `tia pull` have in common.
    module Transfer
      REF = ["--ref REF", "The ref that holds the shared map (default: refs/tia/map)"].freeze

      private

      def transfer(direction, operands, reference, without_map:)
        raise UsageError, "unexpected argument #{operands[1].inspect}; name one remote" if operands.size > 1

        # git may ask for a password.
        answer = with_project(progress: false) { |project| project.ask(direction, remote: operands.first, reference:) }
        answer[:warnings].each { |warning| say(warning) }
        layers = answer[:layers]
        say(layers ? "#{direction}ed #{count(layers, "new recording")}" : without_map)
        SUCCESS
      end
    end
  end
end
