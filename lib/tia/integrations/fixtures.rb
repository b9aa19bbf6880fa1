# frozen_string_literal: true

module Tia
  module Integrations
    # The first test inserts every fixture. Each set belongs to the tests that query a table it filled.
    module Fixtures
      UNUSED = "the fixtures that no test uses"

      @tables = Hash.new { |all, work| all[work] = [] }

      class << self
        def filled(work, tables)
          @tables[work] |= tables
          tables.each { |table| Native.fill(table.to_s, work) }
        end

        # A broken fixture fails every test, so one test must stand for those that are otherwise nobody's.
        def adopt_unused
          @tables.each do |work, tables|
            Recorder.link([:work, UNUSED], [:work, work]) if tables.none? { |table| Native.was_queried(table.to_s) }
          end
        end

        def note_insertion
          Recorder.depend(:work, UNUSED) unless @inserted
          @inserted = true
        end
      end

      # Prepended to ActiveRecord::FixtureSet.
      module SetHooks
        def initialize(_connection, name, *, **)
          Recorder.within("the fixtures #{name}") { super }
        end

        def table_rows
          work = "the fixtures #{name}"
          Recorder.within(work) { super() }.tap { |rows| Fixtures.filled(work, rows.keys) }
        end
      end

      # Prepended to its singleton class.
      module ClassHooks
        def create_fixtures(*, **)
          sets = Recorder.within("inserting fixtures") { Database.quietly { super } }
          Fixtures.note_insertion unless sets.empty?
          sets
        end
      end

      Integrations.await("ActiveRecord::FixtureSet", :table_rows) do |set|
        set.prepend(SetHooks)
        set.singleton_class.prepend(ClassHooks)
      end
      Integrations.at(:finish) { adopt_unused }
    end
  end
end
