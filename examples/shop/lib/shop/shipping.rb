# frozen_string_literal: true

module Shop
  # A flat fee, waived for large orders.
  module Shipping
    FEE = 500
    FREE_FROM = 5000

    def self.fee(cents)
      cents >= FREE_FROM ? 0 : FEE
    end
  end
end
