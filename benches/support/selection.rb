# frozen_string_literal: true

module Bench
  # What `tia select --format json` would run, read strictly: a file whose tests are not all known counts only by the
  # tests that are named, and by those that did not exist when the suite was recorded.
  class Selection
    def initialize(answer, recorded)
      @answer = answer
      @recorded = recorded
      @files = answer[:files].to_h { |file| [file[:path], file] }
    end

    # The selected tests that are known, by name.
    def tests = @tests ||= @answer[:tests].to_h { |test| ["#{test[:file]}[#{test[:id].tr("\t\n", "  ")}]", test] }

    def everything = @answer[:everything]

    def runs?(name) = tests.key?(name) || (!@recorded.key?(name) && @files.dig(name[/\A[^\[]*/], :listed) == false)

    # An empty name stands for any test file.
    def loads?(file) = file.empty? ? @files.any? : @files.key?(file)
  end
end
