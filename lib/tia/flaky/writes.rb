# frozen_string_literal: true

module Tia
  module Flaky
    # Tells the witness which paths a test writes, creates or removes.
    module Writes
      # For each method, which of its arguments are such paths.
      METHODS = {
        IO => { write: 0..0, binwrite: 0..0, copy_stream: 1..1 },
        File => { delete: 0.., unlink: 0.., rename: 0..1, truncate: 0..0, symlink: 1..1, link: 1..1 },
        Dir => { mkdir: 0..0, rmdir: 0..0 }
      }.freeze
      # The recorder judges a read by the method that made it, and looks past frames with a name of this form.
      FRAME = "<internal:tia>"
      # From <fcntl.h>, on Linux and macOS. Requiring "fcntl" would activate a gem before Bundler can.
      GET_FLAGS = 3
      private_constant :METHODS, :FRAME, :GET_FLAGS

      class << self
        def install
          METHODS.each do |owner, methods|
            methods.each { |name, paths| wrap(owner.singleton_class, name, "paths(arguments[#{paths}])") }
          end
          wrap(File, :initialize, "opened(self)")
        end

        def paths(paths)
          paths&.each do |path|
            path = path.to_path if !path.is_a?(IO) && path.respond_to?(:to_path)
            Witness.note(:wrote, Adapter.expand_path(path)) if path.is_a?(String) && !path.start_with?("/dev/")
          end
        rescue StandardError
          # Evidence is not worth a change in what the test does.
        end

        def opened(file)
          paths([file.path]) if file.fcntl(GET_FLAGS).anybits?(File::WRONLY | File::RDWR)
        rescue StandardError
          # The file failed to open.
        end

        private

        # An alias, because a gem that later aliases the method would recurse forever after a prepend.
        def wrap(owner, name, note)
          owner.alias_method(:"tia_#{name}", name)
          owner.alias_method(name, name) # Silences "method redefined".
          owner.module_eval(<<~RUBY, FRAME, 1) # rubocop:disable Style/EvalWithLocation, Style/DocumentDynamicEvalDefinition
            ruby2_keywords def #{name}(*arguments, &block)
              tia_#{name}(*arguments, &block)
            ensure
              ::Tia::Flaky::Writes.#{note}
            end
          RUBY
        end
      end
    end
  end
end
