# frozen_string_literal: true

module Tia
  # Adds the Rake tasks to a Rails application, and records its tests.
  class Railtie < ::Rails::Railtie
    # Rails may load the tasks again, into a fresh Rake application.
    rake_tasks do
      require_relative "rake_task"
      RakeTask.define
    end
  end
end

if Rails.env.test?
  # Spring's server outlives many edits, so each of its forks must look at the tree for itself.
  defined?(Spring::Application) ? Spring.after_fork { require_relative "autorun" } : require_relative("autorun")
end
