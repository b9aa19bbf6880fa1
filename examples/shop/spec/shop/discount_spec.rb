# frozen_string_literal: true

RSpec.describe Shop::Discount do
  it "saves a percentage" do
    expect(described_class.new(10).saving(2000)).to eq(200)
  end

  it "rounds the saving down" do
    expect(described_class.new(10).saving(999)).to eq(99)
  end
end
