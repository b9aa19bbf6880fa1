# frozen_string_literal: true

module Tia
  module CLI
    # Replaces this process with the test command, set up to record and select. Signals, the terminal and the exit
    # status are then the command's own.
    class Run < Command
      command "run", "Run the affected tests and record them", operands: "-- COMMAND [ARG...]"
      option "--all", "Run and record every test"
      option "--since REF", "Also run what the diff from the merge base with REF touches"

      LIB = File.expand_path("../..", __dir__)
      private_constant :LIB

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

      def call(command, all: false, since: nil)
        raise UsageError, "no test command given, as in `tia run -- rspec`" if command.empty?

        execute(autorun.merge(settings(all, since)), *command)
      end

      private

      # Options after the first operand belong to the test command.
      def extract_options(parser, arguments, options) = parser.order(arguments, into: options)

      def settings(all, since)
        return {} if ENV["TIA"] == "off"

        with_project do |project|
          { "TIA" => all ? "record" : "select", "TIA_ROOT" => project.root.to_s, "TIA_PARENT" => nil,
            "TIA_RUN" => Random.urandom(6).unpack1("H*"), "TIA_SINCE" => since || ENV.fetch("TIA_SINCE", nil) }
        end
      rescue Failure => e
        say(e.message)
        say("running every test, and recording nothing")
        { "TIA" => "off" }
      end

      # RUBYOPT is split at white space and has no quoting, so such a path goes through RUBYLIB.
      def autorun
        return { "RUBYOPT" => prefixed("RUBYOPT", "-r#{LIB}/tia/autorun.rb", " ") } unless LIB.match?(/\s/)

        { "RUBYOPT" => prefixed("RUBYOPT", "-rtia/autorun", " "),
          "RUBYLIB" => prefixed("RUBYLIB", LIB, File::PATH_SEPARATOR) }
      end

      def prefixed(variable, value, separator) = [value, ENV.fetch(variable, "")].reject(&:empty?).join(separator)

      # The pair keeps Ruby from handing a one-word command to a shell.
      def execute(environment, program, *)
        exec(environment, [program, program], *)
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
