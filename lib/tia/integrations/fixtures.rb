# frozen_string_literal: true

module Tia
  module Integrations
    # The first test inserts every fixture. Each set belongs to the tests that query a table it filled.
    module Fixtures
      # Prepended to ActiveRecord::FixtureSet.
      module SetHooks
        def initialize(_connection, name, *, **)
          Recorder.within("the fixtures #{name}") { super }
        end

        def table_rows
          work = "the fixtures #{name}"
          Recorder.within(work) { super() }.tap { |rows| rows.each_key { |table| Native.fill(table.to_s, work) } }
        end
      end

      # Prepended to its singleton class.
      module ClassHooks
        def create_fixtures(*, **)
          Recorder.within("inserting fixtures") { Database.quietly { super } }
        end
      end

      Integrations.await("ActiveRecord::FixtureSet", :table_rows) do |set|
        set.prepend(SetHooks)
        set.singleton_class.prepend(ClassHooks)
      end
    end
  end
end
