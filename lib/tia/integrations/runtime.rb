# frozen_string_literal: true

module Tia
  module Integrations
    # The parts of Ruby's own tool chain that tracing or probes would otherwise upset or miss.
    module Runtime
      # Tracing code that has already run makes YJIT throw away all machine code. So when boot switches it on, as Rails
      # does, that is put off until the first test, when most files are loaded.
      module YJITHooks
        def enable(**options)
          return super if Recorder.tests_begun.positive? || !Recorder.recording? || enabled?

          Integrations.at(:first_test) { super(**options) }
          true
        end
      end

      RubyVM::YJIT.singleton_class.prepend(YJITHooks) if defined?(RubyVM::YJIT.enable)

      # Bootsnap's cache reads YAML and JSON files in C, if at all.
      %w[YAML JSON].each do |format|
        Integrations.await("Bootsnap::CompileCache::#{format}") do
          next if @bootsnap

          @bootsnap = Probes.on(::Bootsnap::CompileCache::Native.singleton_class, fetch: %i[fetch])
        end
      end

      # These parse a file without opening it through Ruby.
      Integrations.await("Prism", :parse_file) do |prism|
        Probes.on(prism.singleton_class, read: %i[parse_file lex_file parse_lex_file])
      end
    end
  end
end
