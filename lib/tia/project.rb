# frozen_string_literal: true

require_relative "environment"
require_relative "native"

module Tia
  # The project around the current folder, for commands that do not boot it. Each method may raise Tia::Error.
  class Project
    attr_reader :root

    def initialize
      @runtime = Environment.describe
      @root = ask(:root)
    end

    def select(since: nil, tests: false) = ask(:select, since:, tests:)

    def explain(target) = ask(:explain, target:)

    # Sends any request that the core's `commands` module knows.
    def ask(command, **) = Native.answer(@runtime, { command:, ** })
  end
end
