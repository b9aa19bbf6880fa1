# frozen_string_literal: true

require_relative "../support/rails_helpers"

RSpec.describe "the libraries of Rails" do
  it "sees a translation that a subclass of the backend memoised", if: RailsHelpers.installed?("i18n") do
    write "en.yml" => "en:\n  due: Due\n  late: Late\n"
    write_suite <<~RUBY, { first: "I18n.t(:due)", second: "I18n.t(:due)", other: "I18n.t(:late)" }
      require "i18n"
      class Backend < I18n::Backend::Simple
        include I18n::Backend::Memoize
      end
      I18n.backend = Backend.new
      I18n.load_path << File.expand_path("en.yml")
    RUBY
    expect(selected_after_edit("Due", "Owed", file: "en.yml")).to eq(%w[first second])
  end

  ["", "namespace: 'app'"].product(%w[increment decrement]) do |options, operation|
    it "follows a counter through MemoryStore.new(#{options}).#{operation}",
       if: RailsHelpers.installed?("activesupport") do
      examples = { writes: "CACHE.write('hits', start)", counts: "CACHE.#{operation}('hits', step)",
                   reads: "CACHE.read('hits')" }
      write_suite <<~RUBY, examples
        require "active_support"
        require "active_support/cache"
        CACHE = ActiveSupport::Cache::MemoryStore.new(#{options})
        def start = 10
        def step = 2
      RUBY
      expect(selected_after_edit("= 10", "= 11")).to eq(%w[counts reads writes])
      edit "lib/app.rb", "= 2", "= 3"
      expect(tia_rspec.ran).to eq(%w[counts reads])
    end
  end

  # A stand-in for the resolver of Rails' main branch. It lies outside the project, as a gem would.
  it "sees a template being searched for with `find`" do
    Dir.mktmpdir do |gem|
      File.write("#{gem}/resolver.rb", <<~RUBY)
        module ActionView
          class FileSystemResolver
            def path = File.expand_path("views")
            def find(*) = nil
          end
        end
      RUBY
      write "views/desk/open.erb" => ""
      write_suite %(require "#{gem}/resolver"), { finds: "ActionView::FileSystemResolver.new.find(:sign, 'desk', true)" }
      expect(selected_after { write "views/desk/_sign.erb" => "" }).to eq(%w[finds])
    end
  end
end
