# frozen_string_literal: true

# `tia run` loads this file through RUBYOPT, before Bundler and before any project code. So nothing here may load a
# test framework or activate a gem: the project's Gemfile has yet to choose the versions.
require_relative "../tia"

# Spring would hand the tests to a server that started without tia.
ENV["DISABLE_SPRING"] ||= "1" if ENV.key?("TIA_RUN")

Tia::Recorder.attach

if Tia::Recorder.recording?
  require_relative "adapter"
  require_relative "minitest/adapter"
  require_relative "rspec/adapter"

  Tia::Adapter.await("Minitest::Test" => Tia::MinitestAdapter, "RSpec::Core::ExampleGroup" => Tia::RSpecAdapter)
end
