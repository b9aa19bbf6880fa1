# frozen_string_literal: true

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
  gemspec = Gem::Specification.load("ruby-tia.gemspec")
  Gem::PackageTask.new(gemspec).define
  RbSys::ExtensionTask.new("tia", gemspec) { |task| task.lib_dir = "lib/tia" }
end
