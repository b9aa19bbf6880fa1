# frozen_string_literal: true

module Tia
  module Integrations
    # A compiled template is traced like any evaluated code. What remains is the search for one, which Rails caches:
    # a new file could win it.
    module Views
      @folders = {}

      class << self
        def search(root, prefix, name, partial)
          folder = @folders.fetch(root) { @folders[root] = claim(root) }
          stem = [prefix.to_s, "#{"_" if partial}#{name}"].reject(&:empty?).join("/")
          Native.depend([:listing, "#{folder}/#{escape(stem)}*"]) if folder
        end

        private

        # A template that no test renders can affect none.
        def claim(root)
          folder = Native.project_name(root)&.then { |name| escape(name) }
          Recorder.link([:boot, ""], [:claim, folder]) if folder
          folder
        end

        def escape(path) = path.scrub.gsub(/[*?\[\]{}\\]/) { |mark| "\\#{mark}" }
      end

      # Prepended to ActionView::FileSystemResolver.
      module ResolverHooks
        def find_all(name, prefix = nil, partial = false, *) # rubocop:disable Style/OptionalBooleanParameter
          Recorder.guard { Views.search(path, prefix, name, partial) }
          super
        end
      end

      # Prepended too where the resolver has `find`, which does not go through `find_all`.
      module FindHooks
        def find(name, prefix = nil, partial = false, *) # rubocop:disable Style/OptionalBooleanParameter
          Recorder.guard { Views.search(path, prefix, name, partial) }
          super
        end
      end

      Integrations.await("ActionView::FileSystemResolver") do |resolver|
        resolver.prepend(ResolverHooks)
        resolver.prepend(FindHooks) if resolver.method_defined?(:find)
      end
    end
  end
end
