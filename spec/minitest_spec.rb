# frozen_string_literal: true

RSpec.describe "Minitest" do
  def minitest(*, **) = tia_ruby("test/cart_test.rb", "--verbose", *, **)

  def write_tests(body = "", top: "")
    write "lib/cart.rb" => ProjectHelpers::CART.fetch("lib/cart.rb"), "test/cart_test.rb" => <<~RUBY
      require "minitest/autorun"
      require "cart"
      #{top}
      class CartTest < Minitest::Test
        #{body}
        def test_total = assert_equal(10, Cart.new.total)
        def test_label = assert_equal("cart", Cart.new.label)
      end
    RUBY
  end

  it "runs only the affected tests" do
    write_tests
    expect(minitest.ran).to eq(%w[CartTest#test_label CartTest#test_total])
    expect(minitest).to have_attributes(status: 0, ran: [])
    break_total
    expect(tia("select", "--format", "ids").out).to eq("test/cart_test.rb[CartTest#test_total]\n")
    expect(minitest).to have_attributes(status: 1, ran: %w[CartTest#test_total])
  end

  %w[minitest/autorun cart].each do |feature|
    it "records when required just before #{feature}, and skips only with TIA=select" do
      write_tests
      edit "test/cart_test.rb", %(require "#{feature}"), %(require "tia/minitest"\nrequire "#{feature}")
      runs = [{}, {}, { "TIA" => "select" }].map do |env|
        with_gem(SampleProject::RUBY, "-Ilib", "test/cart_test.rb", "--verbose", env:)
      end
      expect(runs.map { |run| run.ran.size }).to eq([2, 2, 0])
    end
  end

  it "reruns failed, skipped and tagged tests" do
    write_tests <<~RUBY
      def self.tia_always = [:test_label, /clock/]
      def test_the_clock = pass
      def test_fails = flunk
      def test_skips = skip
    RUBY
    minitest
    expect(minitest.ran).to eq(%w[fails label skips the_clock].map { |name| "CartTest#test_#{name}" })
  end

  it "passes when a filter matches only skipped tests, and treats a mistyped one as Minitest does" do
    write_tests
    minitest
    expect(minitest("-n", "test_total")).to have_attributes(status: 0, ran: [])
    plain = project.run(SampleProject::RUBY, "-Ilib", "test/cart_test.rb", "-n", "test_typo")
    expect(minitest("-n", "test_typo").status).to eq(plain.status)
  end

  it "finds a skipped test by its line", if: Gem.find_files("minitest/sprint.rb").any? do
    write_tests
    minitest
    by_line = -> { tia_ruby(Gem.bin_path("minitest", "minitest"), "test/cart_test.rb:6", "--verbose") }
    expect(by_line.call).to have_attributes(status: 0, ran: [])
    break_total
    expect(by_line.call).to have_attributes(status: 1, ran: %w[CartTest#test_total])
  end

  it "keeps the order that a seed gives" do
    write_tests top: %w[A B C D E].map { "class #{_1}Test < Minitest::Test; def test_a = pass; end" }.join("\n")
    plain = project.run(SampleProject::RUBY, "-Ilib", "test/cart_test.rb", "--verbose", "--seed", "3")
    expect(minitest("--seed", "3").out.scan(/\w+#\w+/)).to eq(plain.out.scan(/\w+#\w+/))
  end

  it "tells apart spec classes with one name" do
    write_tests top: <<~RUBY
      describe("Twin") { it("works") { _(Cart.new.label).must_equal "cart" } }
      describe("Twin") { it("works") { _(Cart.new.total).must_equal 10 } }
    RUBY
    minitest
    break_total
    expect(tia("select", "--format", "ids").out.scan(/Twin.*works/)).to eq(["Twin(2)#test_0001_works"])
    expect(minitest.ran).to eq(%w[CartTest#test_total Twin#test_0001_works])
  end

  it "gives a test to the file that added it to a class" do
    write_tests
    write "test/more_test.rb" => <<~RUBY
      require_relative "cart_test"

      class CartTest
        def test_more = assert(Cart.new.total)
      end
    RUBY
    tia_ruby("test/more_test.rb")
    break_total
    expect(tia("select", "--format", "ids").out).to include("test/more_test.rb[CartTest#test_more]")
  end

  it "stops selecting a file that defines no class, until it does" do
    write_tests top: 'require_relative "maybe_test"'
    write "test/maybe_test.rb" => "class MaybeTest < Minitest::Test; def test_a = pass; end if Cart.new.total > 10"
    minitest
    expect(tia("select").out).to be_empty
    break_total
    expect(tia("select").out).to include("test/maybe_test.rb")
  end

  it "records tests that run on threads" do
    write_tests "parallelize_me!"
    minitest(env: { "MT_CPU" => "2" })
    expect(minitest(env: { "MT_CPU" => "2" }).ran).to be_empty
    break_total
    expect(minitest(env: { "MT_CPU" => "2" })).to have_attributes(status: 1, ran: include("CartTest#test_total"))
  end

  it "records tests that an executor runs in forks" do
    write_tests "parallelize_me!", top: <<~RUBY
      class Forks
        def shutdown = nil

        def <<((klass, name, reporter))
          reporter.prerecord(klass, name)
          IO.pipe do |reader, writer|
            Process.wait(fork { Marshal.dump(klass.new(name).run, writer) && exit!(0) })
            reporter.record(Marshal.load(reader))
          end
        end
      end
      Minitest.parallel_executor = Forks.new
    RUBY
    minitest
    break_total
    expect(minitest).to have_attributes(status: 1, ran: %w[CartTest#test_total])
  end

  it "covers an override of `run`, and lets a plugin alias it" do
    write_tests "def run = super.tap { |result| result.failures << Minitest::Assertion.new if name =~ /label/ }",
                top: "class Minitest::Test; alias plain_run run; def run = plain_run; end"
    minitest
    expect(minitest).to have_attributes(status: 1, ran: %w[CartTest#test_label])
  end

  it "leaves alone the tests that a test runs" do
    write_tests <<~RUBY
      def self.tia_always = :test_meta

      def test_meta
        assert_equal 3, CartTest.runnable_methods.size
        refute Class.new(Minitest::Test) { def test_inner = flunk }.new(:test_inner).run.passed?
      end
    RUBY
    minitest
    expect(minitest).to have_attributes(status: 0, ran: %w[CartTest#test_meta])
  end

  it "does not trust what a class says about itself" do
    write_tests "def self.name = rand.to_s\ndef self.hash = raise"
    minitest
    expect(minitest).to have_attributes(status: 0, out: include("0 runs"))
  end

  it "works through `rake test`" do
    write_tests
    write "Rakefile" => %(require "rake/testtask"\nRake::TestTask.new { _1.pattern = "test/*_test.rb" }\n)
    command = ["run", "--", *SampleProject::RAKE, "test", "TESTOPTS=--verbose"]
    tia(*command)
    break_total
    expect(tia(*command)).to have_attributes(status: 1, ran: %w[CartTest#test_total])
  end
end
