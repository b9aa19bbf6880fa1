# frozen_string_literal: true

desc "Fuzz the map reader and the SQL, schema and locale scanners with a new seed, or with SEED"
task :fuzz, [:cases] do |_, arguments|
  settings = { "PROPTEST_CASES" => arguments.fetch(:cases, "20000"),
               "PROPTEST_RNG_SEED" => ENV.fetch("SEED") { rand(1 << 32).to_s } }
  puts "SEED=#{settings["PROPTEST_RNG_SEED"]}"
  sh settings, *%w[cargo test --locked --package tia-core --test map --test properties -- forged scanners]
end

desc "Run the extension's specs with each recorded process under valgrind; SPEC names others"
task valgrind: :compile do
  require "shellwords"
  require "tmpdir"

  Dir.mktmpdir do |logs|
    # Ruby's collector reads the stack as it finds it, and Ruby frees nothing at exit.
    valgrind = ["valgrind", "--quiet", "--undef-value-errors=no", "--leak-check=no", "--log-file=#{logs}/%p",
                "--suppressions=#{__dir__}/ruby.supp"]
    specs = ENV.fetch("SPEC", "spec/vm_spec.rb spec/tracers_spec.rb spec/dependencies/probes_spec.rb").shellsplit
    passed = system({ "SPEC_WRAPPER" => valgrind.shelljoin }, "rspec", "--tag", "~measures", *specs)
    reports = Dir["#{logs}/*"].map { |log| File.read(log) }
    errors = reports.reject(&:empty?)
    puts errors, "valgrind watched #{reports.size} processes, and complained of #{errors.size}"
    abort unless passed && reports.any? && errors.empty?
  end
end
