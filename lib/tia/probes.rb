# frozen_string_literal: true

module Tia
  # The methods whose calls are inputs to a test. The extension gives each kind of probe its meaning.
  module Probes
    FILE_TESTS = %i[exist? file? directory? readable? executable? symlink?].freeze
    SIZE_TESTS = %i[size size? zero? empty?].freeze
    private_constant :FILE_TESTS, :SIZE_TESTS

    class << self
      def install
        files
        folders
        processes
        constants
        reflection
        on ENV.singleton_class, variable: %i[[] fetch key? has_key? include? member? assoc],
                                variables: %i[values_at slice fetch_values],
                                environment: %i[each each_key each_pair keys select filter reject to_a to_h]
        on TracePoint, trace: %i[enable]
        on TracePoint.singleton_class, trace: %i[trace]
        on Ractor.singleton_class, ractor: %i[new]
      end

      # C libraries fire no event when they load, so this looks for them between tests. It yields on finding PTY,
      # which a test that loaded it may have used unseen.
      def catch_up
        @zlib ||= defined?(::Zlib::GzipReader) && on(::Zlib::GzipReader.singleton_class, read: %i[open])
        return if @pty || !defined?(::PTY.spawn)

        @pty = on(::PTY.singleton_class, spawn: %i[spawn getpty])
        yield
      end

      # Probes the methods that `owner` itself defines, keeping their visibility.
      def on(owner, **kinds)
        kinds.each do |kind, names|
          names.each do |name|
            hidden = owner.private_method_defined?(name, false)
            next unless hidden || owner.method_defined?(name, false)

            original = owner.instance_method(name)
            owner.alias_method(name, name) # Silences "method redefined".
            Native.probe(owner, name, original, kind)
            owner.__send__(:private, name) if hidden
          end
        end
      end

      private

      def files
        on IO.singleton_class, read: %i[read binread readlines foreach], write: %i[write binwrite], open: %i[sysopen],
                               copy: %i[copy_stream]
        on File, open: %i[initialize]
        on File.singleton_class, check: [*FILE_TESTS, :ftype], status: %i[stat lstat], read: SIZE_TESTS,
                                 remove: %i[delete unlink], rename: %i[rename], link: %i[symlink], copy: %i[link]
        on FileTest.singleton_class, check: FILE_TESTS, read: SIZE_TESTS
        [Kernel, Kernel.singleton_class].each { |owner| on owner, open: %i[open] }
      end

      def folders
        on Dir, list: %i[initialize]
        on Dir.singleton_class, glob: %i[glob []], list: %i[open entries children each_child foreach empty?],
                                check: %i[exist?], write: %i[mkdir rmdir]
      end

      def processes
        [Kernel, Kernel.singleton_class, Process.singleton_class].each do |owner|
          on owner, spawn: %i[spawn system `], exec: %i[exec], exit: %i[exit!]
        end
        on IO.singleton_class, popen: %i[popen]
        on Process.singleton_class, fork: %i[_fork]
      end

      def constants
        on Module, constant_get: %i[const_get const_defined?], constant_set: %i[const_set], constants: %i[constants],
                   include: %i[append_features prepend_features], extend: %i[extend_object]
        on Class, heirs: %i[subclasses]
        on ObjectSpace.singleton_class, classes: %i[each_object]
      end

      def reflection
        on Module, has_method: %i[method_defined? public_method_defined? protected_method_defined?
                                  private_method_defined?],
                   instance_method: %i[instance_method public_instance_method],
                   instance_methods: %i[instance_methods public_instance_methods protected_instance_methods],
                   private_instance_methods: %i[private_instance_methods]
        on Kernel, methods: %i[methods public_methods protected_methods singleton_methods],
                   private_methods: %i[private_methods]
        [Method, UnboundMethod].each { |owner| on owner, parameters: %i[arity parameters curry to_proc inspect to_s] }
        on Refinement, copy_methods: %i[import_methods]
      end
    end
  end
end
