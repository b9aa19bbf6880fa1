# frozen_string_literal: true

module Shop
  # Something for sale, priced in cents.
  class Product
    attr_reader :name, :cents

    def initialize(name, cents)
      raise ArgumentError, "a price cannot be negative" if cents.negative?

      @name = name
      @cents = cents
    end

    def label
      format("%<name>s ($%<price>.2f)", name:, price: cents / 100.0)
    end
  end
end
