# frozen_string_literal: true

# Bundler.require looks for a file named after the gem.
require_relative "tia"
require_relative "tia/railtie" if defined?(Rails::Railtie)
