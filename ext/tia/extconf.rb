# frozen_string_literal: true

require "mkmf"
require "rb_sys/mkmf"

unless find_executable(ENV.fetch("CARGO", "cargo"))
  abort "ruby-tia is built from source and needs Rust (https://rustup.rs), a C compiler and libclang."
end

create_rust_makefile("tia/tia") do |rust|
  rust.auto_install_rust_toolchain = false
  rust.extra_cargo_args = ["--locked"]
end
