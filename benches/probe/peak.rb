# frozen_string_literal: true

# Loaded through RUBYOPT. Appends the process's peak resident memory, in kB, to a file. A finalizer runs after every
# exit hook, so writing the map is included.
BENCH_PEAK = Object.new
ENV.fetch("BENCH_PEAK", nil)&.then do |path|
  report = proc { File.write(path, "#{File.read("/proc/self/status")[/VmHWM:\s*(\d+)/, 1]}\n", mode: "a") }
  ObjectSpace.define_finalizer(BENCH_PEAK, report)
end
