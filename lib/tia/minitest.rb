# frozen_string_literal: true

require_relative "../tia"
require_relative "minitest/adapter"

Tia::Recorder.attach
require "minitest"
Tia::MinitestAdapter.install if Tia::Recorder.recording?
