# frozen_string_literal: true

require_relative "support/sample_project"
require_relative "support/project_helpers"

RSpec.configure do |config|
  config.disable_monkey_patching!
  config.filter_run_when_matching :focus
  config.order = :random
  config.include ProjectHelpers
  config.after { @project&.remove }
end
