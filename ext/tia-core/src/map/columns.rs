//! Keys and edges are stored a field at a time, numbers as steps from the one before: most steps are 0 or 1.

use super::{
    frame::{self, Fault},
    key::{Kind, Node},
};

fn steps(numbers: impl Iterator<Item = u32>) -> Vec<i32> {
    let mut last = 0;
    numbers.map(|number| number.wrapping_sub(std::mem::replace(&mut last, number)) as i32).collect()
}

fn sums(steps: Vec<i32>) -> impl Iterator<Item = u32> {
    let mut last = 0u32;
    steps.into_iter().map(move |step| {
        last = last.wrapping_add_signed(step);
        last
    })
}

pub fn encode_keys(keys: &[(Kind, u32, u64)]) -> Vec<u8> {
    let (kinds, ids): (Vec<_>, Vec<_>) = keys.iter().map(|key| (key.0, key.2)).unzip();
    frame::encode(&(kinds, steps(keys.iter().map(|key| key.1)), ids))
}

pub fn decode_keys(payload: &[u8]) -> Result<impl Iterator<Item = (Kind, u32, u64)>, Fault> {
    let (kinds, names, ids): (Vec<Kind>, Vec<i32>, Vec<u64>) = frame::decode(payload)?;
    if kinds.len() != names.len() || kinds.len() != ids.len() {
        return Err(Fault::Damaged);
    }
    Ok(kinds.into_iter().zip(sums(names)).zip(ids).map(|((kind, name), id)| (kind, name, id)))
}

pub fn encode_edges(edges: &[(Node, Node)]) -> Vec<u8> {
    frame::encode(&(steps(edges.iter().map(|edge| edge.0)), steps(edges.iter().map(|edge| edge.1))))
}

pub fn decode_edges(payload: &[u8]) -> Result<impl Iterator<Item = (Node, Node)>, Fault> {
    let (from, to): (Vec<i32>, Vec<i32>) = frame::decode(payload)?;
    if from.len() == to.len() { Ok(sums(from).zip(sums(to))) } else { Err(Fault::Damaged) }
}

/// The order is not kept.
pub fn encode_codes(codes: &[u32]) -> Vec<u8> {
    let mut sorted = codes.to_vec();
    sorted.sort_unstable();
    frame::encode(&steps(sorted.into_iter()))
}

pub fn decode_codes(payload: &[u8]) -> Result<impl Iterator<Item = u32>, Fault> {
    frame::decode(payload).map(sums)
}
