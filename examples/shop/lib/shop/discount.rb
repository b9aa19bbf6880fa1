# frozen_string_literal: true

module Shop
  # A percentage off, rounded down to whole cents.
  class Discount
    attr_reader :percent

    def initialize(percent)
      @percent = percent
    end

    def saving(cents)
      cents * percent / 100
    end
  end
end
