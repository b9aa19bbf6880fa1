# frozen_string_literal: true

require_relative "adapter"

module Tia
  # Libraries that load something once and hand it to many tests. Each integration is installed when its library's
  # module has been defined, so none of them loads a gem.
  module Integrations
    @awaited = Hash.new { |all, name| all[name] = [] }
    @moments = Hash.new { |all, moment| all[moment] = [] }

    class << self
      def start
        Dir.glob("integrations/*.rb", base: __dir__).each { |file| require_relative file }
        @watch = TracePoint.new(:end) { |event| defined_now(event.self) }
        @watch.enable
        # Those that were defined before tia was.
        @awaited.keys.filter_map { |name| Recorder::Foreign.loaded_module(name) }.each { |found| defined_now(found) }
      end

      def stop = @watch&.disable

      # Calls the block with the module once a body of it has ended and it has the method, which may be private.
      def await(name, method = nil, &block)
        @awaited[name] << [method, block]
      end

      # The moments are :first_test and :finish.
      def at(moment, &block) = @moments[moment] << block

      def reach(moment) = @moments.delete(moment)&.each(&:call)

      # A module to prepend, which hands each call of these methods to the block, as a proc.
      def around(*methods, &wrapper)
        Module.new do
          methods.each do |name|
            define_method(name) { |*args, &block| wrapper.call(proc { super(*args, &block) }) }
            ruby2_keywords name
          end
        end
      end

      private

      def has?(owner, method) = owner.method_defined?(method) || owner.private_method_defined?(method)

      def own?(mod) = Native.is_project_file(Object.const_source_location(Adapter.name_of(mod))&.first)

      def defined_now(mod)
        waiting = @awaited.fetch(Adapter.name_of(mod), nil)
        # In a library's own suite, its code is traced like any other.
        return if waiting.nil? || waiting.empty? || own?(mod)

        waiting.reject! do |method, block|
          ready = !method || has?(mod, method) || has?(mod.singleton_class, method)
          Recorder.guard { block.call(mod) } if ready
          ready
        end
      end
    end
  end
end
