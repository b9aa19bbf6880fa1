# frozen_string_literal: true

module Bench
  # Drives the collector of a datadog-ci checkout as that gem does: line and allocation hooks around each test and each
  # context hook, then one hop along its static constant edges. Nothing is encoded or sent, which flatters its cost.
  class Peer
    def initialize(checkout, root)
      $LOAD_PATH << File.join(checkout, "lib")
      require "datadog_ci_native.#{RUBY_VERSION}_#{RUBY_PLATFORM}"
      require "datadog/ci/source_code/static_dependencies"

      @static = Datadog::CI::SourceCode::StaticDependencies
      @static.populate!(root, nil)
      @collector = Datadog::CI::TestImpactAnalysis::Coverage::DDCov.new(
        root:, ignored_path: nil, threading_mode: :multi, use_allocation_tracing: true
      )
      @contexts = {}.compare_by_identity
    end

    def context(group)
      @collector.start
      yield
    ensure
      @contexts[group] = @collector.stop
    end

    # Returns the block's value and the files that the test depends on.
    def test(file, groups)
      @collector.start
      outcome = yield
      files = @collector.stop
      groups.each { |group| files.merge!(@contexts[group]) if @contexts[group] }
      files[file] = true
      edges = {}
      files.each_key { |path| edges.merge!(@static.fetch_static_dependencies(path)) }
      [outcome, files.merge!(edges).keys]
    end
  end
end
