# frozen_string_literal: true

RSpec.describe "what a spec file writes as it loads, through code in another file" do
  before do
    write ".rspec" => "--require ./spec/support.rb\n", "spec/support.rb" => <<~RUBY, "spec/audit_spec.rb" => <<~AUDIT
      module Covered
        ALL = []
        def self.count = ALL.size
      end

      module Macros
        def covers = Covered::ALL << description
      end

      RSpec.configure { |config| config.extend(Macros) }
      RSpec.shared_examples("covered") { Covered::ALL << description }
      RSpec.shared_examples("nested") { it_behaves_like "covered" }
      RSpec.shared_examples("plain") { let(:one) { 1 } }
    RUBY
      RSpec.describe("audit") do
        it("counts") { expect(Covered.count).to eq(1) }
        it("bystander") { 1 }
      end
    AUDIT
  end

  def write_group(name, body)
    write "spec/#{name}_spec.rb" => "RSpec.describe(:#{name}) do\n#{body}\nit('#{name}') { 1 }\nend\n"
  end

  ["it_behaves_like 'covered'", "include_context 'nested'", "include_examples 'covered'.dup", "covers"].each do |use|
    it "selects the reader when a file gains #{use}" do
      write_group "cart", use
      write_group "shop", ""
      expect(selected_after { write_group "shop", use } - %w[cart]).to eq(%w[counts shop])
    end

    it "selects the reader when a new file has #{use}" do
      write_group "cart", "covers"
      expect(selected_after { write_group "shop", use } - %w[cart]).to eq(%w[counts shop])
    end

    it "loads a skipped file that has #{use}" do
      write_group "cart", use
      record
      edit "spec/support.rb", "ALL.size", "ALL.length"
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[counts])
    end
  end

  it "selects the reader when a file swaps one shared group for another" do
    write_group "cart", "covers"
    write_group "shop", "it_behaves_like 'plain'"
    expect(selected_after { write_group "shop", "it_behaves_like 'covered'" } - %w[cart]).to eq(%w[counts shop])
  end

  {
    "its own metadata" => "RSpec.shared_context('tagged', :tagged) { Covered::ALL << description }",
    "the configuration" => "RSpec.configure { |config| config.include_context 'covered', :tagged }"
  }.each do |way, inclusion|
    it "follows a shared group that is included by #{way}" do
      edit "spec/support.rb", "RSpec.shared_examples(\"plain\")", "#{inclusion}\nRSpec.shared_examples('plain')"
      write "spec/cart_spec.rb" => "RSpec.describe(:cart, :tagged) { it('cart') { 1 } }"
      write_group "shop", ""
      record
      edit "spec/support.rb", "ALL.size", "ALL.length"
      expect(tia_rspec).to have_attributes(status: 0, ran: %w[counts])
      edit "spec/shop_spec.rb", "(:shop)", "(:shop, :tagged)"
      expect(tia_rspec.failed).to eq(%w[counts])
    end
  end

  it "selects no reader for a shared group that writes nothing" do
    write_group "cart", "covers"
    expect(selected_after { write_group "shop", "it_behaves_like 'plain'" }).to eq(%w[shop])
  end
end
