# frozen_string_literal: true

module Tia
  module MinitestAdapter
    # Prepended to the singleton class of Minitest. Registering as a plugin would stop early versions of Minitest 5 from
    # finding the other plugins.
    module RunnerHooks
      def init_plugins(options)
        MinitestAdapter.start(options) if Adapter.active?
        super
      end

      # A filter did match something if tia skipped it.
      def empty_run!(options) = (Adapter.active? && Recorder.partial?) || super
    end

    # Prepended to the singleton class of Minitest::Test.
    module SelectionHooks
      def runnable_methods
        MinitestAdapter.selecting? ? MinitestAdapter.reject_skipped(self, super) : super
      end
    end

    # Prepended to the singleton class of Minitest::Result. A retry inside `run` makes a result of each attempt; one
    # outside it makes a new instance, which is recorded like any other.
    module ResultHooks
      def from(instance) = super.tap { |result| MinitestAdapter.note_result(instance, result) }
    end

    # Extends Minitest::Test.
    module ClassHooks
      PREPEND = Module.instance_method(:prepend)
      private_constant :PREPEND

      # Wrapping `run` this late, and on the test's own class, covers the overrides of `run` in a suite. It also lets
      # plugins such as minitest-around alias the method first, which would recurse forever after a prepend.
      def new(...)
        PREPEND.bind_call(self, TestHooks) if Adapter.active? && !frozen?
        super
      end

      def inherited(klass)
        MinitestAdapter.catalog.add_class(klass) if Adapter.active?
        super
      end

      private

      def method_added(name)
        MinitestAdapter.catalog.add_method(self, name.name) if name.start_with?("test_") && Adapter.active?
        super
      end
    end

    # Prepended to each test class.
    module TestHooks
      def run(*)
        Adapter.active? ? MinitestAdapter.run_test(self, name) { super } : super
      end
      ruby2_keywords :run
    end
  end
end
