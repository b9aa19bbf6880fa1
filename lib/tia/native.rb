# frozen_string_literal: true

module Tia
  # A problem that the user can act on, worded for them.
  class Error < StandardError; end
end

# A checkout holds one build for each Ruby; an installed gem holds the one that it compiled.
begin
  require_relative "#{RUBY_VERSION[/\d+\.\d+/]}/tia"
rescue LoadError
  begin
    require_relative "tia"
  rescue LoadError
    require "tia/tia"
  end
end
