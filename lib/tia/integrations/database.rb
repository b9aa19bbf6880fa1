# frozen_string_literal: true

module Tia
  module Integrations
    # Ties each test to the tables that it queries, and each table to its part of the schema and to its models.
    module Database
      SCHEMAS = "db/{,*_}{schema.rb,structure.sql}"
      SETTING_UP = "setting up the database"

      # Subscribed to `sql.active_record`.
      module Queries
        def self.start(_name, _id, payload) = payload[:name] == "SCHEMA" || Native.query(payload[:sql])

        def self.finish(_name, _id, _payload) = nil
      end

      # Prepended to the singleton class of ActiveRecord::Base. A model's first use sets its table's name.
      module Models
        def table_name=(name)
          super
          Native.model(self, name.to_s) if name
        end
      end

      def self.install(base)
        root = (::Rails.root if defined?(::Rails.root))&.to_s || Recorder.root
        # The usual names count even when absent, since a file may appear under them.
        names = %w[db/schema.rb db/structure.sql] | Dir.glob(SCHEMAS, base: root)
        Native.follow_schema(names.map { |name| "#{root}/#{name}" }, "#{root}/db/migrate")
        ::ActiveSupport::Notifications.subscribe("sql.active_record", Queries)
        base.singleton_class.prepend(Models)
        # Models that were in use before tia attached.
        base.descendants.each do |model|
          table = model.instance_variable_get(:@table_name)
          Native.model(model, table) if table
        end
      end

      Integrations.await("ActiveRecord::Base", :table_name=) { |base| install(base) }
      Integrations.await("ActiveRecord::Schema::Definition") { |schema| schema.prepend(Integrations.unseen(SETTING_UP, :define)) }
      Integrations.await("ActiveRecord::Tasks::DatabaseTasks", :load_schema) do |tasks|
        tasks.singleton_class.prepend(Integrations.unseen(SETTING_UP, :load_schema, :reconstruct_from_schema, :truncate_all))
      end
      Integrations.await("DatabaseCleaner::Cleaner", :clean) do |cleaner|
        cleaner.prepend(Integrations.unseen(SETTING_UP, :clean, :clean_with))
      end
    end
  end
end
