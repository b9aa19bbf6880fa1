# frozen_string_literal: true

# Shorthands for the example's own SampleProject.
module ProjectHelpers
  # Two methods, and an example for each.
  CART = {
    "lib/cart.rb" => <<~RUBY,
      class Cart
        def total = 10

        def label = "cart"
      end
    RUBY
    "spec/cart_spec.rb" => <<~RUBY
      require "cart"

      RSpec.describe "Cart" do
        it("totals") { expect(Cart.new.total).to eq(10) }
        it("labels") { expect(Cart.new.label).to eq("cart") }
      end
    RUBY
  }.freeze

  def project = @project ||= SampleProject.new

  def write(...) = project.write(...)

  def edit(...) = project.edit(...)

  def write_cart(files = {}) = write(CART.merge(files))

  def break_total = edit("lib/cart.rb", "10", "11")

  def tia(*, **) = project.run(*SampleProject::TIA, *, **)

  def tia_rspec(*, **) = tia("run", "--", *SampleProject::WRAPPER, *SampleProject::RSPEC, *, **)

  def tia_ruby(*, **) = tia("run", "--", *SampleProject::WRAPPER, SampleProject::RUBY, "-Ilib", *, **)

  # Runs a command in which `require "tia"` works, as if the gem were installed.
  def with_gem(*, env: {}) = project.run(*, env: { "RUBYLIB" => "#{SampleProject::CHECKOUT}/lib", **env })

  # A first run, which must pass.
  def record(...) = tia_rspec(...).tap { |run| expect(run).to have_attributes(status: 0, ran: be_any) }

  # Writes `code` as a library that the suite loads at boot, and an example for each entry of `examples`. One more
  # example touches nothing, so that running everything is told from selecting.
  def write_suite(code, examples, group: "")
    bodies = examples.merge(bystander: "1 + 1").map { |name, body| "  it(#{name.to_s.dump}) { #{body} }" }
    write ".rspec" => "--require app --order defined\n", "lib/app.rb" => code,
          "spec/app_spec.rb" => "RSpec.describe \"app\" do\n#{group}\n#{bodies.join("\n")}\nend\n"
  end

  # Records, lets the block change something, and returns the examples that then run.
  def selected_after
    record
    yield
    tia_rspec.ran
  end

  def selected_after_edit(from, to, file: "lib/app.rb") = selected_after { edit(file, from, to) }
end
