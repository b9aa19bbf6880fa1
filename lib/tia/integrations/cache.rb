# frozen_string_literal: true

module Tia
  module Integrations
    # An entry of Rails.cache, such as a fragment, can outlive the test that wrote it. A test that finds one inherits
    # what the writer had done by then.
    #
    # Some events carry the key as it was given. Turning that into text could run a query, so such a key stands for any.
    module Cache
      ANY = [:work, "what earlier tests left in the cache"].freeze
      UNKNOWN = [:tree, "finds a cache entry from an unknown source"].freeze

      @writers = {}

      class << self
        def start(_name, _id, _payload) = nil

        def finish(name, _id, payload)
          return if payload[:store] == "ActiveSupport::Cache::NullStore"

          Recorder.guard { note(name[/\Acache_(\w+)/, 1], payload) }
        end

        # A counter is both read and written.
        def count(key)
          found(key, ANY)
          wrote(key)
        end

        private

        def note(operation, payload)
          key = payload[:key]
          case operation
          when "write" then wrote(key)
          when "write_multi" then wrote(nil)
          when "read" then found(key) if payload[:hit]
          when "read_multi" then found(nil) if payload[:hits]&.any?
          when "exist" then found(key, ANY)
          when "increment", "decrement" then count(key)
          end
        end

        def wrote(key)
          work = [:work, "what an earlier test left in the cache (#{Recorder.tests_begun})"]
          Native.bequeath(work)
          Recorder.link(ANY, work)
          @written = true
          key.is_a?(String) ? @writers[key] = work : @unnamed = true
        end

        # An entry that this process did not write comes from an earlier run.
        def found(key, otherwise = UNKNOWN)
          named = key.is_a?(String) && !@unnamed
          Native.depend(named ? @writers.fetch(key, otherwise) : (@written && ANY) || otherwise)
        end
      end

      # Prepended to the memory store, which before Rails 8.0 changes an existing counter without an event.
      module CounterHooks
        %i[increment decrement].each do |operation|
          define_method(operation) do |key, *rest|
            super(key, *rest).tap do
              # Other events may carry the key with its namespace.
              Recorder.guard { Cache.count([options, *rest].grep(Hash).any? { _1[:namespace] } ? nil : key) }
            end
          end
          ruby2_keywords operation
        end
      end

      Integrations.await("ActiveSupport::Cache::MemoryStore", :increment) { |store| store.prepend(CounterHooks) }
      Integrations.await("ActiveSupport::Cache::Store", :fetch) do
        ::ActiveSupport::Notifications.subscribe(/\Acache_(read|write|exist|increment|decrement)/, self)
      end
    end
  end
end
