# frozen_string_literal: true

require_relative "version"
require_relative "cli/command"
Dir.glob("cli/*.rb", base: __dir__).each { |file| require_relative file }

module Tia
  # The `tia` executable. To add a command, write a subclass of Command in cli/: the help and the Rake tasks
  # follow. A command requires what it needs when it is called, to keep the others quick to start.
  module CLI
    COMMANDS = Command.subclasses.sort_by(&:word).to_h { |command| [command.word, command] }.freeze

    class << self
      # Returns the exit status.
      def start(arguments, out: $stdout, err: $stderr)
        dispatch(arguments, out, err).tap { out.flush }
      rescue Errno::EPIPE
        CLOSED_PIPE
      rescue Interrupt
        INTERRUPTED
      end

      private

      def dispatch(arguments, out, err)
        word, *rest = arguments
        case word
        when "--version", "-v", "version" then out.puts("tia #{VERSION}")
        when "--help", "-h", "help" then out.puts(rest.empty? ? help : find(rest.first).new.help)
        else return find(word).new(out:, err:).start(rest)
        end
        SUCCESS
      rescue UsageError => e
        err.puts("tia: #{e.message}", "Try `#{["tia", COMMANDS[word]&.word, "--help"].compact.join(" ")}`.")
        USAGE
      end

      def find(word)
        raise UsageError, "no command given; the commands are #{COMMANDS.keys.join(", ")}" unless word

        COMMANDS.fetch(word) do
          raise UsageError, "unknown command #{word.inspect}; the commands are #{COMMANDS.keys.join(", ")}"
        end
      end

      def help
        width = COMMANDS.keys.map(&:size).max
        <<~TEXT
          Usage: tia COMMAND [OPTIONS]

          Runs only the tests that a change can affect.

          Commands:
          #{COMMANDS.map { |word, command| "    #{word.ljust(width)}  #{command.summary}" }.join("\n")}

          Exit status:
          #{EXIT_STATUSES.map { |status, meaning| "    #{status.to_s.ljust(3)}  #{meaning}" }.join("\n")}
              Once `tia run` has started its command, it exits as that command does.

          `tia COMMAND --help` lists a command's options, and `tia --version` prints the version.
        TEXT
      end
    end
  end
end
