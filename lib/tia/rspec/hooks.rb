# frozen_string_literal: true

module Tia
  module RSpecAdapter
    # Prepended to RSpec::Core::Configuration.
    module ConfigurationHooks
      def initialize(...)
        super
        RSpecAdapter.spares.note_seed(self)
      end

      def load_spec_files(...)
        super.tap { RSpecAdapter.catalog.list(world) if RSpecAdapter.recording? }
      end

      # A run is not empty when its examples were skipped.
      def fail_if_no_examples = super && !(Adapter.active? && Recorder.partial?)

      private

      def load_file_handling_errors(method, file)
        return super unless method == :load && Adapter.active?

        features = RSpecAdapter.prune(file, self)
        return RSpecAdapter.catalog.load(file) { super(method, file) } unless features

        features.each { |feature| super(:require, feature) }
      end
    end

    # Prepended to RSpec::Core::World.
    module WorldHooks
      def record(group)
        RSpecAdapter.catalog.add(group) if Adapter.active?
        super
      end

      def announce_filters(...)
        return super unless Adapter.active?

        # tia may have been required by a spec file, too late to wrap load_spec_files.
        RSpecAdapter.catalog.list(self) if RSpecAdapter.recording?
        RSpecAdapter.announcing { super(...) }
      end

      def ordered_example_groups = RSpecAdapter.selecting? ? RSpecAdapter.spares.order(super) : super

      # Spec files that were not loaded still have examples.
      def report_filter_message(message)
        empty = message.start_with?("No examples found", everything_filtered_message)
        super unless empty && Adapter.active? && Recorder.partial?
      end
    end

    # Prepended to RSpec::Core::Reporter, which hears of every error in loading, a suite hook or after(:context).
    module ReporterHooks
      def notify_non_example_exception(...)
        RSpecAdapter.record_error(self)
        super
      end
    end

    # Prepended to the singleton class of RSpec::Core::ExampleGroup.
    module GroupHooks
      # RSpec asks several times, and runs the context hooks only if an example is left. The answers must agree.
      def filtered_examples
        examples = super
        return examples unless RSpecAdapter.selecting?

        @tia_selection ||= {}.compare_by_identity
        @tia_selection[examples] ||= RSpecAdapter.reject_skipped(self, examples)
      end

      def run(...) = RSpecAdapter.spares.taken?(self) || super

      def run_before_context_hooks(instance)
        RSpecAdapter.recording? ? RSpecAdapter.run_context_hooks(self) { super(instance) } : super
      end

      def run_after_context_hooks(instance)
        RSpecAdapter.recording? ? RSpecAdapter.run_context_hooks(self) { super(instance) } : super
      end
    end

    # Prepended to RSpec::Core::Example. Retries happen in around hooks, so one `run` covers all of them.
    module ExampleHooks
      def run(instance, reporter)
        RSpecAdapter.recording? ? RSpecAdapter.run_example(self) { super(instance, reporter) } : super
      end

      # Every failure passes through here before a retry can clear it.
      def display_exception=(exception)
        super
        RSpecAdapter.note_exception(self)
      end

      def fail_with_exception(...)
        RSpecAdapter.record_unrun(self, :failed) if RSpecAdapter.recording?
        super
      end

      def skip_with_exception(...)
        RSpecAdapter.record_unrun(self, :skipped) if RSpecAdapter.recording?
        super
      end
    end
  end
end
