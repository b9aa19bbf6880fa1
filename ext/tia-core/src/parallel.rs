//! Threads that end with the work: a test process may fork at any time, and a standing pool would not survive that.

/// Parsing recurses as deeply as the source nests.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work`, and the rayon iterators in it, on a pool of its own.
pub fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_some() {
        return work();
    }
    rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build_scoped(|thread| thread.run(), |pool| pool.install(work))
        .expect("threads could not be started")
}
