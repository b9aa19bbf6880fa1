# frozen_string_literal: true

module Tia
  module Integrations
    # Factories are defined at boot. Each definition belongs to the tests that run it or one of its children.
    module Factories
      def self.work(name) = "the factory #{name}"

      # Prepended to FactoryBot's `define` language.
      module DefinitionHooks
        def factory(name, options = {})
          own = [:work, Factories.work(name)]
          Recorder.link(own, [:work, Factories.work(options[:parent])]) if options[:parent]
          Array(options[:aliases]).each { |other| Recorder.link([:work, Factories.work(other)], own) }
          Recorder.within(own.last) { super }
        end
      end

      # Prepended to FactoryBot::Factory. Every strategy compiles the factory, however often that was done before.
      module FactoryHooks
        def compile
          Recorder.depend(:work, Factories.work(name))
          super
        end
      end

      Integrations.await("FactoryBot::Syntax::Default::DSL", :factory) { |language| language.prepend(DefinitionHooks) }
      Integrations.await("FactoryBot::Factory", :compile) { |factory| factory.prepend(FactoryHooks) }
    end
  end
end
