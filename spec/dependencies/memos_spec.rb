# frozen_string_literal: true

RSpec.describe "memos" do
  # Each keeps what `Source.value` gave it, and answers to `get`.
  spellings = {
    cached_local: "C = {}; def self.get; c = C[1]; return c if c; C[1] = Source.value; end",
    predicate: "def self.get = (load! unless loaded?; @v); def self.loaded? = @done
                def self.load! = (@v = Source.value; @done = true)",
    shared_reader: "C = {}; def self.get = new.get; def table = C; def get = table[1] ||= Source.value",
    borrowed: "C = {}; def self.get = new(C).get; def initialize(c) = @c = c; def get = @c[1] ||= Source.value",
    own_class: "def self.get = new.get; def self.all = @all ||= {}; def get = self.class.all[1] ||= Source.value",
    closure: "kept = nil; define_singleton_method(:get) { kept ||= Source.value }",
    default_proc: "C = {}; C.default_proc = proc { |all, key| all[key] = Source.value }; def self.get = C[1]",
    constant: "def self.get = self::V; def self.const_missing(name) = const_set(name, Source.value)",
    evaluated: "class_eval 'def self.get = @v ||= Source.value', __FILE__, __LINE__",
    fetching: "C = {}; def self.get = [1].map { |key| C.fetch(key) { C[key] = Source.value } }",
    flagged: "C = {}; def self.get; miss = nil; v = C.fetch(1) { miss = C.clear }; miss ? C[1] = Source.value : v; end",
    passing: "CACHE = {}; def self.get = keep { Source.value }; def self.keep(&b) = CACHE[1] = CACHE.fetch(1, &b)",
    storing: "class Table < Hash; def [](key) = super || store(key, Source.value); end
              T = Table.new; def self.get = T[1]"
  }

  it "passes each spelling's work on to the test that only finds the result" do
    classes = spellings.map { |name, body| "class #{name.capitalize}\n#{body}\nend\n" }.join
    examples = spellings.keys.product(%w[fills finds]).to_h { |name, use| ["#{name} #{use}", "#{name.capitalize}.get"] }
    write_suite "module Source; def self.value = 100; end\n#{classes}", examples
    expect(selected_after_edit("100", "200")).to match_array(examples.keys)
  end

  it "keeps only what the block of a shared cache's fetch ran" do
    write_suite <<~RUBY, { cached: "App.show(true)", uncached: "App.show(false)" }
      module App
        CACHE = {}
        def self.show(cached) = cached ? CACHE.fetch(1) { CACHE[1] = 1 } : fresh
        def self.fresh = 100
      end
    RUBY
    expect(selected_after_edit("100", "200")).to eq(%w[uncached])
  end

  it "takes neither a setting, a dispatch nor an around callback for one" do
    write_suite <<~RUBY, { one: "App.run(:one)", two: "App.run(:two)" }
      module App
        STEPS = { one: :one, two: :two }.freeze
        def self.run(name) = wrap { send(STEPS.fetch(name) { raise KeyError }) unless @paused }
        def self.wrap
          Log.open! unless Log.open?
          yield
        end
        def self.one = 100
        def self.two = 2
      end
      module Log
        def self.open? = true
      end
    RUBY
    expect(selected_after_edit("100", "200")).to eq(%w[one])
  end
end
