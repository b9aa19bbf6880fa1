# frozen_string_literal: true

RSpec.describe "the extension, in a hostile VM" do
  library = <<~RUBY
    class Thing
      def value = @value ||= 100
    end
  RUBY
  {
    "GC.stress" => [{}, "GC.stress = true; Class.new(Thing).new.value; File.exist?('x'); GC.stress = false"],
    "compaction" => [{},
                     "GC.auto_compact = true; a = Thing.new; GC.verify_compaction_references(toward: :empty); a.value"],
    "YJIT" => [{ "RUBY_YJIT_ENABLE" => "1" }, "2000.times { Thing.new.value }"],
    "M:N threads" => [{ "RUBY_MN_THREADS" => "1" },
                      "Array.new(20) { Thread.new { Thread.pass; Thing.new.value } }.each(&:join)"],
    "fibers that never finish" => [{}, "50.times { Fiber.new { Fiber.yield Thing.new.value }.resume }"],
    "a Ractor" => [{},
                   "r = Ractor.new { File.exist?('x'); Thing.new.value }; r.respond_to?(:value) ? r.value : r.take"],
    "a fork from a thread" => [{}, "Thread.new { Process.wait(fork { Thing.new.value; exit!(0) }) }.join"],
    "throwaway classes and evals" => [{}, "20_000.times { Class.new(Thing) { class_eval('def a = 1') }.new.value }"]
  }.each do |name, (env, body)|
    it "loses no dependency under #{name}" do
      write_suite library, { uses: body }
      expect(record(env:).err).not_to include("internal error")
      edit "lib/app.rb", "100", "200"
      expect(tia_rspec(env:)).to have_attributes(status: 0, ran: include("uses"))
    end
  end
end
