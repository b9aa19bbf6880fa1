# frozen_string_literal: true

RSpec.describe "dependencies on code" do
  it "selects the callers of an edited method" do
    write_suite "class Door\n  def open = 1\n  def shut = 2\nend", { opens: "Door.new.open", shuts: "Door.new.shut" }
    expect(selected_after_edit("= 1", "= 3")).to eq(%w[opens])
  end

  it "selects nothing for comments, layout and order" do
    write_suite "class Door\n  def open = 1\n  def shut = 2\nend", { opens: "Door.new.open" }
    tidied = "# A door.\nclass Door\n\n  def shut   = 2\n  def open = 1 # now\nend\n"
    expect(selected_after { write "lib/app.rb" => tidied }).to be_empty
  end

  it "selects for a magic comment" do
    write_suite %(class Door\n  def sign = "push"\nend), { reads: "Door.new.sign" }
    expect(selected_after_edit("class", "# frozen_string_literal: true\nclass")).to include("reads")
  end

  it "selects the callers of an edited block" do
    write_suite "module Rules\n  DOUBLE = ->(n) { n * 2 }\nend", { doubles: "Rules::DOUBLE.call(1)" }
    expect(selected_after_edit("* 2", "* 3")).to eq(%w[doubles])
  end

  it "selects who instantiates a class that only declares things" do
    write_suite "class Base\n  attr_reader :a\nend\nclass Form < Base\nend",
                { builds: 'Object.const_get("Fo" + "rm").new' }
    expect(selected_after_edit(":a", ":b")).to eq(%w[builds])
  end

  it "selects the users of a class that gains an override" do
    write_suite "class Base\n  def size = 1\nend\nclass Box < Base\nend", { box: "Box.new.size", base: "Base.new.size" }
    expect(selected_after_edit("< Base\n", "< Base\n  def size = 2\n")).to eq(%w[box])
  end

  it "selects the readers of one constant" do
    write_suite "module Limit\n  MAX = 9\n  MIN = 1\nend", { max: "Limit::MAX.to_s", min: "Limit::MIN.to_s" }
    expect(selected_after_edit("9", "8")).to eq(%w[max])
  end

  it "looks a constant read on self up for each receiver, and does not take a class call for a use of its body" do
    write_suite <<~RUBY, { small: "Small.new.limit", large: "Large.new.limit", labels: "Base::ALL.each(&:label)" }
      class Base
        ALL = []
        def self.inherited(heir) = ALL << heir
        def self.label = name
        def limit = self.class::LIMIT
      end
      class Small < Base
        LIMIT = 100
      end
      class Large < Base
        LIMIT = 900
      end
    RUBY
    expect(selected_after_edit("100", "200")).to eq(%w[small])
  end

  it "selects the readers of a constant that a new one shadows" do
    write_suite "SIZE = 1\nmodule Shop\n  class Box\n    def size = SIZE\n  end\nend", { sizes: "Shop::Box.new.size" }
    expect(selected_after_edit("module Shop\n", "module Shop\n  SIZE = 2\n")).to eq(%w[sizes])
  end

  it "selects who probed for a constant that then appears" do
    write_suite "module Plugins\nend", { probes: 'Plugins.const_defined?("Audit")' }
    expect(selected_after_edit("Plugins\n", "Plugins\n  class Audit; end\n")).to eq(%w[probes])
  end

  it "selects an edited example, and none in other files" do
    write_cart "spec/other_spec.rb" => 'RSpec.describe("other") { it("is apart") {} }'
    selected = selected_after_edit("eq(10)", "be(10)", file: "spec/cart_spec.rb")
    expect(selected - %w[labels]).to eq(%w[totals])
  end

  it "selects everything for boot code" do
    write_suite "$level = 1", { anything: "nil" }
    expect(selected_after_edit("1", "2")).to eq(%w[anything bystander])
  end

  it "trusts an earlier pass again after a revert" do
    write_cart
    record
    edit "lib/cart.rb", "10", "5 + 5"
    record
    edit "lib/cart.rb", "5 + 5", "10"
    expect(tia_rspec.ran).to be_empty
  end
end
