# frozen_string_literal: true

RSpec.describe "what tia keeps and shows" do
  let(:env) { { "PLACE" => "atlantis", "HOME" => project.path(".git/home") } }
  let(:secrets) { ["swordfish", "opensesame", "atlantis", project.root, SampleProject::CHECKOUT, SampleProject::RUBY] }

  before do
    write "key.txt" => "opensesame", ".git/home/tool" => "#!/bin/sh\n", ".tia.yml" => "fingerprint: echo $PLACE"
    write_suite "SECRET = 'swordfish'\ndef run = 1", {
      reads: "[SECRET, File.read(File.expand_path('key.txt')), Dir[File.expand_path('*')], ENV['PLACE'], ENV.to_h]",
      starts: "system(File.expand_path('~/tool'), ENV['PLACE']); system(RbConfig.ruby, '-e', ENV['PLACE'].dump)",
      evaluates: "eval(SECRET.dump); eval('1', binding, File.expand_path('~/tool')); run",
      fails: "raise File.read('key.txt') + Dir.home"
    }, group: "it(File.expand_path('key.txt')) { 1 }"
  end

  def stored = Dir[project.path(".tia/*.*")].map { |file| File.binread(file) }.join

  # Layers are compressed, so a search would find nothing in them. The journal of a killed run has the same, in plain.
  it "stores no file content, variable value or absolute path" do
    edit "spec/app_spec.rb", "1 + 1", "Process.kill(:KILL, $$)"
    expect(tia_rspec(env:).status).to eq(137)
    expect(stored).to include("key.txt", "PLACE", "tool", "app fails")
    expect(stored).not_to include(*secrets)
  end

  it "names a Minitest test that holds an absolute path alike in every checkout" do
    write "test/keys_test.rb" => <<~RUBY
      require "minitest/autorun"
      class KeysTest < Minitest::Test
        define_method("test_\#{File.expand_path("key.txt")}") { pass }
      end
    RUBY
    expect(tia_ruby("test/keys_test.rb").status).to eq(0)
    expect(tia("report", "-o", "-").out + tia("explain", "test/keys_test.rb").out)
      .to include("KeysTest#test_./key.txt").and(satisfy { |text| !text.include?(project.root) })
    expect(tia_ruby("test/keys_test.rb").err).to include("skipped 1 test")
  end

  it "shows none of them either" do
    expect(tia("audit", "--", *SampleProject::RSPEC, env:).failed).to eq(%w[fails])
    write "key.txt" => "opensesame!"
    commands = [%w[report -o -], %w[report --format markdown], %w[select --format json], %w[explain spec/app_spec.rb]]
    shown = commands.map { |words| tia(*words, env: env.merge("PLACE" => "atlantis")).out }
    expect(shown).to all(include("key.txt"))
    expect(shown.join.b + stored).not_to include(*secrets)
  end
end
