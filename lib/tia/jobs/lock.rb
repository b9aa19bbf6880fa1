# frozen_string_literal: true

require "etc"
require "fileutils"

module Tia
  class Jobs
    # Lets one parallel run at a time use this machine, for each user. The system releases it when its holder dies.
    # The file is never removed: a new one would let a second run in beside a holder of the old.
    class Lock
      # Tells nested runs that they are inside the holder.
      VARIABLE = "TIA_LOCK"
      private_constant :VARIABLE

      def initialize(err)
        @err = err
      end

      def acquire
        @file = open_file
        return unless @file.flock(File::LOCK_EX | File::LOCK_NB) || wait

        @file.truncate(0)
        @file.pwrite("#{Process.pid} #{Dir.pwd}", 0)
        ENV[VARIABLE] = Process.pid.to_s
      rescue SystemCallError, ArgumentError => e
        @err.puts("tia: going on without the lock for parallel runs: #{e.message}")
      end

      def release = @file&.close

      private

      # A home folder may be shared between machines. Unlike a temporary one, no cleaner removes files from it.
      def open_file
        state = ENV.fetch("XDG_STATE_HOME", "")
        folder = File.join(state.start_with?("/") ? state : File.join(Dir.home, ".local/state"), "tia")
        FileUtils.mkdir_p(folder, mode: 0o700)
        stat = File.stat(folder)
        raise Errno::EACCES, "#{folder} is not private" unless stat.owned? && stat.mode.nobits?(0o022)

        path = File.join(folder, "jobs-#{Etc.uname[:nodename].tr("/", "-")}.lock")
        File.open(path, File::RDWR | File::CREAT | File::NOFOLLOW, 0o600, binmode: true)
      end

      # False if the holder started this run, and so is waiting for it.
      def wait
        pid, folder = holder
        return false if pid && (ENV[VARIABLE] == pid || ancestors.include?(pid))

        who = pid ? " (PID #{pid}, in #{folder.force_encoding("UTF-8").scrub.gsub(/[[:cntrl:]]/, "?")})" : ""
        @err.puts("tia: waiting for another parallel run#{who}; --no-lock starts at once")
        @file.flock(File::LOCK_EX)
      end

      # The holder writes its name just after taking the lock.
      def holder
        sleep 0.05
        @file.read.match(/\A(\d+) (.*)/m)&.captures
      end

      # For a test that starts tia with a clean environment.
      def ancestors
        Enumerator.produce(Process.ppid.to_s) { |pid| parent_of(pid) }.take_while { |pid| pid.to_i.positive? }
      end

      def parent_of(pid)
        return File.binread("/proc/#{pid}/status")[/^PPid:\s*(\d+)/, 1] if File.exist?("/proc/self/status")

        IO.popen(["ps", "-o", "ppid=", "-p", pid], &:read).strip
      rescue SystemCallError
        nil
      end
    end
  end
end
