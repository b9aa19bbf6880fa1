# frozen_string_literal: true

RSpec.describe "dependencies on work done once" do
  it "passes a macro on to the users of the class that called it" do
    write_suite <<~RUBY, { reads: "Form.new.respond_to?(:name)" }
      module Fields
        def field(name) = attr_reader(name)
      end

      class Form
        extend Fields
        field :name
      end
    RUBY
    expect(selected_after_edit("attr_reader", "attr_writer")).to eq(%w[reads])
  end

  it "follows a constant derived from another" do
    write_suite "module A\n  X = 1\nend\nmodule B\n  Y = A::X + 1\nend", { reads: "B::Y.to_s" }
    expect(selected_after_edit("X = 1", "X = 2")).to eq(%w[reads])
  end

  it "passes a lazy load on to every user, not only the first" do
    write_suite 'autoload :Rate, "rate"', { first: "Rate::VALUE.to_s", second: "Rate::VALUE.to_s" }
    write "lib/rate.rb" => %(class Rate\n  VALUE = File.read("rate.txt")\nend), "rate.txt" => "1"
    expect(selected_after { write "rate.txt" => "2" }).to eq(%w[first second])
  end

  it "selects the users of a registry that gains an entry" do
    write_suite <<~RUBY, { counts: "Registry.all.size" }
      module Registry
        def self.all = @all ||= []
      end

      class Csv
        Registry.all << self
      end

      class Json
      end
    RUBY
    expect(selected_after_edit("class Json\n", "class Json\n  Registry.all << self\n")).to eq(%w[counts])
  end

  it "selects the users of a registry that a new hook or a newly used shared group writes to" do
    write_suite "module Registry\n  ALL = []\nend\nclass Base\nend\nclass Heir < Base\nend\n", { reads: "Registry::ALL" }
    write "spec/other_spec.rb" => %(RSpec.describe "other" do\n  shared_examples("x") { Registry::ALL << 1 }\nend\n)
    hook = "class Base\n  def self.inherited(heir) = Registry::ALL << heir\n"
    expect(selected_after_edit("class Base\n", hook)).to eq(%w[reads])
    edit "spec/other_spec.rb", "\nend", %(\n  it_behaves_like "x"\nend)
    expect(tia_rspec.ran).to eq(%w[reads])
  end

  it "does the same for a removed accessor in a list that was handed on, and for a mixin's new hook" do
    write_suite <<~RUBY, { lists: "Registry::NAMES", mixes: "Registry::BASES" }
      module Registry
        NAMES = []
        BASES = []
      end
      module Mixin
      end
      class Form
        attr_reader :one
        Registry::NAMES << instance_methods(false)
      end
      class Page
        include Mixin
      end
    RUBY
    expect(selected_after_edit("  attr_reader :one\n", "")).to eq(%w[lists])
    hook = "  def self.append_features(base) = (Registry::BASES << base; super)\n"
    edit "lib/app.rb", "module Mixin\n", "module Mixin\n#{hook}"
    expect(tia_rspec.ran).to eq(%w[mixes])
  end

  it "passes a group's body on to the tests of its file" do
    write_cart "spec/other_spec.rb" => <<~RUBY
      require "cart"

      RSpec.describe "other" do
        total = Cart.new.total
        it("closes over it") { total }
      end
    RUBY
    expect(selected_after { break_total }).to eq(["closes over it", "totals"])
  end

  it "passes a context hook on to its group" do
    write_suite "module Seed\n  def self.rows = 1\nend", {},
                group: 'context("seeded") { before(:context) { @rows = Seed.rows }; context("in") { it("reads") {} } }'
    expect(selected_after_edit("1", "2")).to eq(%w[reads])
  end

  it "passes the filling of a memo on to later readers" do
    write_suite <<~RUBY, { first: "Settings.all", second: "Settings.all" }
      module Settings
        def self.all = @all ||= build

        def self.build = 1
      end
    RUBY
    expect(selected_after_edit("= 1", "= 2")).to eq(%w[first second])
  end

  it "passes a long-lived thread's work on to the test running meanwhile" do
    write_suite <<~RUBY, { first: "Worker.ask", second: "Worker.ask" }
      module Worker
        JOBS = Queue.new

        def self.answer = 1

        def self.ask
          @thread ||= Thread.new { loop { JOBS.pop << answer } }
          Queue.new.tap { |reply| JOBS << reply }.pop
        end
      end
    RUBY
    expect(selected_after_edit("= 1", "= 2")).to include("first", "second")
  end

  it "records a fork into the test that started it" do
    write_suite "module Job\n  def self.work = 1\nend", { forks: "Process.wait(fork { Job.work; exit!(0) })" }
    expect(selected_after_edit("1", "2")).to eq(%w[forks])
  end

  it "records a Ruby child into the test that started it" do
    write_suite "module App\n  def self.rest = 2\nend",
                { spawns: 'system(RbConfig.ruby, "-Ilib", "-rjob", "-e", "Job.work", exception: true)' }
    write "lib/job.rb" => "module Job\n  def self.work = 1\nend"
    expect(selected_after_edit("2", "3")).to be_empty
    edit "lib/job.rb", "1", "4"
    expect(tia_rspec.ran).to eq(%w[spawns])
  end

  it "makes a test that starts an unknown program depend on the whole tree" do
    write_suite "module Job\n  def self.work = 1\nend", { spawns: 'system("bin/tool", exception: true)' }
    write "bin/tool" => "#!/bin/sh\ntrue\n"
    expect(selected_after_edit("1", "2")).to eq(%w[spawns])
  end
end
