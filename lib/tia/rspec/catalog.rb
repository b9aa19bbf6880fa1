# frozen_string_literal: true

module Tia
  module RSpecAdapter
    # Knows which file each group belongs to, and tells the recorder what each file holds.
    #
    # RSpec numbers a group within the file where its block is written. When a helper writes the block on behalf of
    # spec files, the numbers depend on which of them are loaded. Such groups have no file here, and always run.
    class Catalog
      def initialize
        @files = {}.compare_by_identity
        @unlisted = {}
        @incomplete = {}
        @loading = nil
      end

      # Wraps the loading of a spec file.
      def load(file)
        @loading = file
        @unlisted[file] = true
        yield
      ensure
        @loading = nil
      end

      # Notes a top-level group that has just been defined.
      def add(group)
        file = group.metadata[:absolute_file_path]
        origin = file == @loading ? file : Adapter.loading_files.first
        @incomplete[@loading] = true unless file == @loading
        return @incomplete[origin] = true unless file == origin

        @files[group] = file
        @unlisted[file] = true
      end

      def file_of(group) = @files[group.parent_groups.last]

      # Lists the files loaded since the last call.
      def list(world)
        files = @unlisted.keys - @incomplete.keys
        @unlisted.clear
        return if files.empty? || world.non_example_failure

        groups = world.example_groups.group_by { |group| group.metadata[:absolute_file_path] }
        files.each { |file| list_file(file, groups.fetch(file, [])) }
      end

      private

      # A focused example changes which tests of other files run, so its file must be loaded every time.
      def list_file(file, groups)
        return unless groups.all? { |group| @files.key?(group) }

        metadata = groups.flat_map { |group| examples_in(group) }.map(&:metadata)
        Recorder.list(file, metadata.map { |entry| entry[:scoped_id] }) if metadata.none? { |entry| entry[:focus] }
      end

      # RSpec's own `descendants` would memoise the tree.
      def examples_in(group) = group.examples + group.children.flat_map { |child| examples_in(child) }
    end
  end
end
