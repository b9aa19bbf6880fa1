# frozen_string_literal: true

require "pty"

RSpec.describe "tia run --jobs" do
  # Outside the project, so that the files which pace these specs are no input of any test.
  let(:outside) { File.realpath(Dir.mktmpdir) }
  let(:variables) { { "XDG_STATE_HOME" => outside } }

  after { FileUtils.rm_rf(outside) }

  def write_specs(bodies)
    bodies.each do |name, body|
      write "spec/#{name}_spec.rb" => "RSpec.describe('#{name}') { it('works') { #{body} } }\n"
    end
  end

  def jobs(count = "2", *, env: {})
    tia("run", "--jobs", count, *, "--", *SampleProject::RSPEC.take(2), env: variables.merge(env))
  end

  def shell(script, *) = tia("run", "--jobs", "2", *, "--", "sh", "-c", script, env: variables)

  def await(name)
    path = "#{outside}/#{name}"
    600.times { File.size?(path) ? break : sleep(0.05) }
    File.read(path)
  end

  # A process that nobody has reaped yet is dead too.
  def alive?(pid) = `ps -o stat= -p #{pid}`.match?(/\A\s*[^Z\s]/)

  it "runs each test once, keeps each worker's output whole, and lists the failures" do
    talk = "3.times { puts ENV.fetch('TEST_ENV_NUMBER').inspect; $stdout.flush; sleep 0.02 }"
    write_specs a: talk, b: "#{talk}; raise 'broken'"
    run = jobs
    expect(run.out.scan(/^"(\d*)"$/).join(",")).to eq(",,,2,2,2").or eq("2,2,2,,,")
    expect(run.err).to match(/failed: spec.b_spec.rb\[1:1\] b works\n.*2 workers ran 2 tests.*1 failure\n\z/)
    expect(run.status).to eq(1)
    expect(tia("select").out).to eq("spec/b_spec.rb\n")
  end

  { "is killed" => "Process.kill(:KILL, $$)", "quits at once" => "exit!(0)", "exits" => "exit(0)" }.each do |how, code|
    it "fails when a worker #{how}, and keeps its tests selected" do
      write_specs a: "1", b: code
      expect(jobs).to have_attributes(status: 1, err: match(/worker \d .*stay selected/))
      expect(tia("select").out).to eq("spec/b_spec.rb\n")
    end
  end

  ["fit('one')", "it('one', :focus)"].each do |example|
    it "lets #{example} in one worker leave out the tests of all" do
      write ".rspec" => "--require ./spec/helper.rb\n", "spec/a_spec.rb" => "RSpec.describe('a') { #{example} { 1 } }",
            "spec/helper.rb" => "RSpec.configure { |config| config.filter_run_when_matching :focus }"
      write_specs b: "raise"
      expect(jobs).to have_attributes(status: 0, err: include("2 workers ran 1 test"))
    end
  end

  it "runs each test once when --since names no commit" do
    write_specs a: "1", b: "1"
    expect(jobs("2", "--since", "nowhere").err).to include("nowhere", "running every test", "2 workers ran 2 tests")
  end

  it "leaves no process behind on Ctrl-C" do
    write_specs a: "1"
    run = Thread.new { shell("trap 'exit 1' INT; sleep 60 & echo $PPID $! > #{outside}/pids; wait") }
    supervisor, grandchild = await("pids").split.map(&:to_i)
    Process.kill(:INT, supervisor)
    expect(run.value).to have_attributes(status: 130, err: include("interrupted"))
    100.times { alive?(grandchild) ? sleep(0.05) : break }
    expect(alive?(grandchild)).to be(false)
  end

  it "shows progress on a terminal" do
    write_specs a: "1", b: "sleep 0.05 until File.exist?('#{outside}/go')"
    PTY.open do |screen, terminal|
      command = [*SampleProject::TIA, "run", "-j2", *SampleProject::RSPEC]
      run = Thread.new { project.run("sh", "-c", "exec \"$@\" 2>#{terminal.path}", "sh", *command, env: variables) }
      seen = +""
      seen << screen.readpartial(4096) until seen.include?("1 of 2 workers busy") || !screen.wait_readable(30)
      FileUtils.touch("#{outside}/go")
      expect([run.value.status, seen]).to match([0, include("\r\e[Ktia: 1 done, 0 failed, 1 of 2 workers busy")])
    end
  end

  it "rejects a bad count, and reports a missing command" do
    expect(jobs("0")).to have_attributes(status: 2, err: include("or auto"))
    expect(tia("run", "-j2", "no-such-program", env: variables).status).to eq(127)
  end

  describe "the lock" do
    let(:hold) do
      "echo $PPID $$ > #{outside}/holder; until [ -e #{outside}/go ]; do sleep 0.05; done; echo 1 >> #{outside}/order"
    end

    def wait_in_line
      script = "exec \"$@\" 2>#{outside}/waiting"
      command = [*SampleProject::TIA, "run", "-j2", "sh", "-c", "echo 2 >> #{outside}/order"]
      Thread.new { project.run("sh", "-c", script, "sh", *command, env: variables) }
    end

    it "makes two runs take turns, unless one opts out" do
      first = project && Thread.new { shell(hold) }
      holder = await("holder").to_i
      inode = File.stat(lock = Dir["#{outside}/tia/*.lock"].first).ino
      second = wait_in_line
      expect(await("waiting")).to include("PID #{holder}, in #{project.root}")
      expect(shell("echo 0 >> #{outside}/order", "--no-lock").status).to eq(0)
      FileUtils.touch("#{outside}/go")
      expect([first, second].map { |run| run.value.status }).to eq([0, 0])
      expect([await("order"), File.stat(lock).ino]).to eq(["0\n1\n2\n", inode])
    end

    it "is released when its holder is killed" do
      first = project && Thread.new { shell(hold) }
      holder, worker = await("holder").split.map(&:to_i)
      second = wait_in_line
      await("waiting")
      Process.kill(:KILL, holder)
      expect([first, second].map { |run| run.value.status }).to eq([137, 0])
    ensure
      Process.kill(:KILL, -worker) if worker
    end

    it "lets a nested run in, even with a clean environment" do
      inner = [*SampleProject::TIA, "run", "-j2", "echo", "inner"].shelljoin
      expect(shell("#{inner}; env -u TIA_LOCK #{inner}")).to have_attributes(status: 0, out: "inner\ninner\n")
    end
  end

  it "reports the files that stall, with their programs and a remedy" do
    write "bin/stub" => "#!/usr/bin/env sh\nsleep ${STALL:-0}\n"
    write_specs a: "2.times { system('bin/stub') }; `git --version`", b: "1"
    record
    expect(jobs("2", "--all", env: { "STALL" => "0.75" }).err)
      .to match(%r{contention: 1 file.*\n.*spec/a_spec.rb: .* started stub x2, git x1\n.*#!/usr/bin/env.*\n.*quiet_git})
  end

  it "starts one worker for a small selection under auto" do
    write_specs a: "1", b: "1"
    expect(jobs("auto")).to have_attributes(status: 0, err: include("starting 1 worker", "1 worker ran 2 tests"))
  end

  it "starts no maintenance in a local push under quiet_git" do
    git = "git -c user.name=spec -c user.email=spec@example.invalid"
    script = "cd $(mktemp -d #{outside}/XXXX) && git init -q --bare far && git init -q near && cd near && " \
             "#{git} commit -q --allow-empty -m first && GIT_TRACE=1 git push -q ../far HEAD:main && ls .git/hooks"
    expect(tia("run", "sh", "-c", script).err).to match(/maintenance run|gc --auto/)
    write ".tia.yml" => "quiet_git: true\n"
    quiet = tia("run", "sh", "-c", script)
    expect(quiet).to have_attributes(status: 0, out: "", err: include("receive-pack"))
    expect(quiet.err).not_to match(/maintenance run|gc --auto/)
  end
end
