# frozen_string_literal: true

module Tia
  module CLI
    # Adds other folders' maps to the project's.
    class Merge < Command
      command "merge", "Add the maps in other folders to this project's", operands: "DIR..."

      def call(folders)
        raise UsageError, "name the folders to merge, as in `tia merge shards/*`" if folders.empty?

        merged = with_project { |project| project.ask(:merge, folders:) }
        merged[:warnings].each { |warning| say(printable(warning)) }
        say("merged #{count(merged[:maps], "map")}, adding #{count(merged[:layers], "recording")}")
        SUCCESS
      end
    end
  end
end
