# frozen_string_literal: true

module Tia
  module Integrations
    # Ties each test to the tables that it queries, and each table to its part of the schema and to its models.
    module Database
      SCHEMAS = "db/{,*_}{schema.rb,structure.sql}"
      # These touch every table, and are no test's dependency.
      HOUSEKEEPING = {
        "ActiveRecord::Schema::Definition" => %i[define],
        "DatabaseCleaner::ActiveRecord::Truncation" => %i[clean],
        "DatabaseCleaner::ActiveRecord::Deletion" => %i[clean]
      }.freeze

      class << self
        def install(base)
          root = (::Rails.root if defined?(::Rails.root))&.to_s || Recorder.root
          # The usual names count even when absent, since a file may appear under them.
          names = %w[db/schema.rb db/structure.sql] | Dir.glob(SCHEMAS, base: root)
          @schemas = names.map { |name| "#{root}/#{name}" }
          Native.follow_schema(@schemas, "#{root}/db/migrate")
          ::ActiveSupport::Notifications.subscribe("sql.active_record", self)
          base.singleton_class.prepend(ModelHooks)
          # Models that were in use before tia attached.
          base.descendants.each { |model| use(model, model.instance_variable_get(:@table_name)) }
        end

        def use(model, table) = table && Native.model(model, table.to_s)

        def list_tables = @schemas&.each { |path| Recorder.depend(:files, path) }

        def quietly
          was = Thread.current[:tia_quiet]
          Thread.current[:tia_quiet] = true
          yield
        ensure
          Thread.current[:tia_quiet] = was
        end

        # A module whose methods' queries go unseen.
        def quiet(*methods) = Integrations.around(*methods) { |call| quietly(&call) }

        # The subscriber's side of `sql.active_record`.
        def start(_name, _id, payload)
          Native.query(payload[:sql], payload[:name] == "SCHEMA") unless Thread.current[:tia_quiet]
        end

        def finish(_name, _id, _payload) = nil

        # Asynchronous queries come this way.
        def publish_event(event) = start(event.name, nil, event.payload)
      end

      # Prepended to the singleton class of ActiveRecord::Base. A model's first use sets its table's name, unless the
      # model overrides `table_name`.
      module ModelHooks
        def table_name=(name)
          super
          Database.use(self, name)
        end

        # Another class's body may build on these.
        %i[columns column_names attribute_names].each do |name|
          define_method(name) { super().tap { Native.columns_of(@table_name) } }
        end

        def load_schema!
          super.tap { Recorder.guard { Database.use(self, table_name) } }
        end
      end

      # Prepended to the adapters' shared schema statements. Whoever lists the tables depends on all of the schema.
      module ListingHooks
        %i[tables views data_sources].each do |name|
          define_method(name) do
            Database.list_tables if Native.follows(caller_locations(1, 1).first.path)
            super()
          end
        end
      end

      Integrations.await("ActiveRecord::Base", :table_name=) { |base| install(base) }
      Integrations.await("ActiveRecord::ConnectionAdapters::SchemaStatements", :tables) do |statements|
        statements.prepend(ListingHooks)
      end
      Integrations.await("ActiveRecord::Tasks::DatabaseTasks", :load_schema) do |tasks|
        tasks.singleton_class.prepend(quiet(:load_schema, :reconstruct_from_schema, :truncate_all))
      end
      HOUSEKEEPING.each do |name, methods|
        Integrations.await(name, methods.first) { |owner| owner.prepend(quiet(*methods)) }
      end
    end
  end
end
