# frozen_string_literal: true

module Shop
  # The products of one order.
  class Cart
    def initialize(*products)
      @products = products
    end

    def subtotal
      @products.sum(&:cents)
    end

    def total(discount: nil)
      cents = subtotal
      cents -= discount.saving(cents) if discount
      cents + Shipping.fee(cents)
    end
  end
end
