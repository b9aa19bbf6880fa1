# frozen_string_literal: true

desc "Record spec/fixtures/maps/VERSION, which every later release must open"
task "fixture:map" => :compile do
  require_relative "../spec/support/map_fixture"
  MapFixture.generate
end
