# frozen_string_literal: true

require_relative "../adapter"
require_relative "catalog"
require_relative "hooks"

module Tia
  # Translates between Minitest 5 or 6 and the recorder. It hooks test classes, so that any executor works.
  module MinitestAdapter
    @catalog = Catalog.new
    @options = {}
    # Until the run starts, whoever asks for tests is looking one up, as `minitest file:LINE` does.
    @listing = true

    class << self
      attr_reader :catalog

      def ready? = defined?(::Minitest::Test) ? ::Minitest::Test.method_defined?(:capture_exceptions) : false

      def install
        ::Minitest.singleton_class.prepend(RunnerHooks)
        ::Minitest::Result.singleton_class.prepend(ResultHooks) if defined?(::Minitest::Result)
        ::Minitest::Test.extend(ClassHooks)
        ::Minitest::Test.singleton_class.prepend(SelectionHooks)
      end

      # Called when the test files are loaded and the options parsed, before any worker starts.
      def start(options)
        @options = options
        @listing = true
        catalog.list(::Minitest::Runnable.runnables)
      ensure
        @listing = false
        # Listing shuffles. Minitest has just seeded the generator, and a seed must give the same order as ever.
        srand(options[:seed]) if options[:seed]
      end

      def selecting? = Adapter.active? && Adapter.selecting? && !@listing

      def reject_skipped(klass, names)
        names.reject do |name|
          test = catalog.find(klass, name)
          test && wanted?(klass, name) && Adapter.skip?(identify(test), always: always?(klass, test))
        end
      end

      def run_test(instance, name, &block)
        klass = instance.class
        test = catalog.find(klass, name)
        attempt = Adapter::Attempt.new(instance)
        return Adapter.enter(attempt, &block) unless test

        result = nil
        Adapter.record(identify(test), attempt, always: always?(klass, test)) do
          result = Adapter.enter(attempt, &block)
          outcome_of(result.respond_to?(:passed?) ? result : instance)
        end
        result
      end

      def note_result(instance, result)
        attempt = Adapter.current
        return unless attempt.is_a?(Adapter::Attempt) && attempt.test.equal?(instance)

        attempt.stumbled = true if outcome_of(result) == :failed
      end

      private

      def identify(test) = { file: test.file, id: test.id, title: test.id }

      def outcome_of(result)
        return :skipped if result.skipped?

        result.passed? ? :passed : :failed
      end

      # A test that --name or --exclude leaves out was not skipped by tia, and a mistyped name must still fail the run.
      def wanted?(klass, name)
        included = @options[:include] || @options[:filter]
        excluded = @options[:exclude]
        (!included || filter_matches?(included, klass, name)) && !(excluded && filter_matches?(excluded, klass, name))
      end

      def filter_matches?(filter, klass, name)
        filter = Regexp.new(Regexp.last_match(1)) if filter.is_a?(String) && filter =~ %r{/(.*)/}
        [name, "#{klass}##{name}"].any?(filter)
      end

      # The tag is a plain class method, so that a suite that uses it also runs without tia.
      def always?(klass, test)
        return false unless klass.respond_to?(:tia_always)

        tag = nil
        # Called outside any test, the method would otherwise count as an input of the whole suite.
        Recorder.within("tia_always") { tag = klass.tia_always }
        tag == true || Array(tag || nil).any? { |entry| tag_matches?(entry, test.name) }
      end

      def tag_matches?(entry, name) = entry.is_a?(Regexp) ? entry.match?(name) : entry.to_s == name
    end
  end
end
