# frozen_string_literal: true

require_relative "../adapter"
require_relative "catalog"
require_relative "hooks"
require_relative "spares"

module Tia
  # Translates between RSpec and the recorder. It hooks examples and groups, so that any runner works.
  module RSpecAdapter
    OUTCOMES = { passed: :passed, pending: :skipped }.freeze

    @catalog = Catalog.new
    @spares = Spares.new(@catalog)
    @announcing = false

    class << self
      attr_reader :catalog, :spares

      # ExampleGroup is the last of the hooked classes that RSpec defines.
      def ready? = defined?(::RSpec::Core::ExampleGroup.filtered_examples) ? true : false

      def install
        version = ::RSpec::Core::Version::STRING
        return Native.fail("RSpec 3.8 or later is needed, and this is #{version}") if too_old?(version)

        ::RSpec::Core::Configuration.prepend(ConfigurationHooks)
        ::RSpec::Core::World.prepend(WorldHooks)
        ::RSpec::Core::Reporter.prepend(ReporterHooks)
        ::RSpec::Core::Example.prepend(ExampleHooks)
        ::RSpec::Core::ExampleGroup.singleton_class.prepend(GroupHooks)
      end

      def recording? = Adapter.active? && !::RSpec.configuration.dry_run?

      def selecting? = Adapter.active? && Adapter.selecting? && !@announcing

      # RSpec decides what an empty run means while it announces its filters, so it must see every example then.
      def announcing
        @announcing = true
        yield
      ensure
        @announcing = false
      end

      def reject_skipped(group, examples)
        file = catalog.file_of(group)
        return examples unless file

        examples.reject do |example|
          Adapter.skip?({ file:, id: example.metadata[:scoped_id] }, always: always?(example))
        end
      end

      # The requires to perform in place of loading a spec file, or nil if it must be loaded.
      def prune(file, configuration)
        return unless selecting? && unfiltered?(configuration)

        Recorder.prune(file)&.map do |kind, target|
          kind == :require_relative ? Adapter.expand_path(target, File.dirname(File.realpath(file))) : target
        end
      end

      def run_example(example, &block)
        attempt = Adapter::Attempt.new(example)
        test = identify(example)
        return Adapter.enter(attempt, &block) unless test

        result = nil
        Adapter.record(test, attempt, work: work_of(example.example_group), always: always?(example)) do
          result = Adapter.enter(attempt, &block)
          attempt.errored ? :failed : OUTCOMES.fetch(example.execution_result.status, :failed)
        end
        result
      end

      # A context hook gave the outcome, so the record must stop holding when the hook's inputs change.
      def record_unrun(example, outcome)
        test = identify(example)
        Adapter.record(test, work: work_of(example.example_group)) { outcome } if test
      end

      def note_exception(example)
        attempt = Adapter.current
        attempt.stumbled = true if attempt.is_a?(Adapter::Attempt) && attempt.test.equal?(example) && example.exception
      end

      def run_context_hooks(group, &block)
        name = group.id
        result = nil
        Recorder.within(name) { result = Adapter.enter(name, &block) }
        result
      end

      # An error outside any example fails the run, so the examples it belongs to must not count as passed.
      def record_error(reporter)
        case (current = Adapter.current)
        when Adapter::Attempt then current.errored ||= reports_to?(current.test, reporter)
        when String then Recorder.spoil(current)
        when nil then Recorder.spoil
        end
      end

      private

      def too_old?(version) = (version.split(".").map(&:to_i) <=> [3, 8]).negative?

      def reports_to?(test, reporter) = test.is_a?(::RSpec::Core::Example) && test.reporter.equal?(reporter)

      def always?(example) = example.metadata[:tia] == :always

      def identify(example)
        file = catalog.file_of(example.example_group)
        return unless file

        metadata = example.metadata
        title = metadata[:full_description].to_s
        title = "#{title.rstrip} (line #{metadata[:line_number]})" if metadata[:description].to_s.empty?
        { file:, id: metadata[:scoped_id], title: }
      end

      def work_of(group) = group.parent_groups.map(&:id)

      # What an inclusion filter means can depend on whether anything matches it, in any file. The usual setup for
      # :focus is safe, since the catalog keeps a file with a focused example from being pruned.
      def unfiltered?(configuration)
        rules = configuration.inclusion_filter.rules
        rules.empty? || (rules == { focus: true } && configuration.run_all_when_everything_filtered?)
      end
    end
  end
end
