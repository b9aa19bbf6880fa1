# frozen_string_literal: true

module Tia
  # Adds the Rake tasks to a Rails application.
  class Railtie < ::Rails::Railtie
    # Rails may load the tasks again, into a fresh Rake application.
    rake_tasks do
      require_relative "rake_task"
      RakeTask.define
    end
  end
end
