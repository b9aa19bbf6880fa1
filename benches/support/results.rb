# frozen_string_literal: true

module Bench
  # What the probe logged in one run. A test's name is `file[id]`.
  class Results
    Test = Struct.new(:outcome, :seconds, :files)

    # `broken` has the test files that failed to load; an empty name stands for any of them.
    attr_reader :tests, :broken, :lines

    def initialize(log)
      @tests = {}
      @broken = []
      @lines = {}
      File.foreach(log, chomp: true, encoding: "UTF-8") { |line| take(*line.scrub.split("\t", -1)) }
    end

    def failed = tests.select { |_, test| test.outcome == "failed" }.keys

    def seconds = @seconds ||= tests.sum { |_, test| test.seconds }

    # In a log of the peer: the tests that it runs when these files change.
    def affected_by(paths)
      @unpassed ||= tests.reject { |_, test| test.outcome == "passed" }.keys
      @unpassed | paths.flat_map { |path| by_file.fetch(path, []) }
    end

    private

    def by_file
      @by_file ||= tests.each_with_object({}) do |(name, test), index|
        test.files.each { |file| (index[file] ||= []) << name }
      end
    end

    def take(kind, name, *fields)
      case kind
      when "start" then tests[name] = Test.new("failed", 0.0, []) # It hung or crashed, unless a result follows.
      when "test" then tests[name] = Test.new(fields[0], fields[1].to_f, fields.drop(2).map(&:-@))
      when "broken" then broken << name
      when "lines" then lines[name] = fields.map(&:to_i)
      end
    end
  end
end
