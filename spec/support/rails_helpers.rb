# frozen_string_literal: true

# A small real Rails application, with one test for each thing that Rails loads once.
module RailsHelpers
  def self.installed?(*gems) = gems.all? { |name| Gem::Specification.find_all_by_name(name).any? }

  APPLICATION = {
    ".gitignore" => "/log/\n/tmp/\n/db/*.sqlite3*\n",
    "config/application.rb" => <<~RUBY,
      require "rails"
      %w[active_record action_controller action_view].each { |name| require "\#{name}/railtie" }
      require "factory_bot_rails"

      class Library < Rails::Application
        config.root = File.expand_path("..", __dir__)
        config.load_defaults 7.1
        config.enable_reloading = false
        config.eager_load = ENV.key?("EAGER")
        config.secret_key_base = "spec"
        config.action_controller.perform_caching = true
        config.cache_store = :memory_store
        config.x.hours = config_for(:hours)
      end
    RUBY
    "config/environment.rb" => "require_relative \"application\"\nRails.application.initialize!\n",
    "config/hours.yml" => "test:\n  opens: 9\n",
    "config/database.yml" => "test:\n  adapter: sqlite3\n  database: db/test.sqlite3\n",
    "config/routes.rb" => "Rails.application.routes.draw { get \"desk/open\"; get \"desk/styled\" }\n",
    "config/locales/en.yml" => "en:\n  loan:\n    due: Due\n    late: Late\n",
    "db/schema.rb" => <<~RUBY,
      ActiveRecord::Schema[7.1].define(version: 1) do
        create_table("shelves", force: :cascade) { |t| t.string "label" }
        create_table("books", force: :cascade) { |t| t.integer "shelf_id"; t.integer "pages", default: 1 }
        create_table("members", force: :cascade) { |t| t.string "name" }
      end
    RUBY
    "app/models/shelf.rb" => "class Shelf < ActiveRecord::Base\n  has_many :books\nend\n",
    "app/models/book.rb" => "class Book < ActiveRecord::Base\n  def thick? = pages > 100\nend\n",
    "app/models/member.rb" => "class Member < ActiveRecord::Base\nend\n",
    "app/controllers/desk_controller.rb" => "class DeskController < ActionController::Base\nend\n",
    "app/views/desk/open.html.erb" => "<% cache(\"sign\") do %><%= render \"shared/sign\" %><% end %>",
    "app/views/desk/styled.html.erb" => "<%= stylesheet_link_tag \"desk\" %>",
    "app/views/shared/_sign.html.erb" => "Open",
    "app/assets/stylesheets/desk.css" => "p {}",
    "test/fixtures/shelves.yml" => "top:\n  label: Top\n",
    "test/fixtures/members.yml" => "ida:\n  name: Ida\n",
    "test/factories/people.rb" => <<~RUBY,
      FactoryBot.define do
        factory(:member) { name { "Ola" } }
        factory(:child, parent: :member) {}
        factory(:shelf) {}
      end
    RUBY
    "test/test_helper.rb" => <<~RUBY,
      ENV["RAILS_ENV"] = "test"
      require_relative "../config/environment"
      ActiveRecord::Migration.verbose = false
      ActiveRecord::Tasks::DatabaseTasks.load_schema(ActiveRecord::Base.connection_db_config)
      require "rails/test_help"
      ActiveSupport::TestCase.fixtures :all
    RUBY
    "test/library_test.rb" => <<~RUBY
      require "test_helper"

      class LibraryTest < ActionDispatch::IntegrationTest
        def self.test_order = :alpha
        def self.run_order = :alpha

        test("a_first") { assert Book.count && I18n.t("loan.due") && get("/desk/open") }
        test("association") { assert_equal 0, shelves(:top).books.count }
        test("columns") { assert Book.new.pages }
        test("method") { assert_not Book.new.thick? }
        test("fixture") { assert Member.connection.select_value("SELECT name FROM members") }
        test("factory") { assert FactoryBot.build(:child) }
        test("other_factory") { assert FactoryBot.build(:shelf) }
        test("key") { assert I18n.t("loan.late") }
        test("missing_key") { assert I18n.t("loan.lost", default: "") }
        test("fragment") { assert_equal 200, get("/desk/open") }
        test("styled") { assert_equal 200, get("/desk/styled") }
      end
    RUBY
  }.freeze

  # The names of the tests that ran, which must all have passed.
  def run_library(**)
    run = tia_ruby("-Itest", "test/library_test.rb", "--verbose", **)
    expect(run).to have_attributes(status: 0)
    run.ran.map { |name| name.delete_prefix("LibraryTest#test_") }
  end
end
