# frozen_string_literal: true

RSpec.describe "the extension, in a hostile VM" do
  library = <<~RUBY
    class Thing
      def value = @value ||= 100
    end
  RUBY

  def selected = tia("select", "--format", "ids").out.split

  # The example passes under `env`, is recorded in silence, and alone is selected by an edit to what it called.
  define_method(:expect_dependency) do |body, env: {}, boot: ""|
    write_suite "#{boot}\n#{library}", { uses: body }
    expect(record(env:).err.lines.grep(/^tia:/)).to contain_exactly(/\Atia: ran 2 tests/)
    edit "lib/app.rb", "||= 100", "||= 200"
    expect(tia_rspec(env:)).to have_attributes(status: 0, ran: %w[uses])
  end

  {
    "GC.stress" => "GC.stress = true; Class.new(Thing).new.value; File.exist?('x'); GC.stress = false",
    "compaction" => "GC.auto_compact = true; a = Thing.new; GC.verify_compaction_references(toward: :empty); a.value",
    "fibers that never finish" => "50.times { Fiber.new { Fiber.yield Thing.new.value }.resume }",
    "a fork from a thread" => "Thread.new { Process.wait(fork { Thing.new.value; exit!(0) }) }.join"
  }.each do |name, body|
    it("loses no dependency under #{name}") { expect_dependency body }
  end

  it "loses no dependency in code that YJIT compiled for an earlier test", if: defined?(RubyVM::YJIT) do
    calls = "500.times { run }; expect(RubyVM::YJIT).to be_enabled"
    write_suite "#{library}def run = Thing.new.value", { warms: calls, uses: "run" }
    record env: { "RUBY_YJIT_ENABLE" => "1" }
    edit "lib/app.rb", "100", "200"
    expect(selected).to eq(%w[spec/app_spec.rb[1:1] spec/app_spec.rb[1:2]])
  end

  it "loses no dependency under M:N threads, which change native threads and fork" do
    expect_dependency <<~RUBY, env: { "RUBY_MN_THREADS" => "1" }
      Array.new(20) { Thread.new { 5.times { File.exist?("x"); sleep 0.001 } } }.each(&:join)
      Thread.new { Process.wait(fork { Thread.new { Thing.new.value }.join; exit!(0) }) }.join
    RUBY
  end

  it "ties the tests from a Ractor's start onwards to every file" do
    ractors = "Array.new(4) { Ractor.new { 200.times { File.exist?('x'); Thing.new.value } } }"
    write_suite library, { earlier: "1", uses: "#{ractors}.each { |r| r.respond_to?(:value) ? r.value : r.take }" }
    expect(selected_after_edit("100", "200")).to eq(%w[bystander uses])
  end

  it "loses no dependency to the debug gem, whether it steps through a method or calls one at a breakpoint" do
    write_suite "require 'debug'\n#{library}", { steps: "debugger(pre: 'step ;; step ;; continue')\nThing.new.value",
                                                 calls: "debugger(do: 'p Thing.new.value + 23')" }
    env = { "RUBY_DEBUG_NO_RELINE" => "1", "RUBY_DEBUG_HISTORY_FILE" => File::NULL, "RUBY_DEBUG_NO_COLOR" => "1" }
    run = tia_rspec(env:)
    expect(run).to have_attributes(status: 0, out: include("Thing#value", "=> 123", "3 examples, 0 failures"))
    edit "lib/app.rb", "100", "200"
    expect(tia("select", "--format", "ids", env:).out.split).to eq(%w[spec/app_spec.rb[1:1] spec/app_spec.rb[1:2]])
  end

  it "does not grow with 100,000 throwaway classes and evals", :measures do
    write_suite library, { churns: <<~'RUBY' }
      2.times do |half|
        50_000.times { |n| Class.new(Thing) { class_eval("def a = #{n}") }.new.a }
        GC.start
        warn "objects #{GC.stat(:heap_live_slots)}, kB #{File.read("/proc/self/status")[/VmRSS:\s*(\d+)/, 1] rescue 0}"
      end
      Class.new(Thing).new.value
    RUBY
    early, late = record.err.scan(/objects (\d+), kB (\d+)/).map { |figures| figures.map(&:to_i) }
    # Ruby 3.2.2 itself leaks 100 bytes in each `InstructionSequence#to_a`, which tia calls for each eval.
    leaked = RUBY_VERSION < "3.3" ? 5_000 : 0
    expect(late.zip(early).map { |after, before| after - before }).to match([be < 5_000, be < 4_000 + leaked])
    expect(Dir[project.path(".tia/*.*")].sum { |file| File.size(file) }).to be < 50_000
    edit "lib/app.rb", "100", "200"
    expect(selected).to eq(%w[spec/app_spec.rb[1:1]])
  end

  describe "when it panics" do
    # No file has this number, so the core indexes out of bounds.
    panic = "Tia::Native.memo_sites(1 << 30)"

    it "warns once and runs every test" do
      write_suite "#{panic} if File.exist?('.git/panic')", { uses: "1" }
      record
      write ".git/panic" => ""
      run = tia_rspec
      expect(run).to have_attributes(status: 0, ran: %w[bystander uses])
      expect(run.err.lines).to contain_exactly(/\Atia: internal error: index out of bounds/)
    end

    it "vouches only for the tests that had finished, and leaves the exit status to the suite" do
      write_suite "", { earlier: "1", panics: panic, fails: "raise" }
      expect(tia_rspec).to have_attributes(status: 1, failed: %w[fails], err: /internal error/)
      expect(selected).to eq((2..4).map { |number| "spec/app_spec.rb[1:#{number}]" })
    end
  end
end
