#!/usr/bin/env ruby
# frozen_string_literal: true

# Times `tia merge` and `tia select` on generated projects, and prints a Markdown table. See docs/scale.md.
#
#   benches/scale.rb FOLDER [small] [large] [dense]
#
# The projects stay in FOLDER, and are generated only if they are missing. GNU time measures the memory.

require "fileutils"
require "json"
require "open3"
require "rbconfig"
require_relative "../lib/tia/environment"

# One generated project.
class Scale
  CHECKOUT = File.expand_path("..", __dir__)
  TIA = [RbConfig.ruby, "#{CHECKOUT}/exe/tia"].freeze
  TIME = ENV.fetch("GNU_TIME", "/usr/bin/time")
  REPEATS = Integer(ENV.fetch("REPEATS", 5))
  # Tests, dependencies a test, shards, and full runs in the map.
  SHAPES = { "small" => [10_000, 200, 64, 1], "large" => [100_000, 200, 64, 1],
             "dense" => [100_000, 5000, 32, 5] }.freeze
  EDITED = "lib/domain12/model603.rb"
  EDITS = {
    "no change" => ->(source) { source },
    "a method changed" => ->(source) { source.sub("step3(input)\n", "step3(input)\n      input.abs\n") },
    "a method added" => ->(source) { source.sub("LIMIT = 603\n", "LIMIT = 603\n    def added = 1\n") },
    "a statement added" => ->(source) { source.sub("LIMIT = 603\n", "LIMIT = 603\n    include Comparable\n") }
  }.freeze

  def initialize(folder, name)
    @name = name
    @folder = File.expand_path(name, folder)
    @root = "#{@folder}/project"
  end

  def run
    generate unless File.exist?("#{@root}/.git")
    shards = Dir["#{@folder}/shards/*"]
    row("merge #{shards.size} shards", measure("merge", *shards) { FileUtils.rm_rf("#{@root}/.tia") }, map_size)
    EDITS.each { |label, edit| select(label, edit) }
  end

  private

  def generate
    FileUtils.rm_rf(@folder)
    system("cargo", "run", "--quiet", "--release", "--package", "tia-core", "--example", "generate", "--", @folder,
           *SHAPES.fetch(@name).map(&:to_s), JSON.generate(Tia::Environment.describe), chdir: CHECKOUT, exception: true)
    [%w[init --quiet], %w[add --all]].each { |arguments| system("git", *arguments, chdir: @root, exception: true) }
  end

  def select(label, edit)
    source = File.read("#{@root}/#{EDITED}")
    File.write("#{@root}/#{EDITED}", edit.call(source))
    # The first selection in a checkout reads every file; later ones trust their status.
    summary = once("select").last[/\d+ of \d+ test files/]
    row("select, #{label}", measure("select"), summary)
  ensure
    File.write("#{@root}/#{EDITED}", source) if source
  end

  # The medians of seconds, CPU seconds and megabytes.
  def measure(*arguments)
    samples = Array.new(REPEATS) do
      yield if block_given?
      once(*arguments).first(3)
    end
    samples.transpose.map { |values| values.sort[values.size / 2] }
  end

  def once(*)
    _, err, status = Open3.capture3(TIME, "--format", "%e %U %S %M", *TIA, *, chdir: @root)
    abort(err) unless status.success?
    wall, user, system, kilobytes = err.lines.last.split.map { |number| Float(number) }
    [wall, user + system, kilobytes * 1024 / 1e6, err]
  end

  def map_size
    sizes = Dir["#{@root}/.tia/*.*"].group_by { |path| File.extname(path)[1..] }
                                    .transform_values { |paths| paths.sum { |path| File.size(path) } / 1e6 }
    "map of #{sizes.values.sum.round(1)} MB: #{sizes.sort.map { |kind, size| "#{kind}s #{size.round(1)}" }.join(", ")}"
  end

  def row(label, (wall, cpu, megabytes), result)
    puts "| #{[@name, label, wall.round(2), cpu.round(2), megabytes.round, result].join(" | ")} |"
  end
end

folder, *names = ARGV
abort "usage: benches/scale.rb FOLDER [small] [large] [dense]" if !folder || (names - Scale::SHAPES.keys).any?
$stdout.sync = true
puts "| Project | Command | Seconds | CPU seconds | Peak MB | Result |", "| --- | --- | ---: | ---: | ---: | --- |"
(names.empty? ? Scale::SHAPES.keys : names).each { |name| Scale.new(folder, name).run }
