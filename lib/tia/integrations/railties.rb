# frozen_string_literal: true

module Tia
  module Integrations
    # The body of an application, an engine or a railtie configures the framework, so it is boot.
    module Railties
      BASES = %w[Rails::Railtie Rails::Engine Rails::Application].freeze
      # Rails overrides it to hide its own base classes.
      SUBCLASSES = Class.instance_method(:subclasses)

      def self.descendants(base) = SUBCLASSES.bind_call(base).flat_map { |heir| [heir, *descendants(heir)] }

      def self.link(base)
        BASES.each { |name| Recorder.link([:boot, ""], [:heirs, name]) }
        descendants(base).filter_map(&:name).each { |name| Recorder.link([:boot, ""], [:instance, name]) }
      end

      Integrations.await("Rails::Railtie") do |base|
        %i[first_test finish].each { |moment| Integrations.at(moment) { link(base) } }
      end
    end
  end
end
