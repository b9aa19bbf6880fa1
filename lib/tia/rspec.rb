# frozen_string_literal: true

require_relative "../tia"
require_relative "rspec/adapter"

Tia::Recorder.attach
require "rspec/core"
Tia::RSpecAdapter.install if Tia::Recorder.recording?
