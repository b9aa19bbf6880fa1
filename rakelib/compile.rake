# frozen_string_literal: true

require "rbconfig"

# Development builds. All Rubies share one Cargo target directory, so the core and its C libraries compile once.
module DevelopmentBuild
  extend FileUtils

  ABI = RUBY_VERSION[/\d+\.\d+/]
  TARGET_DIR = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", "target"))
  LIBRARY = "#{TARGET_DIR}/release/libtia.#{RbConfig::CONFIG.fetch("SOEXT")}".freeze
  EXTENSION = "lib/tia/#{ABI}/tia.#{RbConfig::CONFIG.fetch("DLEXT")}".freeze

  class << self
    def run
      FileUtils.mkdir_p([TARGET_DIR, File.dirname(EXTENSION)])
      # Cargo's own lock ends before the copy, when a build for another Ruby could overwrite the library.
      File.open("#{TARGET_DIR}/compile.lock", "w") do |lock|
        lock.flock(File::LOCK_EX)
        build
        install unless File.exist?(EXTENSION) && FileUtils.identical?(LIBRARY, EXTENSION)
      end
    end

    private

    # Cargo keeps one build of a crate per profile. A harmless setting that differs between Rubies therefore gives
    # each its own rb-sys and magnus, where they would otherwise be rebuilt at every switch.
    def build
      sh({ "RUBY" => RbConfig.ruby }, "cargo", "build", "--release", "--package", "tia", "--target-dir", TARGET_DIR,
         "--config", "profile.release.package.rb-sys.codegen-units=#{ABI.delete(".")}", verbose: false)
    end

    # Writing in place would crash the processes that have the old build loaded.
    def install
      FileUtils.cp(LIBRARY, "#{EXTENSION}.new")
      File.rename("#{EXTENSION}.new", EXTENSION)
    end
  end
end

desc "Build the extension for this Ruby as #{DevelopmentBuild::EXTENSION}"
task(:compile) { DevelopmentBuild.run }
