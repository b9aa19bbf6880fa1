# frozen_string_literal: true

module Tia
  module MinitestAdapter
    # Knows the file and the id of each test, and tells the recorder what each file holds. A class that it did not see
    # being defined by a file has neither, and its tests always run.
    class Catalog
      Test = Struct.new(:file, :id, :name)

      # `moved` has the tests that another file added by reopening the class.
      Entry = Struct.new(:klass, :file, :moved, :label)

      TEST_FILE = %r{(?:_test|_spec|/(?:test|spec)_(?!helper)[^/]*)\.rb\z}
      # Narrower, because a test_case.rb without tests is only a base class.
      SURELY_TEST_FILE = /_(?:test|spec)\.rb\z/
      INSTANCE_VARIABLE = Kernel.instance_method(:instance_variable_get)
      private_constant :Entry, :TEST_FILE, :SURELY_TEST_FILE, :INSTANCE_VARIABLE

      def initialize
        @entries = {}.compare_by_identity
        @by_file = {}
      end

      def add_class(klass)
        file = current_file
        return unless file

        @entries[klass] = entry = Entry.new(klass, file, {})
        (@by_file[file] ||= []) << entry
      end

      def add_method(klass, name)
        entry = @entries[klass]
        file = entry && current_file
        entry.moved[name] = file if file && file != entry.file && TEST_FILE.match?(file.b)
      end

      def find(klass, name)
        entry = @entries[klass]
        return unless entry

        name = name.to_s
        Test.new(entry.moved.fetch(name, entry.file), portable("#{label_of(entry)}##{name}"), name)
      end

      def list(classes)
        known, unknown = classes.partition { |klass| @entries.key?(klass) }
        tests = known.flat_map { |klass| klass.runnable_methods.map { |name| find(klass, name) } }.group_by(&:file)
        files = (tests.keys | test_files_with_classes) - unknown.flat_map { |klass| files_of(klass) }
        files |= loaded_test_files if unknown.all? { |klass| klass.runnable_methods.empty? }
        files.each { |file| Recorder.list(file, tests.fetch(file, []).map(&:id).sort) }
      end

      private

      # Tests that are generated from files are often named by absolute paths, which differ between checkouts.
      def portable(id)
        root = "#{Recorder.root}/".b
        id.b.include?(root) ? id.b.gsub(root, "./").force_encoding(id.encoding) : id
      end

      # One of these may have defined no class, as when its tests need a gem that is absent.
      def loaded_test_files
        folder = "#{Recorder.root}/test/".b
        $LOADED_FEATURES.select { |file| file.end_with?("_test.rb") && file.b.start_with?(folder) }
      end

      def test_files_with_classes = @by_file.keys.select { |file| SURELY_TEST_FILE.match?(file.b) }

      def current_file
        files = Adapter.loading_files
        files.find { |file| TEST_FILE.match?(file.b) } || files.first
      end

      def files_of(klass)
        klass.public_instance_methods.grep(/\Atest_/).filter_map do |name|
          path, = klass.instance_method(name).source_location
          Adapter.expand_path(path) if path
        end
      end

      # Two `describe` blocks with one description give two classes with one name.
      def label_of(entry)
        entry.label ||= begin
          name = name_of(entry.klass)
          earlier = @by_file.fetch(entry.file).take_while { |other| !other.equal?(entry) }
          twins = earlier.count { |other| name_of(other.klass) == name }
          twins.zero? ? name : "#{name}(#{twins + 1})"
        end
      end

      # A spec class is anonymous and keeps its description in @name.
      def name_of(klass)
        name = Adapter.name_of(klass) || INSTANCE_VARIABLE.bind_call(klass, :@name)
        name.is_a?(String) ? name : "(anonymous)"
      end
    end
  end
end
