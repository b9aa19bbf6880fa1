# frozen_string_literal: true

desc "Run the Ruby tests"
task spec: :compile do
  sh "rspec"
end

desc "Run the Rust and Ruby tests"
task test: %w[test:rust spec]

desc "Run the Rust tests"
task "test:rust" do
  sh "cargo test --locked --package tia-core"
end

desc "Check the style of the Ruby and Rust sources, and the signatures"
task :lint do
  sh "rubocop"
  sh "cargo fmt --check"
  sh "cargo clippy --locked --all-targets -- -D warnings"
  sh "rbs -I sig validate"
end

task default: :test
