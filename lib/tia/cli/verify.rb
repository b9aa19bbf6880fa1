# frozen_string_literal: true

module Tia
  module CLI
    # Checks a plan against the map, once the shards' maps have been merged into it.
    class Verify < Command
      command "verify", "Fail unless every test of a plan has finished", operands: "FILE"

      def call(operands)
        raise UsageError, "name one plan, as in `tia verify plan.json`" unless operands.size == 1

        result = with_project { |project| project.ask(:verify, plan: operands.first) }
        return incomplete(**result) if result[:missing].any?

        say("the plan was carried out: #{result[:finished]} finished, #{result[:failed]} failed")
        SUCCESS
      end

      private

      def incomplete(missing:, finished:, others:, **)
        out.puts(missing)
        out.flush
        say("the plan was not carried out: #{finished} finished, #{missing.size} did not")
        say("results for other code or another environment were not counted") if others.positive?
        say("if shards ran elsewhere, bring their maps here first, with `tia merge` or `tia pull`")
        FAILURE
      end
    end
  end
end
