# frozen_string_literal: true

require "fileutils"
require "json"
require "open3"
require "rbconfig"
require "shellwords"
require "tmpdir"

# A git repository in a temporary folder, in which real processes run as they would for a user.
class SampleProject
  CHECKOUT = File.expand_path("../..", __dir__)
  RUBY = RbConfig.ruby
  TIA = [RUBY, "#{CHECKOUT}/exe/tia"].freeze
  RSPEC = [RUBY, Gem.bin_path("rspec-core", "rspec"), "--format", "json"].freeze
  RAKE = [RUBY, "-I#{CHECKOUT}/lib", Gem.bin_path("rake", "rake")].freeze
  # What `rake valgrind` starts recorded processes with.
  WRAPPER = ENV.fetch("SPEC_WRAPPER", "").shellsplit.freeze
  GIT = %w[git -c user.name=spec -c user.email=spec@example.invalid -c commit.gpgsign=false
           -c maintenance.auto=false].freeze

  # A finished process. What ran is read from the framework's own output, not from tia.
  Run = Struct.new(:out, :err, :status) do
    def ran = (report ? examples : out.scan(/(\w[\w:]*#test_.*?) = /).flatten).sort

    def failed = examples("failed").sort

    def report = out[/^\{"version".*/]&.then { |line| JSON.parse(line) }

    def inspect = "#<exit #{status}\n#{out}\n#{err}>"

    private

    def examples(status = nil)
      report.fetch("examples").filter_map { |test| test["description"] if status.nil? || test["status"] == status }
    end
  end

  attr_reader :root

  def initialize
    @root = File.realpath(Dir.mktmpdir("tia"))
    git "init", "--quiet", "--initial-branch=main", "--template="
  end

  def write(files)
    files.each do |name, content|
      FileUtils.mkdir_p(File.dirname(path(name)))
      File.write(path(name), content)
      File.chmod(0o755, path(name)) if content.start_with?("#!")
    end
  end

  def edit(name, from, to)
    content = read(name)
    raise ArgumentError, "#{name} does not contain #{from.inspect}" unless content.include?(from)

    write(name => content.sub(from) { to })
  end

  def read(name) = File.read(path(name))

  def path(name) = File.join(root, name)

  def commit
    git "add", "--all"
    git "commit", "--quiet", "--message", "Save"
  end

  def git(*) = system(environment, *GIT, *, chdir: root, unsetenv_others: true, exception: true)

  def run(*, env: {}, chdir: ".")
    out, err, status = Open3.capture3(environment.merge(env), *, chdir: path(chdir), unsetenv_others: true)
    Run.new(out, err, status.exitstatus || (128 + status.termsig))
  end

  def remove = FileUtils.rm_rf(root)

  private

  # Neither this suite's bundle nor a tia that is recording this suite may reach the project.
  def environment
    inherited = defined?(Bundler) ? Bundler.unbundled_env : ENV.to_h
    inherited.reject { |name, _| name.match?(/\A(TIA|GIT_|(RUBYOPT|RUBYLIB|SPEC_OPTS|CI)\z)/) }
             .merge("GEM_PATH" => Gem.path.join(File::PATH_SEPARATOR))
  end
end
