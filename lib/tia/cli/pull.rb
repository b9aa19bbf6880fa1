# frozen_string_literal: true

require_relative "transfer"

module Tia
  module CLI
    # Adds the map under a git ref to the project's.
    class Pull < Command
      include Transfer

      command "pull", "Add the map shared on a git remote to this project's", operands: "[REMOTE]"
      option(*Transfer::REF)

      def call(operands, ref: nil) = transfer(:pull, operands, ref, without_map: "the remote has no map yet")
    end
  end
end
