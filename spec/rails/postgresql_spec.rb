# frozen_string_literal: true

require "socket"
require_relative "../support/rails_helpers"

programs = Dir["/usr/lib/postgresql/*/bin"].max
installed = programs && RailsHelpers.installed?("railties", "pg", "factory_bot_rails")

RSpec.describe "PostgreSQL with structure.sql", if: installed do
  include RailsHelpers

  let(:port) { TCPServer.open("127.0.0.1", 0) { |server| server.addr[1] } }
  let(:cluster) { Dir.mktmpdir("tia-postgresql") }
  let(:client) { ["--host=127.0.0.1", "--port=#{port}", "--username=postgres"] }

  # The server refuses to run as root.
  define_method(:server) do |program, *arguments|
    user = Process.uid.zero? ? %w[runuser -u postgres --] : []
    system(*user, "#{programs}/#{program}", "-D", cluster, *arguments, out: File::NULL, chdir: "/", exception: true)
  end

  # Changes the schema as a migration would, and dumps it as Rails does.
  def migrate(sql)
    system("psql", *client, "--quiet", "--command", sql, "postgres", exception: true)
    write "db/structure.sql" => IO.popen(["pg_dump", *client, "--schema-only", "--no-owner", "postgres"], &:read)
    system("psql", *client, "-q", "-c", "SET client_min_messages = error", "-c", "DROP DATABASE IF EXISTS library",
           "-c", "CREATE DATABASE library", "postgres", exception: true)
  end

  before do
    FileUtils.chown("postgres", nil, cluster) if Process.uid.zero?
    server "initdb", "--auth=trust", "--username=postgres", "--no-sync"
    server "pg_ctl", "start", "--wait", "--log=#{cluster}/log", "--options=-h 127.0.0.1 -p #{port} -k #{cluster} -F"
    write RailsHelpers::APPLICATION.except("db/schema.rb")
    write "config/database.yml" => "test: {url: 'postgresql://postgres@127.0.0.1:#{port}/library'}"
    edit "config/application.rb", "config.x.hours", "config.active_record.schema_format = :sql\nconfig.x.hours"
    edit "test/test_helper.rb", "connection_db_config", "connection_db_config, :sql"
  end

  after do
    server "pg_ctl", "stop", "--mode=immediate"
    FileUtils.rm_rf(cluster)
  end

  it "selects by table, and through a trigger's function" do
    migrate <<~SQL
      CREATE TABLE shelves (id bigserial PRIMARY KEY, label text);
      CREATE TABLE books (id bigserial PRIMARY KEY, shelf_id bigint, pages integer DEFAULT 1);
      CREATE TABLE members (id bigserial PRIMARY KEY, name text);
      CREATE TABLE visits (id bigserial PRIMARY KEY);
      CREATE FUNCTION visit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO visits DEFAULT VALUES; RETURN NEW; END $$;
      CREATE TRIGGER visit AFTER INSERT ON members FOR EACH ROW EXECUTE FUNCTION visit();
    SQL
    expect(run_library.size).to eq(11)
    migrate "ALTER TABLE books ALTER pages SET DEFAULT 2; CREATE TABLE fines (id bigserial PRIMARY KEY)"
    expect(run_library).to eq(%w[a_first association columns fragment method])
    migrate "ALTER TABLE visits ADD day date"
    expect(run_library & %w[columns fixture]).to eq(%w[fixture])
  end
end
