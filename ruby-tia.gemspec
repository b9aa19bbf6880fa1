# frozen_string_literal: true

require_relative "lib/tia/version"

Gem::Specification.new do |spec|
  spec.name = "ruby-tia"
  spec.version = Tia::VERSION
  spec.authors = ["The ruby-tia developers"]
  spec.summary = "Test impact analysis for Ruby"
  spec.description = "Records what each test depends on, then runs only the tests that a change can affect."
  spec.license = "MIT"
  spec.required_ruby_version = ">= 3.2"
  spec.metadata["rubygems_mfa_required"] = "true"

  # Cargo refuses a manifest that declares a missing benchmark, so those ship too.
  spec.files = Dir.glob(
    %w[Cargo.{toml,lock} LICENSE {README,CHANGELOG}.md exe/* lib/**/*.{rb,html,css,js} sig/**/*.rbs
       benches/**/*.rs ext/*/{Cargo.toml,build.rs,extconf.rb} ext/*/{src,benches}/**/*.*],
    base: __dir__
  )
  spec.bindir = "exe"
  spec.executables = ["tia"]
  spec.extensions = ["ext/tia/extconf.rb"]

  spec.add_dependency "rb_sys", "~> 0.9"
end
