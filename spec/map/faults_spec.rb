# frozen_string_literal: true

# The core's own tests cut, flip and kill at many more points. These show what a user sees.
RSpec.describe "A map in trouble" do
  before { write_cart }

  def layer = Dir[project.path(".tia/*.layer")].fetch(0)

  def selected = tia("select", "--format", "ids").out.split

  it "says once that it is damaged, runs the tests, and heals" do
    record
    bytes = File.binread(layer)
    File.binwrite(layer, bytes.dup.tap { |flipped| flipped.setbyte(99, bytes.getbyte(99) ^ 1) })
    write ".tia/cut.layer" => bytes[0..-2]

    run = tia_rspec
    expect(run).to have_attributes(status: 0, ran: %w[labels totals])
    expect(run.err.lines.grep(/is damaged/).size).to eq(1)
    expect(tia("select")).to have_attributes(out: "", err: satisfy { |text| !text.include?("damaged") })
  end

  it "leaves a newer format alone" do
    newer = "ruby-t\xFE\x01later".b
    write ".tia/1.layer" => newer

    expect(tia_rspec).to have_attributes(status: 0, ran: %w[labels totals], err: /written by a newer ruby-tia/)
    expect(File.binread(project.path(".tia/1.layer"))).to eq(newer)
  end

  it "keeps the tests that finished before kill -9" do
    edit "spec/cart_spec.rb", 'it("labels") {', 'it("labels") { Process.kill(:KILL, Process.pid);'

    expect(tia_rspec("--order", "defined").status).to eq(137)
    expect(selected).to eq(%w[spec/cart_spec.rb[1:2]])
  end

  it "exits as the suite does when the disk fills, and keeps what fitted" do
    write "spec/many_spec.rb" => 'RSpec.describe("many") { 300.times { |n| it("passes #{n}") { n } } }' # rubocop:disable Lint/InterpolationCheck
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 16; exec "$@"', "sh"]

    run = project.run(*limited, *SampleProject::TIA, "run", "--", *SampleProject::RSPEC, "--order", "defined")
    expect(run).to have_attributes(status: 0, err: /cannot write the map/)
    expect(selected.size).to be_between(1, 299)
    expect(selected.last).to eq("spec/many_spec.rb[1:300]")
  end

  it "still selects from a read-only folder" do
    # Root ignores permissions until it gives up that right.
    bound = Process.euid.zero? ? %w[setpriv --bounding-set=-dac_override --] : []
    record
    break_total
    FileUtils.chmod_R("a-w", project.path(".tia"))

    run = project.run(*bound, *SampleProject::TIA, "run", "--", *SampleProject::RSPEC)
    expect(run).to have_attributes(status: 1, ran: %w[totals], err: /cannot write the map/)
  ensure
    FileUtils.chmod_R("u+w", project.path(".tia"))
  end
end
