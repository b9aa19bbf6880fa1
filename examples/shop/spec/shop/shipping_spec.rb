# frozen_string_literal: true

RSpec.describe Shop::Shipping do
  it "charges for a small order" do
    expect(described_class.fee(4999)).to eq(500)
  end

  it "is free for a large order" do
    expect(described_class.fee(5000)).to eq(0)
  end
end
