# frozen_string_literal: true

require_relative "sites"

module Bench
  # Draws seeded mutants: a kind in turn, then a file, then an edit.
  class Mutator
    TURNS = ["method body", "constant", "class body", "added method", "removed method", "data file", "method body",
             "added constant", "class body", "added method", "method body", "top level", "parameters"].freeze
    SOURCE = "{app,lib}/**/*.rb"
    DATA = "{app,config,lib,spec,test}/**/*.{yml,yaml,json,erb,po}"

    # `covered` has the lines that ran in each file. `data` is a glob.
    def initialize(tree, covered, data: nil)
      @tree = tree
      @pool = Hash.new { |hash, kind| hash[kind] = {} }
      add_sources(matching(SOURCE) & covered.keys, covered)
      matching(data || DATA).each { |path| add_data(path, covered[path]) }
      @turns = TURNS.select { |kind| @pool.key?(kind) }
      abort("found nothing to mutate in #{SOURCE}") if @turns.empty?
    end

    # Returns a kind, a path and an edit that leaves the file parsable and is not among `taken`; nil if none is found.
    def draw(seed, index, taken)
      random = Random.new((seed << 32) + index)
      1000.times do |attempt|
        kind = @turns[(index + (attempt / 50)) % @turns.size]
        path, edits = @pool[kind].to_a.sample(random:)
        edit = edits.sample(random:)
        return [kind, path, edit] if !taken.include?([path, edit.to_a]) && valid?(path, edit)
      end
      nil
    end

    private

    def matching(glob) = @tree.files.select { File.fnmatch?(glob, _1, File::FNM_PATHNAME | File::FNM_EXTGLOB) }

    def add(kind, path, edits) = edits.empty? || @pool[kind].store(path, edits)

    def add_sources(paths, covered)
      methods = Hash.new([].freeze)
      files = paths.to_h { |path| [path, Sites.new(File.read(@tree.path(path)), covered[path]) { methods[_1] }] }
      files.each_value { |sites| sites.definitions.each { |name, list| methods[name] |= list } }
      files.select { |_, sites| sites.exercised? }.each do |path, sites|
        sites.edits.each { |kind, edits| add(kind, path, edits) }
        add("added method", path, sites.additions)
      end
    end

    # Changes a value in data, or makes a line of a template raise.
    def add_data(path, covered)
      text = File.binread(@tree.path(path))
      template = path.end_with?(".erb")
      return if template && !covered

      pattern = template ? /<%= *\K/ : /(?::|^msgstr) +["']?\K(?=\w)/
      offsets = text.enum_for(:scan, pattern).map { Regexp.last_match.end(0) }
      add("data file", path, offsets.map { |offset| Edit.new(offset, 0, template ? "raise('mutant') || " : "1") })
    end

    def valid?(path, edit)
      source = File.binread(@tree.path(path))
      mutated = edit.apply(source)
      mutated != source && (!path.end_with?(".rb") || Prism.parse_success?(mutated.force_encoding("UTF-8")))
    end
  end
end
