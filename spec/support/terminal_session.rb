# frozen_string_literal: true

require "pty"
require "timeout"

# A command in a SampleProject, on a terminal of its own.
class TerminalSession
  def self.open(project, command, env: {})
    session = new(project, command, env)
    yield session
  ensure
    session&.close
  end

  def initialize(project, command, env)
    variables = project.__send__(:environment).merge("TERM" => "xterm", "NO_COLOR" => nil, **env)
    @screen, @keyboard, @pid = PTY.spawn(variables, *command, chdir: project.root, unsetenv_others: true)
    @unread = +""
  end

  # Returns what is printed from now on, up to and with the text.
  def await(text)
    Timeout.timeout(60, RuntimeError, "no #{text.inspect}") do
      @unread << @screen.readpartial(4096) until @unread.include?(text)
    end
    @unread.slice!(0, @unread.index(text) + text.size)
  end

  def press(keys) = @keyboard.write(keys)

  # Returns the rest of the output and the exit status.
  def finish
    Timeout.timeout(60) { loop { @unread << @screen.readpartial(4096) } }
  rescue Errno::EIO, EOFError
    [@unread, (@status = Process.wait2(@pid).last).exitstatus]
  end

  def close
    Process.kill("KILL", -@pid) && Process.wait(@pid) unless @status
    [@screen, @keyboard].each(&:close)
  end
end
