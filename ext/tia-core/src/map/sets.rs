//! Each record's set of nodes, stored as its difference from the set before it. Neighbouring tests share most.

use super::key::Node;

#[derive(Default)]
pub struct Encoder {
    previous: Vec<Node>,
    /// The number of the last set that held each node.
    held: Vec<u32>,
    count: u32,
}

impl Encoder {
    /// Appends a set, which may list a node twice.
    pub fn push(&mut self, out: &mut Vec<u8>, nodes: impl IntoIterator<Item = Node>) {
        // Starts at 2, so that 0 is neither this set nor the one before.
        self.count = self.count.max(1) + 1;
        let (mut members, mut toggles) = (Vec::with_capacity(self.previous.len()), Vec::new());
        for node in nodes {
            if self.held.len() <= node as usize {
                self.held.resize(node as usize + 1, 0);
            }
            let last = std::mem::replace(&mut self.held[node as usize], self.count);
            if last != self.count {
                members.push(node);
                if last != self.count - 1 {
                    toggles.push(node);
                }
            }
        }
        toggles.extend(self.previous.iter().filter(|&&node| self.held[node as usize] != self.count));
        toggles.sort_unstable();
        self.previous = members;

        let mut last = 0;
        toggles.iter_mut().for_each(|node| *node -= std::mem::replace(&mut last, *node));
        *out = postcard::to_extend(&toggles, std::mem::take(out)).expect("a vector has a known length");
    }
}

pub struct Decoder<'a>(pub &'a [u8]);

impl Decoder<'_> {
    /// Calls `toggle` with each node that enters or leaves at the next set. `None` if the bytes are not sets.
    pub fn advance(&mut self, nodes: usize, mut toggle: impl FnMut(Node)) -> Option<()> {
        let mut node: Node = 0;
        for _ in 0..self.number()? {
            node = node.checked_add(self.number()?).filter(|&node| (node as usize) < nodes)?;
            toggle(node);
        }
        Some(())
    }

    fn number(&mut self) -> Option<u32> {
        let (number, rest) = match *self.0 {
            [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
            _ => postcard::take_from_bytes(self.0).ok()?,
        };
        self.0 = rest;
        Some(number)
    }
}

/// Calls `visit` with each of the first `count` sets, cut down to the nodes that `keep` accepts.
pub fn each(
    bytes: &[u8],
    (count, nodes): (usize, usize),
    keep: impl Fn(Node) -> bool,
    mut visit: impl FnMut(usize, &std::collections::BTreeSet<Node>),
) -> Option<()> {
    let (mut decoder, mut members) = (Decoder(bytes), std::collections::BTreeSet::new());
    for index in 0..count {
        decoder.advance(nodes, |node| {
            if keep(node) && !members.remove(&node) {
                members.insert(node);
            }
        })?;
        visit(index, &members);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn sets_come_back(sets in prop::collection::vec(prop::collection::vec(0..40u32, 0..30), 0..20)) {
            let (mut encoder, mut bytes, mut decoded) = (Encoder::default(), Vec::new(), Vec::new());
            sets.iter().for_each(|set| encoder.push(&mut bytes, set.iter().copied()));
            each(&bytes, (sets.len(), 40), |_| true, |_, set| decoded.push(set.clone())).unwrap();
            prop_assert_eq!(decoded, sets.into_iter().map(BTreeSet::from_iter).collect::<Vec<_>>());
        }
    }
}
