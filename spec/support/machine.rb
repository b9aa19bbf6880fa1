# frozen_string_literal: true

require_relative "sample_project"

# Runs tia in a project as another machine would, whatever Ruby and system the specs run on.
class Machine
  RUBY = [SampleProject::RUBY, "-r#{__dir__}/elsewhere.rb"].freeze

  def initialize(project, platform, zone: "0 0", ruby: "3.4.0")
    @project = project
    @env = { "SPEC_MACHINE" => "platform=#{platform},time zone=#{zone},Ruby version=#{ruby}" }
  end

  def record(*, env: {})
    autorun = "-r#{SampleProject::CHECKOUT}/lib/tia/autorun.rb"
    @project.run(*RUBY, autorun, *SampleProject::RSPEC.drop(1), *, env: { "TIA" => "record", **@env, **env })
  end

  def tia(*, env: {}) = @project.run(*RUBY, SampleProject::TIA.last, *, env: @env.merge(env))
end
