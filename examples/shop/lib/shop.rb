# frozen_string_literal: true

require_relative "shop/cart"
require_relative "shop/discount"
require_relative "shop/product"
require_relative "shop/shipping"
