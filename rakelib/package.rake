# frozen_string_literal: true

require "json"

# A precompiled gem holds other projects' code, so it must hold their licences.
module ThirdPartyLicenses
  FILE = "THIRD-PARTY-LICENSES.txt"
  # A crate's own, and those of a C library that it bundles.
  PATTERN = "{,*/,vendor/*/}{LICENSE,LICENCE,COPYING,NOTICE}*"

  class << self
    def write
      metadata = IO.popen(%w[cargo metadata --locked --format-version 1], &:read)
      crates = JSON.parse(metadata).fetch("packages").select { |crate| crate["source"] }
      File.write(FILE, crates.group_by { |crate| texts(crate) }.map { |texts, sharers| section(sharers, texts) }.join)
    end

    private

    def texts(crate)
      folder = File.dirname(crate.fetch("manifest_path"))
      paths = Dir.glob(PATTERN, base: folder).map { |name| File.join(folder, name) }.select { |path| File.file?(path) }
      paths.map { |path| File.read(path, encoding: "UTF-8").scrub }
    end

    def section(crates, texts)
      names = crates.map { |crate| crate.values_at("name", "version", "license", "repository").compact.join("  ") }
      ["=" * 80, *names, "", *texts, ""].join("\n")
    end
  end
end

desc "Build the source gem in pkg/"
task :build do
  require_relative "../lib/tia/version"
  mkdir_p "pkg"
  sh "gem build ruby-tia.gemspec --output pkg/ruby-tia-#{Tia::VERSION}.gem"
end

# rb-sys-dock sets RUBY_TARGET and runs `rake native:PLATFORM gem`. Loading these tasks runs Cargo, and they bring a
# `compile` of their own, so they are defined only there.
if ENV.key?("RUBY_TARGET")
  require "rb_sys/extensiontask"
  require "rubygems/package_task"

  Rake::Task[:compile].clear
  ThirdPartyLicenses.write
  gemspec = Gem::Specification.load("ruby-tia.gemspec")
  gemspec.files += [ThirdPartyLicenses::FILE]
  Gem::PackageTask.new(gemspec).define
  RbSys::ExtensionTask.new("tia", gemspec) { |task| task.lib_dir = "lib/tia" }
end
