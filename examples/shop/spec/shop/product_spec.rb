# frozen_string_literal: true

RSpec.describe Shop::Product do
  it "shows its price in its label" do
    expect(described_class.new("Tea", 450).label).to eq("Tea ($4.50)")
  end

  it "rejects a negative price" do
    expect { described_class.new("Tea", -1) }.to raise_error(ArgumentError)
  end
end
