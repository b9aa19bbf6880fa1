# frozen_string_literal: true

require "io/nonblock"
require "json"
require "timeout"
require "tmpdir"

# Headless Chromium, driven through the DevTools protocol on a pair of pipes.
class Browser
  NAMES = %w[chromium chromium-browser google-chrome].freeze
  FLAGS = %w[--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync
             --disable-background-networking --disable-component-update --window-size=1300,900].freeze

  def self.executable
    paths = ENV.fetch("PATH").split(File::PATH_SEPARATOR).product(NAMES).map { |parts| File.join(*parts) }
    ENV.fetch("CHROMIUM") { paths.find { |path| File.executable?(path) } }
  end

  def self.open(path)
    Dir.mktmpdir("chromium") do |profile|
      browser = new(profile)
      browser.visit(path)
      yield browser
    ensure
      browser&.close
    end
  end

  # Uncaught exceptions and breaches of the page's policy.
  attr_reader :errors

  def initialize(profile)
    commands, @commands = IO.pipe
    @answers, answers = IO.pipe
    [commands, answers].each { |pipe| pipe.nonblock = false }
    flags = [*FLAGS, "--user-data-dir=#{profile}", *("--no-sandbox" if Process.euid.zero?)]
    @pid = spawn(self.class.executable, *flags, 3 => commands, 4 => answers, %i[out err] => File::NULL, pgroup: true)
    [commands, answers].each(&:close)
    @errors = []
    @id = 0
  end

  def visit(path)
    target = call("Target.createTarget", url: "about:blank").fetch("targetId")
    @session = call("Target.attachToTarget", targetId: target, flatten: true).fetch("sessionId")
    %w[Page Runtime Log].each { |domain| call("#{domain}.enable") }
    call("Page.navigate", url: "file://#{path}")
    Timeout.timeout(120) { sleep 0.02 until run('location.protocol === "file:" && document.readyState === "complete"') }
  end

  def run(script)
    answer = call("Runtime.evaluate", expression: script, returnByValue: true, awaitPromise: true)
    answer["exceptionDetails"] ? raise(answer.inspect) : answer.dig("result", "value")
  end

  def texts(selector) = run("[...document.querySelectorAll(#{selector.to_json})].map((node) => node.innerText)")

  def click(selector) = run("document.querySelector(#{selector.to_json}).click()")

  def type(selector, text)
    run("document.querySelector(#{selector.to_json}).select()")
    call("Input.insertText", text:)
  end

  def prefer(scheme) = call("Emulation.setEmulatedMedia", features: [{ name: "prefers-color-scheme", value: scheme }])

  def call(method, **params)
    @commands.write("#{JSON.generate({ id: @id += 1, method:, params:, sessionId: @session }.compact)}\0")
    Timeout.timeout(120) do
      loop do
        message = JSON.parse(@answers.readline("\0", chomp: true))
        @errors << message if %w[Runtime.exceptionThrown Log.entryAdded].include?(message["method"])
        return message.fetch("result") { raise message.inspect } if message["id"] == @id
      end
    end
  end

  def close
    Process.kill("KILL", -@pid)
    Process.wait(@pid)
    [@commands, @answers].each(&:close)
  end
end
