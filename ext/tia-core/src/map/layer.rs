//! What one process recorded: the tree it saw, a graph of dependencies, and its tests' results.
//!
//! Every section only grows, so a journal is the same format written in instalments.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    columns,
    frame::{self, Fault},
    key::{Key, Kind, Node},
    sets,
};
use crate::{project::Environment, tree::Snapshot};

/// Longer than any test takes, and short enough that durations can be added up.
const MAX_MICROS: u64 = 1 << 40;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub run: String,
    pub commit: String,
    pub job: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub environment: Environment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// One attempt at a test or, with an empty id, the list of a file's tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// An index into the names.
    pub file: u32,
    pub id: String,
    pub outcome: Outcome,
    pub micros: u64,
    pub listed: Vec<String>,
}

/// The frame tags. Records come last, so that in a journal a whole record has all that it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Head = 1,
    Snapshot,
    Names,
    Keys,
    Edges,
    Foreign,
    Outputs,
    Titles,
    Sets,
    Records,
    End,
    /// The first of the names, in a sealed layer.
    BriefNames,
    /// A copy of the few keys that use only those names.
    BriefKeys,
    /// Stands for the snapshot: how it differs from a shared one.
    Delta,
    Sightings,
}

impl Section {
    pub const ALL: [Self; 11] = [
        Self::Head,
        Self::Snapshot,
        Self::Names,
        Self::Keys,
        Self::Edges,
        Self::Foreign,
        Self::Outputs,
        Self::Sightings,
        Self::Titles,
        Self::Sets,
        Self::Records,
    ];
}

#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub head: Head,
    pub snapshot: Snapshot,
    pub names: Vec<String>,
    /// Kind, index of the name, id.
    pub keys: Vec<(Kind, u32, u64)>,
    /// The first node depends on the second.
    pub edges: Vec<(Node, Node)>,
    /// Constants that Ruby or a gem defined first.
    pub foreign: Vec<String>,
    /// Paths that the process wrote.
    pub outputs: Vec<String>,
    /// The codes of its [sightings](super::sighting).
    pub sightings: Vec<u32>,
    /// One for each record, as are the sets.
    pub titles: Vec<String>,
    pub sets: Vec<u8>,
    pub records: Vec<Record>,
}

/// How much of each section a journal already holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written([usize; Section::ALL.len()]);

impl Layer {
    pub fn name(&self, index: u32) -> &str {
        &self.names[index as usize]
    }

    pub fn key(&self, node: Node) -> Key {
        let (kind, name, id) = self.keys[node as usize];
        Key::new(kind, self.name(name), id)
    }

    pub fn numbered_keys(&self) -> impl Iterator<Item = (Node, Kind, &str, u64)> {
        (0..).zip(&self.keys).map(|(node, &(kind, name, id))| (node, kind, self.name(name), id))
    }

    /// Appends the frames for whatever is not yet written.
    pub fn write(&self, out: &mut Vec<u8>, written: &mut Written, compress: bool) {
        fn rest<T>(items: &[T], from: &mut usize, encode: fn(&[T]) -> Vec<u8>) -> Option<Vec<u8>> {
            let new = &items[std::mem::replace(from, items.len())..];
            (!new.is_empty()).then(|| encode(new))
        }
        for (section, from) in Section::ALL.into_iter().zip(&mut written.0) {
            let payload = match section {
                Section::Head => rest(std::slice::from_ref(&self.head), from, frame::encode),
                Section::Snapshot => rest(&self.snapshot.0, from, frame::encode),
                Section::Names => rest(&self.names, from, frame::encode),
                Section::Keys => rest(&self.keys, from, columns::encode_keys),
                Section::Edges => rest(&self.edges, from, columns::encode_edges),
                Section::Foreign => rest(&self.foreign, from, frame::encode),
                Section::Outputs => rest(&self.outputs, from, frame::encode),
                Section::Sightings => rest(&self.sightings, from, columns::encode_codes),
                Section::Titles => rest(&self.titles, from, frame::encode),
                Section::Sets => rest(&self.sets, from, <[u8]>::to_vec),
                Section::Records => rest(&self.records, from, frame::encode),
                Section::End | Section::BriefNames | Section::BriefKeys | Section::Delta => None,
            };
            if let Some(payload) = payload {
                frame::put(out, section as u8, &payload, compress);
            }
        }
    }

    /// Fills in some sections from a file's bytes. Ask for names no later than keys and records, and keys no later
    /// than edges. A journal may end anywhere; a sealed layer must be whole.
    pub fn read(&mut self, bytes: &[u8], sealed: bool, sections: &[Section]) -> Result<(), Fault> {
        fn add<T: DeserializeOwned>(items: &mut Vec<T>, payload: &[u8]) -> Result<(), Fault> {
            let mut new: Vec<T> = frame::decode(payload)?;
            if items.is_empty() {
                *items = new
            } else {
                items.append(&mut new)
            }
            Ok(())
        }
        let (mut heads, mut ended) = (Vec::new(), false);
        let with_brief = self.names.is_empty() && sections.contains(&Section::Names);
        let sections = [sections, if with_brief { &[Section::BriefNames] } else { &[] }].concat();
        for frame in frame::frames(bytes)? {
            ended = frame.tag() == Section::End as u8;
            let Some(section) = sections.iter().find(|&&section| section as u8 == frame.tag()) else { continue };
            let payload = frame.payload()?;
            match section {
                Section::Head => add(&mut heads, &payload)?,
                Section::Snapshot => add(&mut self.snapshot.0, &payload)?,
                Section::Names | Section::BriefNames => add(&mut self.names, &payload)?,
                Section::Keys | Section::BriefKeys => self.keys.extend(columns::decode_keys(&payload)?),
                Section::Edges => self.edges.extend(columns::decode_edges(&payload)?),
                Section::Foreign => add(&mut self.foreign, &payload)?,
                Section::Outputs => add(&mut self.outputs, &payload)?,
                Section::Sightings => self.sightings.extend(columns::decode_codes(&payload)?),
                Section::Titles => add(&mut self.titles, &payload)?,
                Section::Sets => self.sets.extend_from_slice(&payload),
                Section::Records => add(&mut self.records, &payload)?,
                Section::End | Section::Delta => {}
            }
        }
        if let Some(head) = heads.pop() {
            self.head = head;
        }
        if (ended || !sealed) && self.is_sound() { Ok(()) } else { Err(Fault::Damaged) }
    }

    fn is_sound(&self) -> bool {
        let (names, nodes) = (self.names.len() as u32, self.keys.len() as u32);
        self.keys.iter().all(|key| key.1 < names)
            && self.records.iter().all(|record| record.file < names && record.micros < MAX_MICROS)
            && self.edges.iter().all(|edge| edge.0 < nodes && edge.1 < nodes)
            && self.snapshot.0.is_sorted_by(|a, b| a.0 < b.0)
    }

    /// Drops the records for which `keep` is false.
    pub fn retain(&mut self, keep: &[bool]) -> Result<(), Fault> {
        let (mut encoder, mut kept) = (sets::Encoder::default(), Vec::new());
        let visit = |index: usize, set: &std::collections::BTreeSet<Node>| {
            if keep[index] {
                encoder.push(&mut kept, set.iter().copied());
            }
        };
        sets::each(&self.sets, (self.records.len(), self.keys.len()), |_| true, visit).ok_or(Fault::Damaged)?;
        self.sets = kept;
        let (mut titles, mut records) = (keep.iter(), keep.iter());
        self.titles.retain(|_| titles.next() == Some(&true));
        self.records.retain(|_| records.next() == Some(&true));
        Ok(())
    }
}
