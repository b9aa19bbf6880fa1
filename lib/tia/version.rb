# frozen_string_literal: true

module Tia
  VERSION = "0.1.0"
end
