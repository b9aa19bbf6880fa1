# frozen_string_literal: true

module Tia
  module Integrations
    # An entry of Rails.cache, such as a fragment, can outlive the test that wrote it. A test that finds one inherits
    # what the writer had done by then.
    module Cache
      @writers = {}

      class << self
        def start(_name, _id, _payload) = nil

        def finish(name, _id, payload)
          return if payload[:store] == "ActiveSupport::Cache::NullStore"

          Recorder.guard do
            case name[/\Acache_(\w+)/, 1]
            when "write", "increment", "decrement" then wrote([payload[:key]])
            when "write_multi" then wrote(payload[:key].keys)
            when "read", "exist" then found([payload[:key]]) if payload.fetch(:hit, @writers.key?(payload[:key].to_s))
            when "read_multi" then found(payload[:hits] || [])
            end
          end
        end

        private

        def wrote(keys)
          work = [:work, "what an earlier test left in the cache (#{Recorder.tests_begun})"]
          Native.bequeath(work)
          keys.each { |key| @writers[key.to_s] = work }
        end

        # Rails spells a key differently in some events. An entry with no known writer may come from an earlier run.
        def found(keys)
          keys.each { |key| Native.depend(@writers.fetch(key.to_s, [:tree, "finds a cache entry from an unknown source"])) }
        end
      end

      Integrations.await("ActiveSupport::Cache::Store", :fetch) do
        ::ActiveSupport::Notifications.subscribe(/\Acache_(read|write|exist|increment|decrement)/, self)
      end
    end
  end
end
