# frozen_string_literal: true

module Tia
  module Recorder
    # Finds the constants that Ruby or a gem defined, so that the core can tell reopening a module from defining one.
    module Foreign
      # Taken before the probes go in, and immune to a module's own overrides.
      CONSTANTS, LOCATION, AUTOLOAD, DEFINED, GET =
        %i[constants const_source_location autoload? const_defined? const_get]
        .map { |name| Module.instance_method(name) }
      private_constant :CONSTANTS, :LOCATION, :AUTOLOAD, :DEFINED, :GET

      class << self
        # Each namespace that was looked into is listed too, as "Name::".
        def names
          Native.namespaces.each_with_object(within(Object, "")) do |name, all|
            namespace = loaded_module(name)
            all.push("#{name}::").concat(within(namespace, "#{name}::")) if namespace
          end
        end

        # Never triggers an autoload.
        def loaded_module(name)
          name.split("::").reduce(Object) do |outer, segment|
            break if AUTOLOAD.bind_call(outer, segment, false) || !DEFINED.bind_call(outer, segment, false)

            inner = GET.bind_call(outer, segment, false)
            Module === inner ? inner : break # rubocop:disable Style/CaseEquality
          end
        rescue NameError
          nil
        end

        private

        def within(namespace, prefix)
          CONSTANTS.bind_call(namespace, false).filter_map { |name| "#{prefix}#{name}" if foreign?(namespace, name) }
        end

        def foreign?(namespace, name)
          path, = LOCATION.bind_call(namespace, name, false)
          return true unless path
          return !Native.is_project_file(path) unless path.include?("/zeitwerk/")

          # Zeitwerk itself defines autoloads, and the modules that only a folder names.
          target = AUTOLOAD.bind_call(namespace, name, false)
          target&.end_with?(".rb") && !Native.is_project_file(target)
        end
      end
    end
  end
end
