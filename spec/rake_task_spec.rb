# frozen_string_literal: true

RSpec.describe "the Rake tasks" do
  def rake(*, **) = project.run(*SampleProject::RAKE, *, **)

  before { write_cart "Rakefile" => %(require "tia/rake_task"\ntask(:after) { puts "went on" }\n) }

  it "has one for each command" do
    expect(rake("--tasks").out).to include("tia:run", "tia:select", "tia:explain")
  end

  it "passes its argument on as a command line, and fails as the command does" do
    command = SampleProject::RSPEC.shelljoin
    expect(rake("tia:run[#{command}]", "after")).to have_attributes(status: 0, out: include("went on"))
    break_total
    expect(rake("tia:select[--format ids]").out).to eq("spec/cart_spec.rb[1:1]\n")
    expect(rake("tia:run[#{command}]")).to have_attributes(status: 1, ran: %w[totals])
  end

  it "finds the usual test command" do
    write "bin/rspec" => "#!/bin/sh\necho rspec in $TIA mode\n"
    run = rake("tia:run[--all]", env: { "PATH" => "#{project.path("bin")}:#{ENV.fetch("PATH")}" })
    expect(run.out).to eq("rspec in record mode\n")
  end
end
