# frozen_string_literal: true

require_relative "../wording"
require_relative "terminal"

module Tia
  module CLI
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    NOTHING_SELECTED = 3
    NOT_EXECUTABLE = 126
    NOT_FOUND = 127
    INTERRUPTED = 130
    CLOSED_PIPE = 141

    EXIT_STATUSES = {
      SUCCESS => "Success, also when no test is affected",
      FAILURE => "A check failed, or tia could not answer: bad settings, an unknown git ref, no native extension",
      USAGE => "The command line is wrong",
      NOTHING_SELECTED => "`tia select --exit-code` selected nothing",
      NOT_EXECUTABLE => "The command given to `tia run` cannot be executed",
      NOT_FOUND => "The command given to `tia run` was not found",
      INTERRUPTED => "Interrupted by Ctrl-C",
      CLOSED_PIPE => "The reader of the output closed the pipe"
    }.freeze

    # A mistake on the command line.
    class UsageError < StandardError; end

    # A problem that the user can put right, told without a backtrace.
    class Failure < StandardError; end

    # A subclass declares itself with `command` and `option`, and implements `call(operands, **options)`, which returns
    # the exit status.
    class Command
      include Wording

      class << self
        attr_reader :word, :operands, :summary

        def options = @options ||= []

        # The command line that the Rake task passes on, given the task's arguments.
        def rake_arguments(arguments) = arguments

        private

        def command(word, summary, operands: nil)
          @word = word
          @summary = summary
          @operands = operands
        end

        # Takes the arguments of OptionParser#on.
        def option(*definition) = options << definition
      end

      def initialize(out: $stdout, err: $stderr)
        @out = out
        @err = err
      end

      def start(arguments)
        operands, options = parse(arguments)
        return call(operands, **options) unless options[:help]

        out.puts(help)
        SUCCESS
      rescue Failure => e
        say(e.message)
        FAILURE
      end

      def help = parser.help

      # Returns the operands and the options.
      def parse(arguments)
        options = {}
        # A file's name need not be valid text, and the parser would raise on it.
        arguments = arguments.map { |argument| argument.valid_encoding? ? argument : argument.b }
        operands = extract_options(parser, arguments, options)
        [operands, options.transform_keys { |key| key.name.tr("-", "_").to_sym }]
      rescue OptionParser::ParseError => e
        raise UsageError, e.message
      end

      private

      attr_reader :out, :err

      def extract_options(parser, arguments, options) = parser.permute(arguments, into: options)

      def parser
        require "optparse"
        command = self.class
        usage = ["Usage: tia", command.word, ("[OPTIONS]" if command.options.any?), command.operands].compact.join(" ")
        OptionParser.new("#{usage}\n\n#{command.summary}.\n\n", 24) do |parser|
          parser.program_name = "tia"
          parser.version = VERSION
          command.options.each { |definition| parser.on(*definition) }
          parser.on("-h", "--help", "Print this help")
        end
      end

      # Yields the project that the current folder is in. A slow request shows progress, unless that would get in the
      # way of a prompt or of other output.
      def with_project(progress: true)
        require_relative "../project"
        yield progress ? with_progress(Project.new) : Project.new
      rescue LoadError, StandardError => e
        raise unless e.is_a?(LoadError) || (defined?(Tia::Error) && e.is_a?(Tia::Error))

        raise Failure, e.message
      end

      def with_progress(project)
        terminal = Terminal.new(err)
        label = "working on `#{self.class.word}`"
        project.define_singleton_method(:ask) do |command, **options|
          terminal.progress(label) { super(command, **options) }
        end
        project
      end

      def say(message) = err.puts("tia: #{message}")

      def paint(text, color, stream = out) = Terminal.new(stream).paint(text, color)
    end
  end
end
