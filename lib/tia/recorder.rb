# frozen_string_literal: true

module Tia
  # What adapters talk to. An internal error stops recording and skipping, and is told at exit, never raised.
  module Recorder
    STREAM = $stderr
    MODES = %w[record select audit off].freeze
    HANDLE_INTERRUPT = Thread.method(:handle_interrupt)
    DEFERRED = { Object => :never }.compare_by_identity.freeze
    private_constant :STREAM, :MODES, :HANDLE_INTERRUPT, :DEFERRED

    class << self
      # The project's root, once attached.
      attr_reader :root

      def tests_begun = @tests_begun || 0

      def attach
        return if @mode

        @mode = ENV.fetch("TIA", "").then { |mode| mode.empty? ? "record" : mode }
        tell("TIA=#{@mode} is none of #{MODES.join(", ")}; running every test") unless MODES.include?(@mode)
        @filters = @mode == "select" || %w[TIA_SHARD TIA_SPLIT].any? { |name| !ENV.fetch(name, "").empty? }
        start unless @mode == "off"
      rescue StandardError, ScriptError => e
        tell("#{e.message}; running every test")
      end

      # False in a child that a test started, whose own tests are left alone.
      def recording? = !@root.nil? && Native.state == :recording

      def selecting? = @filters && recording?

      def partial? = @partial || false

      def skip?(file, id) = selecting? && Native.skips(file, id) && (@partial = true)

      def prune(file)
        outlast_runner
        requires = selecting? && Native.prune(file)
        return unless requires

        @partial = true
        requires.map { |relative, target| [relative ? :require_relative : :require, target] }
      end

      # The turn of a spare file, which must run after all others, and only unless it is `taken?` by then.
      def defer(file) = (Native.defer(file) if selecting?)

      def taken?(file) = Native.is_taken(file) && (@partial = true)

      def list(file, ids)
        outlast_runner
        Native.list(file, ids) if recording?
      end

      def test(file:, id:, title:, work: [], always: false)
        handle, threads = guard { begin_test(file, id, title, work, always) } if recording?
        outcome = yield
      ensure
        guard { end_test(handle, threads, outcome) } if handle
      end

      def result(file:, id:, title:, outcome:) = test(file:, id:, title:) { outcome }

      # What the block does counts for whoever depends on the work of this name. If `exclusive`, for nobody else.
      def within(name, exclusive: true)
        handle = guard { Native.begin_work([:work, name], exclusive) }
        yield
      ensure
        Native.end_work(handle) if handle
      end

      # Makes whatever is running depend on a key. The kinds are those of `Kind` in the core, in snake case.
      def depend(kind, name) = guard { kind == :files ? Native.declare(name) : Native.depend([kind, name]) }

      # Makes one key depend on another. Each is a kind and a name.
      def link(from, to) = guard { Native.link(from, to) }

      def spoil(name = nil)
        link(name ? [:work, name] : [:boot, ""], [:always, "its last run had an error outside the tests"])
      end

      # Also called by the extension, before `exit!` and `exec`.
      def finish
        return unless @root

        guard { survey(:finish) if Native.has_results }
        Native.finish.each { |line| tell(line) }
        [Tracing, Integrations].each(&:stop) if Native.state == :off
        failure = Native.failure
        tell("#{failure}; nothing was recorded or skipped from there on") if failure
      end

      # A timeout from another thread must wait, or it would be taken for an error of ours and lost.
      def guard
        return unless @root

        HANDLE_INTERRUPT.call(DEFERRED) do
          yield
        rescue StandardError, ScriptError => e
          trapped = from_trap?(e)
          Native.fail(trapped ? "a signal's handler raised" : "internal error: #{e.class}: #{e.message}")
          raise if trapped
        end
      end

      private

      # A signal's handler cannot be held back. It shows as a block that our code did not call.
      def from_trap?(error)
        inner = error.backtrace_locations.to_a.take_while { |at| at.path != __FILE__ || at.base_label != "guard" }
        inner.reject { |at| at.path.to_s.start_with?(__dir__, "<internal:") }.last&.label&.start_with?("block")
      end

      def start
        %w[native environment integrations probes].each { |name| require_relative name }
        %w[foreign threads tracing].each { |name| require_relative "recorder/#{name}" }
        @root = Native.attach(Environment.describe)
        early = runner_follows?
        at_exit { early && !@started && recording? ? @late = true : finish }
        guard do
          Probes.install
          Tracing.start
          Integrations.start
        end
      end

      # A runner's exit hook comes after ours if it was registered first.
      def runner_follows?
        (defined?(::Minitest) && ::Minitest.class_variable_defined?(:@@installed_at_exit) &&
          ::Minitest.class_variable_get(:@@installed_at_exit)) ||
          (defined?(::RSpec::Core::Runner) && ::RSpec::Core::Runner.installed_at_exit?)
      end

      def outlast_runner
        at_exit { finish } if @late && !@started
        @started = true
      end

      def survey(moment)
        Integrations.reach(moment)
        Native.add_foreign(Foreign.names)
      end

      def begin_test(file, id, title, work, always)
        outlast_runner
        Tracing.catch_up
        Probes.catch_up { nil }
        @tests_begun = tests_begun + 1
        survey(:first_test) if @tests_begun == 1
        inherits = work.map { |name| [:work, name] }.concat(Threads.inherited_work)
        inherits << [:always, "it is tagged to always run"] if always
        [Native.begin_test(file, id, title, inherits), Threads.before_test]
      end

      def end_test(handle, threads, outcome)
        Tracing.catch_up
        Probes.catch_up { depend(:tree, "may start a program on a terminal") }
        Threads.after_test(threads)
        Native.end_test(handle, outcome)
      end

      def tell(line)
        STDOUT.flush # rubocop:disable Style/GlobalStdStream
        STREAM.write("tia: #{line}\n")
      rescue IOError, SystemCallError
        # A closed stream must not alter how the suite exits.
      end
    end
  end
end
