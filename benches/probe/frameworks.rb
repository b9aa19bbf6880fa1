# frozen_string_literal: true

module Bench
  # Reports RSpec's and Minitest's tests to the probe, under the ids that `tia select` prints.
  module Frameworks
    NAME = Module.instance_method(:name)

    # Prepended to RSpec::Core::Reporter.
    module RSpecReporter
      def notify_non_example_exception(error, context)
        Probe.broken(error, context[/while loading (.*)\.$/, 1]) unless Probe.inside?
        super
      end
    end

    # Prepended to RSpec::Core::Runner.
    module RSpecRunner
      def run_specs(*)
        Probe.start
        RSpec::Core::Example.prepend(RSpecExample)
        RSpec::Core::ExampleGroup.singleton_class.prepend(RSpecGroup) if Probe.peer
        super
      end
    end

    # Prepended to the singleton class of RSpec::Core::ExampleGroup.
    module RSpecGroup
      def run_before_context_hooks(*) = Probe.inside? ? super : Probe.peer.context(self) { super }
    end

    # Prepended to RSpec::Core::Example.
    module RSpecExample
      def run(*) = bench_observe { super }

      # How an example fails when a context hook has raised.
      def fail_with_exception(*) = bench_observe { super }

      private

      def bench_observe
        return yield if Probe.inside?

        groups = example_group.parent_groups
        result = true
        Probe.test(groups.last.metadata[:absolute_file_path], metadata[:scoped_id], groups) do
          result = yield
          execution_result.status
        end
        result
      end
    end

    # Extends Minitest::Test.
    module MinitestClass
      attr_accessor :bench_file

      def inherited(klass)
        klass.bench_file = caller_locations.filter_map(&:absolute_path).grep(Probe::TEST_FILE).first
        super
      end
    end

    # Prepended to Minitest::Test.
    module MinitestTest
      def run
        return super if Probe.inside?

        Probe.start
        result = nil
        Probe.test(bench_file, "#{self.class.name}##{name}") do
          result = super
          next :pending if result.skipped?

          result.passed? ? :passed : :failed
        end
        result || Minitest::Result.from(tap { self.time = 0 })
      end

      private

      # A test belongs to the file that defines its class, unless another test file reopened the class to add it.
      def bench_file
        definition = self.class.instance_method(name)
        path, = definition.source_location
        own = definition.owner == self.class && Probe::TEST_FILE.match?(path)
        File.expand_path(own ? path : self.class.bench_file || path)
      end
    end

    def self.await
      watch = TracePoint.new(:end) do |event|
        case NAME.bind_call(event.self)
        when "RSpec::Core::Reporter" then event.self.prepend(RSpecReporter)
        when "RSpec::Core::Runner" then event.self.prepend(RSpecRunner)
        when "Minitest::Test" then event.self.prepend(MinitestTest).extend(MinitestClass)
        end
      end
      watch.enable
    end
  end
end
