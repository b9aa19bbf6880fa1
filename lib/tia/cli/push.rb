# frozen_string_literal: true

require_relative "transfer"

module Tia
  module CLI
    # Adds the project's map to the one under a git ref.
    class Push < Command
      include Transfer

      command "push", "Add this project's map to the one shared on a git remote", operands: "[REMOTE]"
      option(*Transfer::REF)

      def call(operands, ref: nil) = transfer(:push, operands, ref, without_map: "there is no map to push")
    end
  end
end
