# frozen_string_literal: true

RSpec.describe "what a spec file does as it loads, through code in another file" do
  def write_project(support, reader: "Covered.count")
    write ".rspec" => "--require ./spec/support.rb\n", "lib/one.rb" => "ONE = 1\n"
    write "spec/support.rb" => <<~RUBY, "spec/audit_spec.rb" => <<~AUDIT
      module Covered
        ALL = []
        def self.count = ALL.size
        def self.add = ALL << 1
      end
      module Hooked
        def self.included(_) = Covered.add
        def self.extended(_) = Covered.add
      end
      RSpec.shared_examples("covered") { Covered::ALL << description }
      RSpec.shared_examples("plain") { append_after { Covered.add if false } }
      #{support.start_with?("config") ? "RSpec.configure { |config| #{support} }" : support}
    RUBY
      RSpec.describe("audit") do
        it("counts") { expect(#{reader}).to eq(1) }
        it("bystander") { 1 }
      end
    AUDIT
  end

  def write_group(name, body)
    write "spec/#{name}_spec.rb" => "RSpec.describe(:#{name}) do\n#{body}\nit('#{name}') { 1 }\nend\n"
  end

  def rerun_reader
    record
    edit "spec/audit_spec.rb", "eq(1)", "be(1)"
    tia_rspec
  end

  # What a group says, with the set-up that makes it write once.
  {
    "it_behaves_like 'covered'" => "",
    "include_examples 'covered'.dup" => "",
    "include_context 'nested'" => "RSpec.shared_context('nested') { it_behaves_like 'covered' }",
    "it_has 'covered'" => "config.alias_it_behaves_like_to :it_has",
    "it_behaves_like 'list', Covered::ALL" => "RSpec.shared_examples('list') { |list| list << 1 }",
    "acts_like 'covered'" => "config.alias_it_behaves_like_to :acts_like",
    "it_behaves_like 'each', Covered::ALL" => "RSpec.shared_examples('each') { |list| [1].each { list << 1 } }",
    "covers" => "module Macros\ndef covers = Covered.add\nend\nRSpec.configure { |config| config.extend(Macros) }",
    "include Hooked" => "",
    "describe(Covered) { described_class.add }" => "",
    "context('x', :shared) {}" => "RSpec.shared_context('tagged', :shared) { Covered.add }",
    "context('x', :offered) {}" => "config.include_context 'covered', :offered",
    "context('x', :included) {}" => "config.include Hooked, :included",
    "context('x', :extended) {}" => "config.extend Hooked, :extended",
    "it('x', :derived) { 1 }" => "config.define_derived_metadata(:derived) { Covered.add }"
  }.each do |use, support|
    context "with #{use}" do
      before { write_project(support) }

      it "selects the reader when a file gains it, or comes with it" do
        write_group "cart", "it_behaves_like 'covered'"
        write_group "shop", "it_behaves_like 'plain'"
        record
        write_group "shop", use
        expect(tia_rspec.failed).to eq(%w[counts])
        write_group "shop", "it_behaves_like 'plain'"
        record
        write_group "new", use
        expect(tia_rspec.failed).to eq(%w[counts])
      end

      it "loads the file although its tests are skipped" do
        write_group "cart", use
        expect(rerun_reader).to have_attributes(status: 0, ran: %w[counts])
      end
    end
  end

  ["require 'one'", "ONE = 1"].each do |code|
    it "loads a skipped file whose shared group says #{code}" do
      write_project("RSpec.shared_context('one') { #{code} }", reader: "ONE")
      write_group "cart", "include_context 'one'"
      expect(rerun_reader).to have_attributes(status: 0, ran: %w[counts])
    end
  end

  it "selects only the readers of what a shared group writes" do
    write_project("")
    write_group "cart", "it_behaves_like 'covered'"
    expect(selected_after { write_group "shop", "it_behaves_like 'covered'" } - %w[cart]).to eq(%w[counts shop])
  end

  it "selects no reader for a shared group that writes nothing at load" do
    write_project("")
    write_group "cart", "it_behaves_like 'covered'"
    expect(selected_after { write_group "shop", "it_behaves_like 'plain'" }).to eq(%w[shop])
  end
end
