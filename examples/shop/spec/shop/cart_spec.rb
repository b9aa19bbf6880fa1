# frozen_string_literal: true

RSpec.describe Shop::Cart do
  subject(:cart) { described_class.new(Shop::Product.new("Tea", 450), Shop::Product.new("Teapot", 2550)) }

  it "adds up its products" do
    expect(cart.subtotal).to eq(3000)
  end

  it "adds shipping to the total" do
    expect(cart.total).to eq(3500)
  end

  it "takes a discount off before shipping" do
    expect(cart.total(discount: Shop::Discount.new(10))).to eq(3200)
  end
end
