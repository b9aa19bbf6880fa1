# frozen_string_literal: true

require_relative "machine"

# The project that the committed maps were recorded in. Changing it makes them stale, so only add new projects.
module MapFixture
  FOLDER = File.expand_path("../fixtures/maps", __dir__)
  FILES = {
    "Gemfile.lock" => "",
    "rate.txt" => "2",
    "lib/cart.rb" => "class Cart\n  def total = 10\n\n  def rate = File.read(\"rate.txt\").to_i\nend\n",
    "spec/cart_spec.rb" => <<~RUBY,
      require "cart"

      RSpec.describe "Cart" do
        it("totals") { expect(Cart.new.total).to eq(10) }
        it("rates") { expect(Cart.new.rate).to eq(2) }
      end
    RUBY
    "spec/killed_spec.rb" => <<~RUBY,
      RSpec.describe "A killed run" do
        it("finishes this") { 1 + 1 }
        it("ends here") { Process.kill(:KILL, Process.pid) }
      end
    RUBY
    # Enough files that the snapshot is a shared one.
    **(1..256).to_h { |number| ["docs/#{number}.md", ""] }
  }.freeze

  class << self
    def machine(project) = Machine.new(project.tap { project.write(FILES) }, "fixture")

    # Records a map with each kind of file, in a folder named for the format's version.
    def generate(parent = FOLDER)
      project = SampleProject.new
      machine = machine(project)
      %w[kept revoked].each { |run| machine.record("spec/cart_spec.rb", env: { "TIA_RUN" => run }) }
      machine.tia("forget", "revoked")
      machine.record("spec/killed_spec.rb", env: { "TIA_RUN" => "killed" })
      files = Dir[project.path(".tia/*.*")]
      folder = File.join(parent, File.binread(files.grep(/\.layer\z/).fetch(0)).getbyte(6).to_s)
      FileUtils.rm_rf(folder)
      FileUtils.mkdir_p(folder)
      FileUtils.cp(files, folder)
    ensure
      project&.remove
    end
  end
end
