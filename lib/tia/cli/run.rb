# frozen_string_literal: true

module Tia
  module CLI
    # Replaces this process with the test command, set up to record and select. Signals, the terminal and the exit
    # status are then the command's own. With --jobs, it stays to supervise several copies instead.
    class Run < Command
      command "run", "Run the affected tests and record them", operands: "-- COMMAND [ARG...]"
      option "--all", "Run and record every test"
      option "--since REF", "Also run what the diff from the merge base with REF touches"
      option "--shard I/N", "Run only the Ith of N parts, which take about equally long"
      option "--plan FILE", "Run what `tia select --format json` wrote to FILE"
      option "-j", "--jobs N|auto", "Start N copies of the command, each with a part of the tests"
      option "--no-lock", "With --jobs, do not wait for another parallel run to end"

      LIB = File.expand_path("../..", __dir__)
      # What an enclosing run set up is not for this one.
      INTERNAL = %w[TIA_PARENT TIA_SPLIT TIA_EVENTS].to_h { |name| [name, nil] }.freeze
      private_constant :LIB, :INTERNAL

      class << self
        # `rake tia:run` works without arguments.
        def rake_arguments(arguments)
          operands, = new.parse(arguments)
          operands.empty? ? [*(arguments - ["--"]), "--", *usual_command] : arguments
        end

        private

        def usual_command
          return ["rspec"] if File.exist?(".rspec") || File.exist?("spec/spec_helper.rb")
          return ["bin/rails", "test"] if File.exist?("bin/rails")

          File.directory?("spec") && !File.directory?("test") ? ["rspec"] : %w[rake test]
        end
      end

      # OptionParser gives `false` for a --no- option that is present.
      def call(command, jobs: nil, no_lock: nil, **)
        raise UsageError, "no test command given, as in `tia run -- rspec`" if command.empty?

        count = Numbers.jobs(jobs) if jobs
        settings = settings(**)
        project = open_project
        return execute(autorun.merge("TIA" => "off"), *command) unless project
        return supervise(project, settings, command, count, lock: no_lock.nil? && count != 1) if jobs

        execute(launch(project, settings).fetch(:variables), *command)
      end

      private

      # Options after the first operand belong to the test command.
      def extract_options(parser, arguments, options) = parser.order(arguments, into: options)

      def settings(all: false, since: ENV.fetch("TIA_SINCE", nil), shard: variable("TIA_SHARD"),
                   plan: variable("TIA_PLAN"), audit: variable("TIA") == "audit")
        raise UsageError, "a plan says what to run; give --all to `tia select` instead" if all && plan

        { "TIA" => (audit && "audit") || (all ? "record" : "select"), "TIA_SINCE" => since,
          "TIA_SHARD" => shard && Numbers.shard(shard), "TIA_PLAN" => plan && File.expand_path(plan) }
      end

      # A run that a test starts is no part of that test's shard.
      def variable(name) = ENV.key?("TIA_PARENT") || ENV.fetch(name, "").empty? ? nil : ENV.fetch(name)

      def open_project
        with_project(&:itself) unless ENV["TIA"] == "off"
      rescue Failure => e
        say(e.message)
        say("running every test, and recording nothing")
        nil
      end

      # Returns the variables for every process, and what each worker needs besides.
      def launch(project, settings, workers: nil)
        since, shard, plan = settings.values_at("TIA_SINCE", "TIA_SHARD", "TIA_PLAN")
        answer = project.ask(:launch, id: Random.urandom(6).unpack1("H*"), all: settings["TIA"] != "select",
                                      since: since && since.empty? ? nil : since, shard:, plan:, workers:)
        answer[:notes].each { |note| say(note) }
        variables = answer[:variables].transform_keys(&:name)
        answer.merge(variables: { **autorun, **INTERNAL, **settings, "TIA_ROOT" => project.root.to_s, **variables })
      rescue Tia::Error => e
        raise Failure, e.message
      end

      # The tests are chosen only once the lock is held, since files may change during the wait.
      def supervise(project, settings, command, count, lock:)
        require_relative "../jobs"
        Jobs.reserve(lock:, err:) do |folder|
          launched = launch(project, settings, workers: { count:, folder:, words: command })
          jobs = Jobs.new(project, folder, out:, err:)
          starting(command.first) { jobs.run(command, **launched.slice(:variables, :workers)) }
        end
      end

      # RUBYOPT is split at white space and has no quoting, so such a path goes through RUBYLIB.
      def autorun
        return { "RUBYOPT" => prefixed("RUBYOPT", "-r#{LIB}/tia/autorun.rb", " ") } unless LIB.match?(/\s/)

        { "RUBYOPT" => prefixed("RUBYOPT", "-rtia/autorun", " "),
          "RUBYLIB" => prefixed("RUBYLIB", LIB, File::PATH_SEPARATOR) }
      end

      def prefixed(variable, value, separator) = [value, ENV.fetch(variable, "")].reject(&:empty?).join(separator)

      # The pair keeps Ruby from handing a one-word command to a shell.
      def execute(environment, program, *rest) = starting(program) { exec(environment, [program, program], *rest) }

      def starting(program)
        yield
      rescue Errno::EPIPE
        raise
      rescue Errno::ENOENT
        hint = " (it is not given to a shell; use `sh -c` for one)" if program.match?(/[\s=]/)
        say("command not found: #{program}#{hint}")
        NOT_FOUND
      rescue SystemCallError => e
        say("cannot run the command: #{e.message}")
        NOT_EXECUTABLE
      end
    end
  end
end
