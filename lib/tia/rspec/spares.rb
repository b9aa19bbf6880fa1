# frozen_string_literal: true

module Tia
  module RSpecAdapter
    # Runs a worker's spare files last, and only those that no other worker has claimed by then. That alters the order
    # of the groups, so it is done only where the suite leaves the order to chance.
    class Spares
      def initialize(catalog)
        @catalog = catalog
        @deferred = {}.compare_by_identity
      end

      # Notes the seed that RSpec drew, before anyone can choose another.
      def note_seed(configuration)
        @drawn = configuration.seed unless defined?(@drawn)
      end

      def order(groups)
        return groups unless left_to_chance?(::RSpec.configuration)

        groups.sort_by.with_index do |group, index|
          file = @catalog.file_of(group)
          turn = file && Recorder.defer(file)
          @deferred[group] = file if turn
          [turn || -1, index]
        end
      end

      def taken?(group) = @deferred.key?(group) && !::RSpec.world.wants_to_quit && Recorder.taken?(@deferred[group])

      private

      def left_to_chance?(configuration)
        configuration.seed == @drawn &&
          configuration.ordering_registry.fetch(:global).instance_of?(::RSpec::Core::Ordering::Random)
      end
    end
  end
end
