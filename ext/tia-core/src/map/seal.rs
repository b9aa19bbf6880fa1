//! A finished layer: compressed, and led by a brief.
//!
//! The brief holds the names of the test files and the keys that ask about something other than Ruby source. While no
//! file has changed, a reader needs nothing else of the graph.

use super::{
    columns, frame,
    key::Kind,
    layer::{Layer, Record, Section},
    trees::Delta,
};
use crate::path;

fn is_in_brief(kind: Kind, name: &str) -> bool {
    let is_odd_source = || matches!(kind, Kind::Load | Kind::Source | Kind::Eval) && !path::is_ruby(name);
    kind as u8 >= Kind::File as u8 || is_odd_source()
}

impl Layer {
    /// The bytes of a finished layer that stands alone.
    pub fn seal(&self) -> Vec<u8> {
        self.seal_on(None)
    }

    /// With a `delta`, the snapshot is left out.
    pub(super) fn seal_on(&self, delta: Option<&Delta>) -> Vec<u8> {
        let in_brief: Vec<_> = self.keys.iter().copied().filter(|key| is_in_brief(key.0, self.name(key.1))).collect();
        let mut leads = vec![false; self.names.len()];
        let files = self.records.iter().map(|record| record.file);
        files.chain(in_brief.iter().map(|key| key.1)).for_each(|name| leads[name as usize] = true);

        // The brief's names are numbered first, so that both readers can use the same numbers.
        let (first, rest): (Vec<u32>, Vec<u32>) = (0..self.names.len() as u32).partition(|&name| leads[name as usize]);
        let mut numbers = vec![0; self.names.len()];
        (0..).zip(first.iter().chain(&rest)).for_each(|(new, &old)| numbers[old as usize] = new);
        let names = |old: &[u32]| frame::encode(&old.iter().map(|&name| self.name(name)).collect::<Vec<_>>());
        let keys = |keys: &[(Kind, u32, u64)]| {
            let renumbered = keys.iter().map(|&(kind, name, id)| (kind, numbers[name as usize], id));
            columns::encode_keys(&renumbered.collect::<Vec<_>>())
        };
        let records =
            self.records.iter().map(|record| Record { file: numbers[record.file as usize], ..record.clone() });

        let mut out = frame::signature();
        let mut put = |section: Section, payload: &[u8]| frame::put(&mut out, section as u8, payload, true);
        put(Section::Head, &frame::encode(std::slice::from_ref(&self.head)));
        match delta {
            Some(delta) => put(Section::Delta, &frame::encode(delta)),
            None => put(Section::Snapshot, &frame::encode(&self.snapshot.0)),
        }
        put(Section::BriefNames, &names(&first));
        put(Section::BriefKeys, &keys(&in_brief));
        put(Section::Names, &names(&rest));
        put(Section::Keys, &keys(&self.keys));
        put(Section::Edges, &columns::encode_edges(&self.edges));
        put(Section::Foreign, &frame::encode(&self.foreign));
        put(Section::Outputs, &frame::encode(&self.outputs));
        put(Section::Sightings, &columns::encode_codes(&self.sightings));
        put(Section::Titles, &frame::encode(&self.titles));
        put(Section::Sets, &self.sets);
        put(Section::Records, &frame::encode(&records.collect::<Vec<_>>()));
        put(Section::End, &[]);
        out
    }
}
