# frozen_string_literal: true

require_relative "../support/rails_helpers"

RSpec.describe "a Rails application", if: RailsHelpers.installed?("railties", "sqlite3", "factory_bot_rails") do
  include RailsHelpers

  before { write RailsHelpers::APPLICATION }

  # Each edit is followed by a run, so one boot serves as the next edit's recording.
  def after_edit(*, **)
    edit(*)
    run_library(**)
  end

  [{}, { "EAGER" => "1" }].each do |env|
    it "selects by model, table and fixture with #{env.empty? ? "lazy" : "eager"} loading" do
      expect(run_library(env:).size).to eq(11)
      expect(after_edit("app/models/book.rb", "100", "200", env:)).to eq(%w[method])
      # The fragment inherits all that the test which cached it had done.
      books = %w[a_first association columns fragment method]
      expect(after_edit("app/models/book.rb", "def", "default_scope { all }\ndef", env:)).to eq(books)
      expect(after_edit("db/schema.rb", "default: 1", "default: 2", env:)).to eq(books)
      expect(after_edit("test/fixtures/members.yml", "Ida", "Eva", env:)).to eq(%w[fixture])
    end
  end

  it "selects by factory and by translation" do
    run_library
    expect(after_edit("test/factories/people.rb", '"Ola" }', '"Ola" }; id { 1 }')).to eq(%w[factory])
    expect(after_edit("config/locales/en.yml", "Late", "Overdue\n    lost: Lost")).to eq(%w[key missing_key])
  end

  it "selects by template, behind the fragment cache too, and by asset" do
    run_library
    expect(after_edit("app/views/shared/_sign.html.erb", "Open", "Shut")).to eq(%w[a_first fragment])
    write "app/views/desk/styled.en.html.erb" => "<%= stylesheet_link_tag \"desk\" %>"
    expect(run_library).to eq(%w[styled])
    expect(after_edit("app/assets/stylesheets/desk.css", "p", "b")).to eq(%w[styled])
  end

  it "runs everything for a file that the application's own body read" do
    run_library
    expect(after_edit("config/hours.yml", "9", "10").size).to eq(11)
  end

  it "selects under Rails' own runner, with workers" do
    write "bin/rails" => <<~RUBY
      APP_PATH = File.expand_path("config/application")
      gem "minitest", "< 6" # The workers of Rails 7.2 call a method that Minitest 6 lacks.
      require "pathname"
      require "rails/commands"
    RUBY
    edit "config/application.rb", "active_record ", "rails/test_unit active_record "
    edit "test/library_test.rb", "def self.test_order", "parallelize workers: 2, threshold: 0\ndef self.test_order"
    # Minitest 5 would load the plugins of Minitest 6.
    run = -> { tia_ruby("bin/rails", "test", "test/library_test.rb", env: { "MT_NO_PLUGINS" => "1" }) }
    expect(run.call).to have_attributes(status: 0, out: include("11 runs", "2 processes"))
    edit "app/models/book.rb", "100", "200"
    expect(run.call).to have_attributes(status: 0, out: match(/^1 runs/))
  end

  it "records and skips with only the Gemfile line" do
    edit "config/application.rb", "class Library", "require \"ruby-tia\"\nclass Library"
    run = -> { with_gem(SampleProject::RUBY, "-Itest", "test/library_test.rb", "--verbose", env: { "TIA" => "select" }) }
    expect(run.call.ran.size).to eq(11)
    edit "app/models/book.rb", "100", "200"
    expect(run.call.ran).to eq(%w[LibraryTest#test_method])
  end
end
