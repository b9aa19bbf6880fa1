# frozen_string_literal: true

RSpec.describe "the two tracers" do
  # One file for each way in which code gets to run.
  files = {
    endless: "def self.go = 100", empty: "def self.go(value = 100); end", block: "GO = -> { 100 }; def self.go = GO.()",
    defined: "define_singleton_method(:go) { 100 }", threaded: "def self.go = Thread.new { 100 }.value",
    evaluated: "class_eval 'def self.go = 100', __FILE__, __LINE__", rescued: "def self.go = (raise rescue 100)",
    looping: "def self.go = (for n in [1] do 100 end)", missing: "def self.method_missing(*) = 100"
  }

  # The spec files that each file's edit selects.
  define_method(:selections) do |granularity|
    write ".tia.yml" => "granularity: #{granularity}\n"
    record
    files.keys.to_h do |name|
      edit "lib/#{name}.rb", "100", "200"
      [name, tia("select").out].tap { edit "lib/#{name}.rb", "200", "100" }
    end
  end

  it "agree: whatever file the file tracer saw, the method tracer's record covers" do
    files.each do |name, body|
      write "lib/#{name}.rb" => "module #{name.capitalize}\n#{body}\nend\n",
            "spec/#{name}_spec.rb" => "require '#{name}'\nRSpec.describe('it') { it('goes') { #{name.capitalize}.go } }"
    end
    by_file = selections("file")
    expect(by_file).to eq(files.to_h { |name, _| [name, "spec/#{name}_spec.rb\n"] })
    expect(selections("method")).to eq(by_file)
  end

  it "selects every user of a file under file granularity" do
    write_cart ".tia.yml" => "granularity: file\n"
    expect(selected_after { break_total }).to eq(%w[labels totals])
  end

  it "falls back for a file that was loaded inside another TracePoint" do
    write_suite "TracePoint.new(:line) { require 'hidden' }.enable { nil.to_a }", { calls: "Hidden.value" }
    write "lib/hidden.rb" => "module Hidden\n  def self.value = 100\nend\n"
    expect(selected_after_edit("100", "200", file: "lib/hidden.rb")).to include("calls")
  end
end
