//! Decides whose dependency an event is: that of every test, memo and piece of work that is open at the time.
//!
//! All share one log. A node is logged again only if a frame has opened since its last entry, which makes the
//! common event one comparison.

use crate::map::key::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Test,
    /// Work that others will inherit. What is `exclusive` does not count for the frames around it.
    Work {
        node: Node,
        exclusive: bool,
        /// The class of the object that happened to do the work. Its heirs have receivers of their own.
        receiver: Option<Node>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Also its handle.
    pub epoch: u64,
    pub purpose: Purpose,
    /// The file that was loading when it opened.
    pub load: Option<u32>,
    start: usize,
}

pub struct Window {
    /// Each node with the stamp it had before.
    log: Vec<(Node, u64)>,
    /// The epoch of each node's last entry.
    stamps: Vec<u64>,
    epoch: u64,
    /// Entries stamped before this do not count for the newest frame.
    floor: u64,
    /// The floor when no frame is open.
    ground: u64,
    frames: Vec<Frame>,
}

impl Default for Window {
    fn default() -> Self {
        Self { log: Vec::new(), stamps: Vec::new(), epoch: 1, floor: 1, ground: 1, frames: Vec::new() }
    }
}

impl Window {
    #[inline]
    pub fn has(&self, node: Node) -> bool {
        self.stamps.get(node as usize).is_some_and(|&stamp| stamp >= self.floor)
    }

    #[inline]
    pub fn add(&mut self, node: Node) {
        if self.has(node) {
            return;
        }
        if self.stamps.len() <= node as usize {
            self.stamps.resize(node as usize + 1, 0);
        }
        self.log.push((node, std::mem::replace(&mut self.stamps[node as usize], self.epoch)));
    }

    /// Changes whenever earlier events stop counting.
    pub fn floor(&self) -> u64 {
        self.floor
    }

    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    #[inline]
    pub fn open(&mut self, purpose: Purpose, load: Option<u32>) -> u64 {
        self.epoch += 1;
        self.floor = self.epoch;
        self.frames.push(Frame { epoch: self.epoch, purpose, load, start: self.log.len() });
        self.epoch
    }

    /// What an open frame has seen so far; a node may come twice.
    pub fn seen(&self, handle: u64) -> impl Iterator<Item = Node> {
        let start = self.frames.iter().rfind(|frame| frame.epoch == handle).map_or(self.log.len(), |frame| frame.start);
        self.log[start..].iter().map(|entry| entry.0)
    }

    pub fn close(&mut self, handle: u64) {
        let Some(position) = self.frames.iter().rposition(|frame| frame.epoch == handle) else { return };
        let frame = self.frames[position];
        if position + 1 == self.frames.len() {
            self.frames.truncate(position);
        } else {
            self.frames.remove(position);
        }
        self.floor = self.frames.last().map_or(self.ground, |outer| outer.epoch);
        if position < self.frames.len() {
            return self.trim(frame, position);
        }
        let tests = || self.frames.iter().filter(|frame| frame.purpose == Purpose::Test).count();
        let forget = match frame.purpose {
            Purpose::Test => tests() == 0,
            // With tests on several threads, some of these entries may be theirs.
            Purpose::Work { exclusive, .. } => exclusive && tests() <= 1,
        };
        if forget {
            self.log.drain(frame.start..).rev().for_each(|(node, before)| self.stamps[node as usize] = before);
        } else {
            // The frames around it need only what is new to them.
            let mut kept = frame.start;
            for index in frame.start..self.log.len() {
                if self.log[index].1 < self.floor {
                    self.log[kept] = self.log[index];
                    kept += 1;
                }
            }
            self.log.truncate(kept);
        }
    }

    /// After the oldest of some overlapping tests, drops the entries that only it saw.
    fn trim(&mut self, closed: Frame, position: usize) {
        if position == 0 && closed.purpose == Purpose::Test {
            let dropped = self.log.drain(closed.start..self.frames[0].start).len();
            self.frames.iter_mut().for_each(|frame| frame.start -= dropped);
            self.ground = self.frames[0].epoch;
        }
    }

    /// Takes the entries that were made outside any test, to be boot.
    pub fn take_loose(&mut self) -> Vec<Node> {
        let end = self.frames.first().map_or(self.log.len(), |frame| frame.start);
        self.frames.iter_mut().for_each(|frame| frame.start -= end);
        self.log.drain(..end).map(|entry| entry.0).collect()
    }

    /// Forgets everything, as a forked child must.
    pub fn reset(&mut self) {
        self.epoch += 1;
        (self.floor, self.ground) = (self.epoch, self.epoch);
        self.log.clear();
        self.frames.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(window: &Window, handle: u64) -> Vec<Node> {
        window.seen(handle).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn inner_work_sees_what_the_test_saw_before() {
        let mut window = Window::default();
        let test = window.open(Purpose::Test, None);
        window.add(1);
        let memo = window.open(Purpose::Work { node: 9, exclusive: false, receiver: None }, None);
        [1, 2].into_iter().for_each(|node| window.add(node));
        assert_eq!(seen(&window, memo), [1, 2]);
        window.close(memo);
        assert_eq!(window.seen(test).collect::<Vec<_>>(), [1, 2]);
    }

    #[test]
    fn exclusive_work_leaves_no_trace_and_hides_nothing() {
        let mut window = Window::default();
        let test = window.open(Purpose::Test, None);
        let work = window.open(Purpose::Work { node: 9, exclusive: true, receiver: None }, None);
        [1, 2].into_iter().for_each(|node| window.add(node));
        window.close(work);
        window.add(2);
        assert_eq!(seen(&window, test), [2]);
    }

    #[test]
    fn overlapping_tests_share_their_time() {
        let mut window = Window::default();
        let first = window.open(Purpose::Test, None);
        window.add(1);
        let second = window.open(Purpose::Test, None);
        window.add(2);
        assert_eq!(seen(&window, first), [1, 2]);
        window.close(first);
        window.add(1);
        assert_eq!(seen(&window, second), [1, 2]);
        window.close(second);
        assert!(window.take_loose().is_empty());
    }
}
