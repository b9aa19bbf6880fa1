# frozen_string_literal: true

require "rbconfig"

module Tia
  # What the core needs to know about this Ruby. A record counts only in the environment that made it.
  module Environment
    class << self
      def describe
        {
          environment: {
            "Ruby version" => RUBY_VERSION,
            "platform" => RUBY_PLATFORM.sub(/(?<=darwin)\d+/, ""),
            "time zone" => time_zone,
            "locale" => Encoding.find("locale").name
          },
          gem_homes: defined?(::Gem) ? ::Gem.path : [],
          libraries:
        }
      end

      private

      # Offsets in January and July tell zones apart, however the zone was chosen.
      def time_zone = [1_704_067_200, 1_719_792_000].map { |seconds| Time.at(seconds).utc_offset }.join(" ")

      def libraries
        rubys = RbConfig::CONFIG.values_at("rubylibprefix", "archdir", "sitedir", "vendordir").compact
        [*rubys, __dir__, "#{__dir__}.rb"]
      end
    end
  end
end
