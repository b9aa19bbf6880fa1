# frozen_string_literal: true

require "digest"

module Tia
  module Report
    # Puts the data, the style and the scripts into one page. Names reach the page only as JSON, and its scripts insert
    # them only as text; the page's policy forbids any other script, and any request.
    module HTML
      SCRIPTS = %w[elements.js treemap.js search.js page.js].freeze
      private_constant :SCRIPTS

      class << self
        # `map` is JSON text.
        def render(map)
          script = SCRIPTS.map { |name| asset(name) }.join("\n")
          parts = { "style" => asset("page.css"), "script" => script, "digest" => Digest::SHA256.base64digest(script),
                    "map" => inert(map), "time" => (Time.now.to_i * 1000).to_s }
          asset("page.html").gsub(/\{\{(\w+)\}\}/) { parts.fetch(Regexp.last_match(1)) }
        end

        private

        def asset(name) = File.read(File.join(__dir__, name), encoding: "UTF-8")

        def inert(json) = json.scrub.gsub("<") { "\\u003c" }
      end
    end
  end
end
