# frozen_string_literal: true

source "https://rubygems.org"

gemspec

gem "rake"
gem "rake-compiler"

group :test do
  gem "minitest"
  gem "parallel_tests"
  gem "rspec"
  gem "simplecov"
  gem "zeitwerk"
end

# Linting runs on the newest Ruby, whose own Prism is recent enough for RuboCop.
if RUBY_VERSION >= "4.0"
  group :lint do
    gem "rbs"
    gem "rubocop"
    gem "rubocop-rspec"
  end
end
