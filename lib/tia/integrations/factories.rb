# frozen_string_literal: true

module Tia
  module Integrations
    # Factories are defined at boot. Each definition belongs to the tests that run it or one of its children.
    module Factories
      def self.work(name) = "the factory #{name.respond_to?(:to_sym) ? name : name.to_s.underscore}"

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

      # Prepended to FactoryBot's methods. `generate(:user, :email)` takes a sequence from inside a factory.
      module SequenceHooks
        %i[generate generate_list].each do |name|
          define_method(name) do |*parts, &block|
            Recorder.depend(:work, Factories.work(parts.flatten.first))
            super(*parts, &block)
          end
          ruby2_keywords name
        end
      end

      Integrations.await("FactoryBot::Syntax::Methods", :generate_list) { |methods| methods.prepend(SequenceHooks) }
      Integrations.await("FactoryBot::Syntax::Default::DSL", :factory) { |language| language.prepend(DefinitionHooks) }
      Integrations.await("FactoryBot::Factory", :compile) { |factory| factory.prepend(FactoryHooks) }
    end
  end
end
