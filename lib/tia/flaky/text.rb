# frozen_string_literal: true

require_relative "../wording"

module Tia
  module Flaky
    # Words the core's answers. Each method returns lines.
    module Text
      extend Wording

      class << self
        def list(tests)
          tests.flat_map do |test|
            counts = "failed #{test[:failures]} of #{count(test[:attempts], "attempt")}"
            trust = "trusted after #{test[:passes_needed]} more in a row have passed" if test[:passes_needed].positive?
            entry(test, [counts, *trust].join("; "))
          end
        end

        def report(report)
          runs = report[:runs].each.with_index(1).map { |run, number| describe_run(run, number) }
          [*runs, *report[:tests].flat_map { |test| ["", *entry(test, rate(test))] }]
        end

        def summary(report)
          broken, flaky = report[:tests].partition { |test| test[:cause] == "broken" }
          runs = count(report[:runs].size, "run")
          return "no test failed in #{runs}" if report[:tests].empty?

          "#{count(flaky.size, "flaky test")} and #{broken.size} broken in #{runs}"
        end

        private

        def entry(test, counts)
          name = "#{test[:file]}[#{test[:id]}]"
          [test[:title] == test[:id] ? name : "#{name} #{test[:title]}", "  #{counts}", *cause(test),
           *test[:evidence].map { |line| "    #{line}" }, *("  to see it fail: #{test[:command]}" if test[:command])]
        end

        def cause(test)
          test[:cause] == "broken" ? "  broken, not flaky: it never passed" : test[:cause]&.then { "  cause: #{_1}" }
        end

        def rate(test)
          rate, low, high = [test[:rate], *test[:interval]].map { |share| "#{(share * 100).round}%" }
          "failed #{test[:failures]} of #{count(test[:runs], "run")}: #{rate} (95% interval #{low} to #{high})" \
            "#{seeds(test)}"
        end

        def describe_run(run, number)
          outcome = "#{run[:failures]} of #{count(run[:tests], "test")} failed"
          outcome += ", but the exit status was #{run[:status]}" if run[:failures].zero? && !run[:status].zero?
          output = "; output in #{run[:output].delete_prefix("#{Dir.pwd}/")}" if run[:output]
          "run #{number}#{seeds(run)}: #{outcome}#{output}"
        end

        def seeds(entry)
          seeds = entry[:seeds]
          ", with #{seeds.one? ? "seed" : "seeds"} #{seeds.join(", ")}" if seeds.any?
        end
      end
    end
  end
end
