# frozen_string_literal: true

require "digest"
require "json"
require "optparse"
require "rbconfig"
require "tmpdir"
require_relative "results"
require_relative "tree"

module Bench
  # The suite under study: its command, a copy to run it in, and the runs that are cached beside the copy.
  class Suite
    PROBE = File.expand_path("../probe", __dir__)
    CHECKOUT = File.expand_path("../..", __dir__)

    attr_reader :command, :options, :tree

    # Reads the command line. The block declares a benchmark's own options.
    def self.parse(**defaults)
      options = { tia: CHECKOUT, **defaults }
      parser = OptionParser.new("Usage: #{$PROGRAM_NAME} --suite PATH [OPTIONS] -- COMMAND...")
      parser.on("--suite PATH", "The root of a git checkout whose tests COMMAND runs")
      parser.on("--peer PATH", "A checkout of datadog-ci, with its extension built in lib/")
      parser.on("--work PATH", "Where copies and cached results are kept")
      parser.on("--setting YAML", "A line to add to .tia.yml")
      parser.on("--tia PATH", "Another built checkout of ruby-tia to measure")
      yield parser
      command = parser.order(ARGV, into: options)
      abort(parser.help) if command.empty? || !options[:suite]
      new(command, options)
    rescue OptionParser::ParseError => e
      abort("#{e.message}\n#{parser.help}")
    end

    def initialize(command, options)
      @command = command
      @options = options
      %i[suite peer work tia].each { |key| options[key] &&= File.expand_path(options[key]) }
      abort("#{options[:suite]} is not the root of a git checkout") unless File.directory?("#{options[:suite]}/.git")
      @work = options[:work] || File.join(Dir.tmpdir, "tia-benches", File.basename(options[:suite]))
      FileUtils.mkdir_p(@work)
      @work = File.realpath(@work)
      @tree = copy("tree")
      @cache = File.join(@work, digest(tree.git("rev-parse", "HEAD"), RUBY_VERSION, *command))
      FileUtils.mkdir_p(@cache)
    end

    def copy(name, *settings)
      Tree.new(options[:suite], File.join(@work, name)).tap do |tree|
        tree.reset
        tree.configure(options[:suite], [*options[:setting], *settings])
      end
    end

    def cached(name) = File.join(@cache, name)

    # Names this build of tia with these settings. Whatever depends on them is cached under it.
    def build
      @build ||= begin
        files = Dir.glob("#{options[:tia]}/lib/**/*.{rb,so,bundle}") + Dir.glob(tree.path(".tia.yml"))
        digest(*files.map { |file| Digest::SHA256.file(file).hexdigest })
      end
    end

    def tia(*arguments) = [RbConfig.ruby, "#{options[:tia]}/exe/tia", *arguments]

    def probe(log, root = tree.root, **variables)
      { "RUBYOPT" => "-r#{PROBE}/attach.rb #{ENV.fetch("RUBYOPT", "")}", "BENCH_LOG" => log, "BENCH_ROOT" => root,
        **variables.transform_keys(&:to_s) }
    end

    # A plain run of the unchanged suite, with the lines that it covered.
    def baseline = @baseline ||= observe("baseline", BENCH_COVERAGE: "1")

    # A run under the peer's collector, with each test's files.
    def peer = @peer ||= options[:peer] && observe("peer", BENCH_PEER: options[:peer], BENCH_PEER_FILES: "1")

    # Records the unchanged suite, once for each build.
    def map
      @map ||= once("map-#{build}") do |directory|
        warn "recording with tia"
        run({ "TIA_DIR" => directory }, tia("run", "--all", "--", *command), "record.out")
        abort("tia recorded nothing: see #{cached("record.out")}") unless File.directory?(directory)
      end
    end

    def select
      output, errors, status = Open3.capture3({ "TIA_DIR" => map }, *tia("select", "--format", "json"),
                                              chdir: tree.root)
      status.success? ? JSON.parse(output, symbolize_names: true) : abort("tia select failed: #{errors}")
    end

    # Runs in a process group of its own, which is killed at the timeout or on an interruption.
    def run(environment, arguments, output, root: tree.root, timeout: nil, **limits)
      pid = spawn(environment, *arguments, chdir: root, in: File::NULL, %i[out err] => [cached(output), "w"],
                                           pgroup: true, **limits)
      Process.detach(pid).join(timeout)&.value
    ensure
      stop(pid) if pid
    end

    # Has the block create a file or folder, unless an earlier run finished doing so.
    def once(name)
      path = cached(name)
      return path if File.exist?("#{path}.done")

      FileUtils.rm_rf(path)
      yield path
      FileUtils.touch("#{path}.done")
      path
    end

    # The rows of a journal, which `append` extends one at a time so that a benchmark can resume.
    def journal(name)
      return [] unless File.exist?(cached(name))

      File.foreach(cached(name)).map { |line| JSON.parse(line, symbolize_names: true) }
    end

    def append(name, row) = row.tap { File.write(cached(name), "#{JSON.generate(row)}\n", mode: "a") }

    private

    def observe(name, **variables)
      log = once("#{name}.tsv") do |path|
        warn "running the #{name}"
        run(probe(path, **variables), command, "#{name}.out")
        abort("no test ran: see #{cached("#{name}.out")}") if !File.exist?(path) || Results.new(path).tests.empty?
      end
      Results.new(log)
    end

    def stop(group)
      Process.kill(:KILL, -group)
    rescue Errno::ESRCH, Errno::EPERM
      nil
    end

    def digest(*parts) = Digest::SHA256.hexdigest(parts.join("\0"))[0, 10]
  end
end
