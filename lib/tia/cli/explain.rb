# frozen_string_literal: true

module Tia
  module CLI
    # Prints the reasons behind the selection.
    class Explain < Command
      command "explain", "Say why a test runs or is skipped, or which tests depend on a file", operands: "TEST_OR_FILE"

      def call(operands)
        raise UsageError, "name one test or file, as in `tia explain spec/cart_spec.rb`" unless operands.size == 1

        out.puts(with_project { |project| project.explain(operands.first) })
        SUCCESS
      end
    end
  end
end
