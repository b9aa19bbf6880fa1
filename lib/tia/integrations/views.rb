# frozen_string_literal: true

module Tia
  module Integrations
    # A compiled template is traced like any evaluated code. What remains is the search for one, which Rails caches:
    # a new file could win it.
    module Views
      @folders = {}

      class << self
        def search(root, prefix, name)
          folder = @folders.fetch(root) { @folders[root] = claim(root) }
          Native.depend([:listing, "#{folder}/#{escape([prefix, name].reject(&:empty?).join("/"))}*"]) if folder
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
          Recorder.guard { Views.search(path, prefix.to_s, partial ? "_#{name}" : name.to_s) }
          super
        end
      end

      Integrations.await("ActionView::FileSystemResolver") { |resolver| resolver.prepend(ResolverHooks) }
    end
  end
end
