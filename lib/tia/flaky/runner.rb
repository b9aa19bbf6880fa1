# frozen_string_literal: true

require "rbconfig"
require "tmpdir"

module Tia
  module Flaky
    # Makes the runs and trials that the core asks for, each through `tia run --all` with the witness attached.
    class Runner
      CHECKOUT = File.expand_path("../../..", __dir__)
      # So that the order of a trial follows from its seed.
      SERIAL = { "MT_CPU" => "1", "PARALLEL_WORKERS" => "1" }.freeze
      LAST_LINES = 20
      private_constant :CHECKOUT, :SERIAL, :LAST_LINES

      # The block is given remarks on progress.
      def initialize(project, command, &say)
        @project = project
        @command = command
        @say = say
      end

      # Returns the core's report.
      def repeat(runs:, seed: nil, jobs: nil)
        in_folder do
          statuses = []
          loop do
            step = @project.ask(:flaky_step, folder: @folder, runs:, seed:, words: @command)
            case step[:step]
            when "run" then statuses << run(step, runs, jobs)
            when "trial" then examine(step)
            else break close(step.except(:step), statuses)
            end
          end
        end
      end

      # Runs only these tests, as a trial does, with the output shown. Returns the exit status.
      def only(tests, seed:)
        in_folder do
          log = File.join(@folder, "trial")
          status = trial(tests.map { |test| test.delete_prefix("./").delete_prefix("#{@project.root}/") }, seed, log)
          raise Error, "the command ran none of these tests" if status.zero? && File.empty?(log)

          status
        end
      end

      private

      def in_folder
        Dir.mktmpdir("flaky") do |folder|
          @folder = folder
          yield
        end
      end

      def run(step, runs, jobs)
        @say.call("run #{step[:number]} of #{runs}")
        status = start(step[:log], step[:seed], options: jobs ? ["--jobs", jobs] : [], **quietly(step[:output]))
        return status unless step[:number] == 1 && File.empty?(step[:log])

        output = File.read(step[:output]).scrub.lines.last(LAST_LINES).join
        raise Error, "the command ran no RSpec or Minitest test, and exited with status #{status}\n#{output}".chomp
      end

      def examine(step)
        @say.call("looking into #{step[:subject]}") unless step[:subject] == @subject
        @subject = step[:subject]
        trial(*step[:trial].values_at(:tests, :seed), step[:log], **quietly(File::NULL))
      end

      # A trial is meant to fail, so it records into a map of its own.
      def trial(tests, seed, log, **)
        File.binwrite("#{log}.plan", tests.map(&:b).join("\x1e"))
        start(log, seed, environment: { **SERIAL, "TIA_DIR" => File.join(@folder, "map") }, **)
      end

      def quietly(output) = { in: File::NULL, %i[out err] => [output, "w"] }

      def start(log, seed, environment: {}, options: [], **streams)
        File.write(log, "")
        seeds = seed ? { "TIA_SEED" => seed.to_s, "SEED" => seed.to_s } : {}
        wait(spawn({ "TIA" => nil, "TIA_WITNESS" => log, **witness, **seeds, **environment },
                   RbConfig.ruby, "#{CHECKOUT}/exe/tia", "run", "--all", *options, "--", *@command, streams))
      end

      # RUBYOPT has no quoting, so a path with white space goes through RUBYLIB.
      def witness
        lib = "#{CHECKOUT}/lib"
        options, paths = ENV.values_at("RUBYOPT", "RUBYLIB")
        return { "RUBYOPT" => "-r#{lib}/tia/flaky/witness.rb #{options}" } unless lib.match?(/\s/)

        { "RUBYOPT" => "-rtia/flaky/witness #{options}", "RUBYLIB" => [lib, *paths].join(File::PATH_SEPARATOR) }
      end

      def wait(pid)
        status = Process.wait2(pid).last
        status.exitstatus || (128 + status.termsig)
      rescue SignalException => e
        # A terminal has sent its Ctrl-C to the command too, and a second one would cut its clean-up short.
        Process.kill(e.signo, pid) unless e.is_a?(Interrupt) && $stdin.tty?
        Process.wait(pid)
        raise
      end

      # Only the output of a run that went wrong is kept.
      def close(report, statuses)
        runs = report[:runs].zip(statuses).map do |run, status|
          next { **run, status: } unless status.zero? && run[:failures].zero?

          FileUtils.rm_f(run[:output])
          { **run, status:, output: nil }
        end
        { **report, runs: }
      end
    end
  end
end
