# frozen_string_literal: true

require_relative "support/browser"

RSpec.describe "tia report" do
  let(:markup) { "</script><img src=x onerror=alert(1)> | `@all` {{style}}" }

  def record_shop
    write_cart "lib/<b>/tax.rb" => "module Tax\n  def self.rate = sleep(0.05)\nend\n", "spec/tax_spec.rb" => <<~RUBY
      require "<b>/tax"

      RSpec.describe "Tax" do
        it(#{markup.dump}) { Tax.rate && raise_if(ENV.key?("TIA_SPEC_FAIL")) }
        it("ticks", tia: :always) {}

        def raise_if(condition) = condition && raise("flake")
      end
    RUBY
    tia_rspec(env: { "TIA_SPEC_FAIL" => "1" })
    record
    break_total
  end

  it "prints Markdown, with names as code" do
    write_cart
    expect(tia("report", "--format", "markdown").out).to include("Every test is selected", "there is no map")
    record_shop
    expect(tia("report", "--format", "markdown")).to have_attributes(
      status: 0, err: "",
      out: include("**3 of 4 tests selected**", "| `Cart#total changed (lib/cart.rb:2)` | 1 |", "tagged to always run",
                   "over the last 2 runs",
                   "| `` spec/tax_spec.rb[1:1] Tax #{markup.sub("|") { "\\|" }} `` | 2 | 1 |")
    )
  end

  it "agrees with `tia select` when the commit message asks for every test" do
    write_cart
    record
    project.git "commit", "--quiet", "--allow-empty", "--message", "Save [tia all]"
    expect(tia("report", "--format", "markdown").out).to include("Every test is selected", "the commit message says")
    expect(tia("doctor").status).to eq(0)
  end

  it "writes the page where it selects nothing, or where it is told to" do
    write_cart
    record
    expect(tia("report")).to have_attributes(status: 0, out: "", err: include(".tia/report.html"))
    expect(tia("select").out).to eq("")
    expect(tia("report", "-o", "-").out).to start_with("<!doctype html>")
    expect(tia("report", "-o", "no/such.html")).to have_attributes(status: 1, err: include("cannot write no/such.html"))
  end

  it "shows the selection, the treemap and search in a browser, in light and dark" do
    skip "Chromium is not installed" unless Browser.executable

    record_shop
    tia("report")
    Browser.open(project.path(".tia/report.html")) do |page|
      expect(page.texts("#figures strong").first).to eq("3")
      expect(page.texts("#selected tbody tr")).to include(start_with("Cart#total changed (lib/cart.rb:2)\t1"))
      expect(page.texts("#always tbody tr")).to include(start_with("it is tagged to always run\t1"))
      expect(page.texts("#savings").first).to include("over the last 2 runs")
      expect(page.texts("#flaky tbody button")).to eq(["Tax #{markup}"])

      page.click('#treemap [title^="lib/<b>/tax.rb:"]')
      expect(page.texts("#found-files tbody tr")).to match([%r{\Alib/<b>/tax.rb\t.*\t1\z}])
      page.type("#query", "CART labels")
      expect(page.texts("#found-tests tbody tr")).to match([include("spec/cart_spec.rb[1:2]", "Skipped")])
      page.type("#query", "onerror")
      expect(page.texts("#found-tests tbody tr")).to match([include(markup)])
      expect([page.texts("img, b"), page.errors]).to all(be_empty)

      light, dark = %w[light dark].map do |scheme|
        page.prefer(scheme)
        page.run("getComputedStyle(document.body).backgroundColor").scan(/\d+/).sum(&:to_i)
      end
      expect([light, dark]).to match([be > 600, be < 150])
    end
  end
end
