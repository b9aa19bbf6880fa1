# frozen_string_literal: true

require "rake"
require "rbconfig"
require "shellwords"
require_relative "cli"

module Tia
  # Defines a Rake task for each command. A task's argument is the rest of the command line:
  #
  #   rake "tia:run[--all -- rspec spec/models]"
  module RakeTask
    extend Rake::DSL

    EXECUTABLE = File.expand_path("../../exe/tia", __dir__)
    private_constant :EXECUTABLE

    class << self
      def define
        CLI::COMMANDS.each do |word, command|
          next if Rake::Task.task_defined?("tia:#{word}")

          desc command.summary
          # Rake splits its arguments at commas.
          task("tia:#{word}", [:arguments]) { |_, arguments| invoke(command, arguments.to_a.join(",")) }
        end
      end

      private

      # In a process of its own, since `tia run` replaces the one it is in and Rake may have more tasks to run.
      def invoke(command, line)
        arguments = command.rake_arguments(Shellwords.split(line))
        exit(Process.last_status.exitstatus || 1) unless system(RbConfig.ruby, EXECUTABLE, command.word, *arguments)
      rescue CLI::UsageError, ArgumentError => e
        warn "tia: #{e.message}"
        exit CLI::USAGE
      end
    end
  end
end

Tia::RakeTask.define
