# frozen_string_literal: true

require_relative "../support/map_fixture"

RSpec.describe "The maps of released formats" do
  Dir["#{MapFixture::FOLDER}/*"].each do |folder|
    it "opens version #{File.basename(folder)}" do
      machine = MapFixture.machine(project)
      FileUtils.cp_r(folder, project.path(".tia"))
      selected = lambda do
        selection = JSON.parse(machine.tia("select", "--format", "json").out)
        selection["warnings"] + selection["tests"].map { |test| "#{test["file"]}[#{test["id"]}]" }
      end

      expect(selected.call).to eq(%w[spec/killed_spec.rb[1:2]])
      edit "lib/cart.rb", "10", "11"
      expect(selected.call).to eq(%w[spec/cart_spec.rb[1:1] spec/killed_spec.rb[1:2]])
      edit "rate.txt", "2", "3"
      expect(selected.call).to eq(%w[spec/cart_spec.rb[1:1] spec/cart_spec.rb[1:2] spec/killed_spec.rb[1:2]])
      expect(machine.tia("forget", "revoked").err).to include("already forgotten")
    end
  end
end
