# frozen_string_literal: true

RSpec.describe "dependencies on the set of a module's methods" do
  # Each row has a class of its own: its body, the edit to it, and an example. `NAME` stands for a method's name that is
  # the row's own, and `IT` for the class.
  def selected_of(rows, prelude = "")
    fill = ->(name, text) { text.gsub("NAME", "m_#{name}").gsub("SPELT", "'m_' + '#{name}'").gsub("IT", "C#{name}") }
    library = lambda do |column|
      prelude + rows.map { |name, row| fill[name, "class IT\n  def used = 1\n#{row[column]}\nend\n"] }.join
    end
    write_suite(library[0], rows.to_h { |name, row| [name, fill[name, "IT.new.used; #{row[2]}"]] })
    selected_after { write "lib/app.rb" => library[1] }.map(&:to_sym)
  end

  def adding(examples, method = "def NAME = 1") = examples.transform_values { |example| ["", method, example] }

  it "selects whoever looked for a new method, however it asked" do
    rows = adding({ responds: "IT.new.respond_to?(:NAME)", built_string: "IT.new.respond_to?(SPELT, true)",
                    built_symbol: "IT.new.respond_to?((SPELT).to_sym); GC.start", calls: "IT.new.NAME rescue nil",
                    sends: "IT.new.send(SPELT) rescue nil", defined: "defined?(IT.new.NAME)",
                    defined_bare: "defined? IT.new().NAME",
                    defined_on_self: "IT.new.instance_eval { defined?(NAME) }",
                    defined_in_string: "eval('defined?(IT.new.' + SPELT + ')')",
                    takes: "IT.new.method(SPELT) rescue nil", unbound: "IT.instance_method(:NAME) rescue nil",
                    has: "IT.method_defined?(SPELT)", aliases: "IT.alias_method(:other, :NAME) rescue nil",
                    lists: "IT.instance_methods", own_list: "IT.new.public_methods",
                    forks: "Process.wait(fork { exit!(IT.new.respond_to?(:NAME)) })" })
    expect(selected_of(rows)).to match_array(rows.keys)
  end

  it "selects whoever a new method answers in another's stead" do
    rows = {
      converts: ["", "private def to_ary = [1]", "[IT.new].flatten"],
      core: ["", "def frozen? = true", ""],
      missing: ["def method_missing(*) = 2", "def method_missing(*) = 2\ndef NAME = 1", "IT.new.NAME"],
      mixin: ["include Mixin", "include Mixin\nprivate def helps = 2", "IT.new.helps"],
      accessor: ["include Mixin", "include Mixin\ndef kept = 2", "IT.new.kept"],
      anonymous: ["include(Module.new { def NAME = 1 })", "include(Module.new { def NAME = 1 })\ndef NAME = 2", ""],
      later: ["", "def NAME = 1", "IT.include(Module.new { define_method(:NAME) { 1 } })"],
      twice: ["def NAME = 1", "def NAME = 1\ndef NAME = 2", "IT.new.NAME"],
      supers: ["", "def NAME = 1", "Class.new(IT) { def NAME = defined?(super) }.new.NAME"],
      hooked: ["extend Hook", "extend Hook\nprivate def NAME = 1", ""],
      singleton: ["", "def self.name = 'x'", "IT.name"],
      class_accessor: ["attr_reader :NAME", "class << self; attr_reader :NAME; end", "IT.new.NAME"],
      own_macro: ["extend Fields\nattr_reader :one", "extend Fields\nattr_reader :one, :NAME", ""],
      crossing: ["attr_reader :one, :NAME\ndefine_method(:NAME) { 1 }",
                 "attr_reader :one\ndefine_method(:NAME) { 1 }\nattr_reader :NAME", ""],
      copied: ["", "def NAME = 1", "IT.dup.instance_methods"],
      cloned: ["", "def NAME = 1", "IT.clone.instance_methods"],
      guessed: ["private if true", "private if true\ndef NAME = 1", "IT.private_instance_methods"],
      private_list: ["", "private def NAME = 1", "IT.new.private_methods"]
    }
    expect(selected_of(rows, <<~RUBY)).to match_array(rows.keys)
      module Mixin; attr_reader :kept; def helps = 1; end
      module Hook; def method_added(_) = nil; end
      module Fields; def attr_reader(*) = super; end
    RUBY
  end

  it "selects whoever was handed a list of methods during a load" do
    write_suite <<~RUBY, { reads: "Registry.all" }
      module Registry
        def self.all = @all ||= []
      end
      class Base
        def self.inherited(heir) = Registry.all << heir.instance_methods
      end
      class Heir < Base; end
      class Other
        def one = 1
        Registry.all << instance_methods(false)
      end
    RUBY
    expect(selected_after_edit("class Base\n", "class Base\n  def fresh = 1\n")).to eq(%w[reads])
    edit "lib/app.rb", "def one = 1", ""
    expect(tia_rspec.ran).to eq(%w[reads])
  end

  it "selects the users of the class whose methods were listed, and not of others with the same mixin" do
    write_suite <<~RUBY, { lists: "Listed.instance_methods", uses: "Listed.new", other: "Other.new" }
      module Helper
      end
      class Listed; include Helper; end
      class Other; include Helper; end
    RUBY
    expect(selected_after_edit("Helper\n", "Helper\n  def helps = 1\n")).to eq(%w[lists uses])
  end

  it "selects the users of a module that comes to hide a method of what it extends" do
    write_suite "module Loud\nend", { extends: "(+'a').extend(Loud).upcase" }
    expect(selected_after_edit("Loud\n", "Loud\n  def upcase = 1\n")).to eq(%w[extends])
  end

  it "skips the users of a class that gains a method which nothing could reach" do
    rows = {
      open: ["", "def NAME = 1", ""],
      hidden: ["", "private def NAME = 1", "IT.public_instance_methods"],
      accessor: ["attr_reader :one", "attr_reader :one, :NAME", "IT.new.one"],
      singleton: ["def self.one = 1", "def self.one = 1\ndef self.NAME = 1", "IT.one"],
      namesake: ["", "def helps = 2", "Other.new.helps"],
      parameters: ["def NAME(one) = 1", "def NAME(one, two = 2) = 1", "IT.new.respond_to?(:NAME)"]
    }
    # Another class's hook makes Ruby copy its own.
    prelude = "Class.new { Class.new(self); def self.method_added(_) = nil }\nclass Other\n  def helps = 1\nend\n"
    expect(selected_of(rows, prelude)).to be_empty
  end

  it "selects whoever could tell new parameters from the old" do
    rows = { calls: "IT.new.NAME(1)", refused: "IT.new.NAME rescue nil", arity: "IT.new.method(:NAME).arity",
             aliased: "IT.alias_method(:other, :NAME); IT.instance_method(:other).parameters" }
           .transform_values { |example| ["def NAME(one) = 1", "def NAME(one = 1) = 1", example] }
    rows[:default] = ["def NAME(one = raise) = 1", "def NAME(one = 1) = 1", "IT.new.NAME rescue nil"]
    rows[:hidden] = ["def NAME = 1", "private def NAME = 1", "IT.new.respond_to?(:NAME)"]
    rows[:removed] = ["attr_reader :one, :NAME", "attr_reader :one", "IT.new.NAME"]
    expect(selected_of(rows)).to match_array(rows.keys)
  end

  it "follows a node pattern as a method of its own" do
    skip "needs rubocop-ast" if Gem::Specification.find_all_by_name("rubocop-ast").empty?
    write_suite <<~RUBY, { matches: "Cop.new.one?(RuboCop::AST::Node.new(:int, [1]))", builds: "Cop.new" }
      require "rubocop-ast"

      class Cop
        extend RuboCop::AST::NodePattern::Macros
        def_node_matcher :one?, "(int 1)"
      end
    RUBY
    expect(selected_after_edit("int 1", "int 2")).to eq(%w[matches])
  end

  it "hears from a child that is killed, and from one that runs tests" do
    write "test/one_test.rb" => %(require "minitest/autorun"\nclass One < Minitest::Test\n  def test_a = pass\nend\n)
    write_suite "class Server\n  def used = 1\nend\n", {
      kills: %(system("ruby", "-Ilib", "-rapp", "-e", "Server.new.respond_to?(:hook); [1].to_s; Process.kill(9, $$)")),
      runs: %(`ruby test/one_test.rb`)
    }
    selected = selected_after do
      edit "lib/app.rb", "Server\n", "Server\n  def hook = 1\n"
      edit "test/one_test.rb", "\nend", "\n  def test_b = flunk\nend"
    end
    expect(selected).to eq(%w[kills runs])
  end

  it "trusts no absence once the heap has been compacted" do
    expect(selected_of(adding({ compacts: "GC.compact; GC.verify_compaction_references" }))).to eq(%i[compacts])
  end
end
