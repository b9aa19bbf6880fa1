# frozen_string_literal: true

module Tia
  module CLI
    # Checks the numbers that options take, so that a slip is a usage error before anything has started.
    module Numbers
      LIMIT = 10_000
      private_constant :LIMIT

      class << self
        def shard(text)
          index, count = text.b.match(%r{\A\s*(\d+)\s*/\s*(\d+)\s*\z})&.captures&.map(&:to_i)
          return "#{index}/#{count}" if index&.between?(1, count) && count <= LIMIT

          raise UsageError,
                "#{text.inspect} is not a shard: write I/N, with I from 1 to N and N at most #{LIMIT}, as in 1/4"
        end

        # Nil stands for `auto`.
        def jobs(text) = text.b.strip.casecmp?("auto") ? nil : positive(text, "--jobs", ", or auto")

        def positive(text, option, alternative = "")
          number = Integer(text, 10, exception: false)
          return number if number&.between?(1, LIMIT)

          raise UsageError, "#{option} takes a number from 1 to #{LIMIT}#{alternative}, not #{text.inspect}"
        end
      end
    end
  end
end
