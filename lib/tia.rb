# frozen_string_literal: true

require_relative "tia/version"
require_relative "tia/recorder"

# Test impact analysis: records what each test depends on, and skips the tests that no change can affect.
module Tia
  # Read now, since suites change their variables. A worker of parallel_tests cannot tell what the others skipped.
  SHARDED = ENV.fetch("TIA", nil).then do |mode|
    (mode != "off" && ENV.values_at("TIA_SHARD", "TIA_SPLIT").join != "") ||
      (mode == "select" && ENV["PARALLEL_TEST_GROUPS"].to_i > 1)
  end
  private_constant :SHARDED

  class << self
    # Declares an input that tia cannot see being read: a path or a glob, absolute or relative to the project's root.
    # It counts for whatever is running: a test, a context hook, a file being loaded.
    def depends_on(path_or_glob)
      Recorder.depend(:files, path_or_glob.respond_to?(:to_path) ? path_or_glob.to_path : path_or_glob.to_str)
      nil
    end

    # Whether this process is a shard or has left out a test. Checks that need the whole suite, such as a minimum
    # coverage, ask this.
    def partial? = SHARDED || Recorder.partial?
  end
end
