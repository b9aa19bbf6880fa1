# frozen_string_literal: true

# Required by a child process before tia. It stands for a machine that the specs do not have: SPEC_MACHINE holds the
# parts of its environment, as `name=value,name=value`.
require_relative "../../lib/tia/environment"

Tia::Environment.singleton_class.prepend(
  Module.new do
    parts = ENV.fetch("SPEC_MACHINE").split(",").to_h { |part| part.split("=", 2) }
    define_method(:describe) { super().merge(environment: parts) }
  end
)
