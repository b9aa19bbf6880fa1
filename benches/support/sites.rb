# frozen_string_literal: true

require "prism"

module Bench
  # A replacement of some bytes of a file.
  Edit = Struct.new(:offset, :bytes, :text) do
    def self.at(location, text) = new(location.start_offset, location.length, text)

    def apply(source) = source.b.tap { _1[offset, bytes] = text.b }
  end

  # The edits that can be made to one Ruby file, by kind. Methods that the suite never ran are left alone.
  class Sites
    SWAPS = { "==": "!=", "!=": "==", "<": ">=", ">": "<=", "<=": ">", ">=": "<", "+": "-", "-": "+", "*": "+",
              any?: "none?", all?: "none?", select: "reject", reject: "select", first: "last", last: "first" }.freeze
    # What Ruby and test frameworks call without the project naming it.
    PROTOCOL = %i[to_s inspect == hash dup freeze nil? is_a? respond_to? to_ary to_str to_hash initialize].freeze
    # Stands for a class in `definitions`, to hold the names that code asks about.
    ASKED = :"(asked)"
    QUESTIONS = %i[respond_to? method_defined? try].freeze
    SCOPES = [Prism::ClassNode, Prism::ModuleNode, Prism::SingletonClassNode].freeze

    attr_reader :edits, :definitions

    # The block gives the names of the methods of a class or module, by its last name.
    def initialize(source, covered_lines, &methods_of)
      @covered = covered_lines.to_set
      @methods_of = methods_of
      @edits = Hash.new { |hash, kind| hash[kind] = [] }
      @definitions = Hash.new { |hash, name| hash[name] = [] }
      @exercised = []
      @scopes = []
      Prism.parse(source).value.statements.body.each { |node| statement(node, nil) }
    end

    # False for a file with methods of which none ran: an edit to it would rarely break a test.
    def exercised? = @exercised.empty? || @exercised.any?

    # Needs the definitions of every file, so it waits until all are parsed.
    def additions
      @scopes.flat_map do |scope|
        own = definitions[scope.name]
        others = [PROTOCOL, @methods_of.call(ASKED)].flat_map { _1.sample(3, random: Random.new(own.size)) }
        names = (inherited_names(scope) | called_names(scope) | others) - own
        names.product(%w[public private]).map { |name, access| append(scope, "#{access} def #{name}(*, **) = nil") }
      end
    end

    private

    def statement(node, scope)
      case node
      when *SCOPES then body(node)
      when Prism::DefNode then definition(node, scope)
      when Prism::ConstantWriteNode, Prism::ConstantPathWriteNode then constant(node)
      else edits[scope ? "class body" : "top level"].push(Edit.at(node.location, ""), *changes(node))
      end
    end

    def body(scope)
      return unless scope.body.is_a?(Prism::StatementsNode)

      named = scope unless scope.is_a?(Prism::SingletonClassNode)
      scope.body.body.each { |node| statement(node, scope) }
      return unless named && scope.body.body.any?(Prism::DefNode)

      @scopes << scope
      shadows = in_methods(scope).grep(Prism::ConstantReadNode).map(&:name).uniq
      edits["added constant"].concat(shadows.map { |name| append(scope, "#{name} = Module.new") })
    end

    def definition(node, scope)
      definitions[scope.name] << node.name if scope.respond_to?(:name)
      @exercised << ran?(node)
      return unless ran?(node)

      definitions[ASKED].concat(asked_names(node))
      edits["removed method"] << Edit.at(node.location, "")
      edits["class body"] << append(scope, "private :#{node.name}") if scope && !node.receiver
      parameters(node)
      method_body(node)
    end

    def parameters(node)
      required = node.parameters&.requireds.to_a.grep(Prism::RequiredParameterNode).last
      texts = required ? ["#{required.name}, mutant", "#{required.name} = nil", "*#{required.name}"] : []
      edits["parameters"].concat(texts.map { |text| Edit.at(required.location, text) })
    end

    def asked_names(node)
      questions = descendants(node).grep(Prism::CallNode).select { QUESTIONS.include?(_1.name) }
      questions.map { _1.arguments&.arguments&.first }.grep(Prism::SymbolNode).map { _1.unescaped.to_sym }
    end

    def method_body(node)
      edits["method body"].push(Edit.at(node.body.location, "raise 'mutant'")) if node.body.is_a?(Prism::StatementsNode)
      edits["method body"].concat(changes(node) { |inner| @covered.include?(inner.location.start_line) })
    end

    def constant(node)
      edits["constant"].push(Edit.at(node.value.location, "nil"), *changes(node.value).first(5))
    end

    def ran?(node) = node.body && (node.body.location.start_line..node.body.location.end_line).any?(@covered)

    def changes(root)
      descendants(root).filter_map { |node| change(node) if !block_given? || yield(node) }
    end

    def change(node)
      case node
      when Prism::IfNode, Prism::UnlessNode then Edit.at(node.predicate.location, "!(#{node.predicate.slice})")
      when Prism::AndNode, Prism::OrNode then Edit.at(node.location, node.left.slice)
      when Prism::StatementsNode then Edit.at(node.body.last.location, "nil")
      when Prism::CallNode then Edit.at(node.message_loc, SWAPS[node.name]) if SWAPS.key?(node.name)
      else literal(node)
      end
    end

    def literal(node)
      case node
      when Prism::IntegerNode then Edit.at(node.location, (node.value + 1).to_s)
      when Prism::TrueNode, Prism::FalseNode then Edit.at(node.location, node.is_a?(Prism::FalseNode).to_s)
      when Prism::StringNode, Prism::RegularExpressionNode then Edit.new(node.content_loc.start_offset, 0, "x")
      when Prism::SymbolNode then Edit.new(node.value_loc.start_offset, 0, "x") if node.value_loc
      end
    end

    def inherited_names(scope)
      mixins = scope.body.body.grep(Prism::CallNode).select { _1.name == :include }.flat_map { descendants(_1) }
      parents = [*mixins, (scope.superclass if scope.respond_to?(:superclass))]
      parents.select { _1.respond_to?(:name) }.flat_map { |parent| @methods_of.call(parent.name) }
    end

    def called_names(scope) = in_methods(scope).grep(Prism::CallNode).reject(&:receiver).map(&:name)

    def in_methods(scope) = scope.body.body.grep(Prism::DefNode).select { ran?(_1) }.flat_map { descendants(_1) }

    def append(scope, code) = Edit.new(scope.end_keyword_loc.start_offset, 0, "\n#{code}\n")

    def descendants(node) = [node, *node.compact_child_nodes.flat_map { |child| descendants(child) }]
  end
end
