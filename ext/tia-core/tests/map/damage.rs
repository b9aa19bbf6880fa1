//! A map is input from anywhere: cut short, flipped, from the future or made up.

use std::{fs, os::unix::fs::symlink, slice};

use proptest::{prelude::*, sample::Index};
use tempfile::TempDir;
use tia_core::{
    map::{
        compact,
        frame::{self, Fault, MAX_RATIO, VERSION},
        key::Kind,
        layer::{Layer, Outcome, Section},
        merge::merge,
        sets::Encoder,
        store::Store,
    },
    project::{Project, Runtime},
    select::{Selection, Selector},
    source::catalog::Catalog,
    tree::{Tree, observe::Observer},
};

use crate::support::{self, LARGE, files, histories, passes, store};

fn read(bytes: &[u8], sealed: bool) -> Result<Layer, Fault> {
    let mut layer = Layer::default();
    layer.read(bytes, sealed, &Section::ALL).map(|()| layer)
}

#[test]
fn every_cut_and_every_flipped_bit_of_a_layer_is_noticed() {
    let bytes = passes(1, 2, ["a", "b"]).seal();
    assert!(read(&bytes, true).is_ok());
    assert!((0..bytes.len()).all(|length| read(&bytes[..length], true).err() == Some(Fault::Damaged)));
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(read(&flipped, true).err(), Some(Fault::Damaged), "bit {bit}");
    }
}

#[test]
fn a_journal_cut_anywhere_keeps_just_its_whole_records() {
    let (mut layer, mut encoder, mut written) = (support::layer(1, 2), Encoder::default(), Default::default());
    let (mut bytes, mut ends) = (frame::signature(), Vec::new());
    for id in ["a", "b"] {
        support::record(&mut layer, &mut encoder, id, Outcome::Passed);
        layer.write(&mut bytes, &mut written, false);
        ends.push(bytes.len());
    }
    let (_guard, store) = store();
    for length in 0..=bytes.len() {
        let _ = fs::remove_file(store.folder.join("1.layer"));
        store.write("1.journal", &bytes[..length]).unwrap();
        let whole = ends.iter().filter(|&&end| end <= length).count();
        assert_eq!(histories(&store).len(), whole);
        compact::compact(&store).unwrap();
        assert_eq!((histories(&store).len(), store.files(&["journal"]).len()), (whole, 0));
    }
}

#[test]
fn a_layer_whose_shared_snapshot_is_damaged_does_not_count() {
    let (_guard, store) = store();
    store.write_layer("1", &passes(1, LARGE, ["a"])).unwrap();
    fs::write(&store.files(&["tree"])[0], frame::signature()).unwrap();
    assert_eq!(store.briefs().faults, [(store.folder.join("1.layer"), Fault::Damaged)]);
}

#[test]
fn a_large_layer_that_is_replaced_between_reads_does_not_count() {
    let ((_guard, store), mut layer) = (store(), passes(1, 1, ["a"]));
    layer.sets.extend((0..70_000u32).flat_map(|number| tia_core::digest::of_bytes(&number.to_le_bytes())));
    store.write_layer("1", &layer).unwrap();
    let mut stored = store.briefs().layers.remove(0);
    assert_eq!(stored.read(&[Section::Titles]), Ok(()));
    store.write_layer("1", &passes(1, 1, ["b"])).unwrap();
    assert_eq!(stored.read(&[Section::Sets]), Err(Fault::Damaged));
}

#[test]
fn a_newer_map_is_left_untouched() {
    let [(_a, newer), (_b, ours)] = [store(), store()];
    (0..9).for_each(|run| newer.write_layer(run.to_string(), &passes(run, 1, ["a"])).unwrap());
    newer.write("9.layer", &[&b"ruby-t"[..], &[VERSION + 1, !(VERSION + 1)], b"anything"].concat()).unwrap();
    ours.write_layer("9", &passes(9, 1, ["a"])).unwrap();
    let before = files(&newer);
    compact::compact(&newer).unwrap();
    merge(&newer, slice::from_ref(&ours)).unwrap();
    assert_eq!(files(&newer), before);
    assert_eq!(merge(&ours, slice::from_ref(&newer)).unwrap().faults, [(newer.folder.join("9.layer"), Fault::Newer)]);
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let framed = |tag: u8, payload: &[u8], compress| {
        let mut bytes = frame::signature();
        frame::put(&mut bytes, tag, payload, compress);
        read(&bytes, false).map(|layer| (layer.sets.len(), bytes.len()))
    };
    let zeros = vec![0; 1 << 20];
    let (unpacked, stored) = framed(Section::Sets as u8, &zeros, true).unwrap();
    assert!(unpacked == zeros.len() && stored >= unpacked / MAX_RATIO);
    let unpadded = zstd::bulk::compress(&zeros, 3).unwrap();
    assert_eq!(framed(Section::Sets as u8 | 0x80, &unpadded, false), Err(Fault::Damaged));
    for section in [Section::Snapshot, Section::Names, Section::Keys, Section::Edges, Section::Records] {
        assert_eq!(framed(section as u8, &frame::encode(&(1u64 << 60)), false), Err(Fault::Damaged));
    }
}

#[test]
fn links_in_a_map_are_not_followed() {
    let [(_a, outside), (_b, linked), (_c, copy)] = [store(), store(), store()];
    outside.write_layer("1", &passes(1, 1, ["a"])).unwrap();
    fs::create_dir(&linked.folder).unwrap();
    for (name, target) in [("1.layer", "1.layer"), ("1.audit", "1.layer"), (".gitignore", "new"), ("tmp", "")] {
        symlink(outside.folder.join(target), linked.folder.join(name)).unwrap();
    }
    let before = files(&outside);
    compact::compact(&linked).unwrap();
    merge(&copy, slice::from_ref(&linked)).unwrap();
    assert!(histories(&linked).is_empty() && files(&copy).is_empty());
    assert_eq!(files(&outside), before);
}

const CART: &str =
    "module Shop\n  class Cart < Base\n    LIMIT = 3\n    def total = [1].sum { |n| n * LIMIT }\n  end\nend\n";

/// A project with a map of every kind of file, and an edit since then, so that a selection reads all of it.
fn edited_project() -> (TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("spec")).unwrap();
    write("spec/a_spec.rb", "describe('a') { it { Shop::Cart.new } }");
    write("cart.rb", CART);
    let project = Project::open(folder.path(), None, Runtime::default()).unwrap();
    let (tree, mut catalog) = (Tree::scan(&project), Catalog::default());
    catalog.index(&project, &tree);
    catalog.save(&project.store).unwrap();

    let mut layer = passes(1, LARGE, ["", "a", "b"]);
    layer.names.extend(["cart.rb", "Shop::Cart", "../../outside/*"].map(String::from));
    let (file, first) = (layer.names.len() as u32 - 3, layer.keys.len() as u32);
    layer.keys.extend((0..5).map(|unit| (Kind::Unit, file, unit)));
    layer.keys.extend([(Kind::Load, file, 0), (Kind::Body, file + 1, 0), (Kind::Files, file + 2, 0)]);
    layer.edges.extend((first..layer.keys.len() as u32).map(|node| (node % first, node)));
    layer.records[0].listed = vec!["a".into(), "b".into()];
    layer.head.environment = project.environment().clone();
    let filler = std::mem::replace(&mut layer.snapshot, tree.snapshot.clone());
    project.store.write_layer("1", &layer).unwrap();
    project.store.journal(&layer).unwrap().append(&layer).unwrap();
    layer.snapshot.0.splice(1..1, filler.0.into_iter().map(|(name, digest)| (name + ".md", digest)));
    project.store.write_layer("2", &layer).unwrap();
    write("cart.rb", &CART.replace("LIMIT = 3", "include Comparable\n    def size = 1").replace("[1]", "[2]"));
    (folder, project)
}

/// Changes bytes inside one frame and gives it a new checksum, as chance never would.
fn forge(bytes: &[u8], target: Index, edits: &[(Index, u8, u8)]) -> Vec<u8> {
    let (frames, mut forged): (Vec<_>, _) = (frame::frames(bytes).unwrap().collect(), frame::signature());
    for (number, frame) in frames.iter().enumerate() {
        let mut payload = frame.payload().unwrap().into_owned();
        for &(place, byte, kind) in edits.iter().filter(|_| number == target.index(frames.len())) {
            let at = place.index(payload.len() + 1);
            match kind {
                0 => payload.insert(at, byte),
                1 => drop(payload.splice(at..at, [0xff, 0xff, 0xff, 0xff, byte % 16])),
                _ if at == payload.len() => payload.truncate(at / 2),
                2 => drop(payload.remove(at)),
                3 => payload[at] = byte,
                _ => payload[at] = byte % 8,
            }
        }
        frame::put(&mut forged, frame.tag(), &payload, true);
    }
    forged
}

proptest! {
    #![proptest_config(support::seeded(200))]

    #[test]
    fn a_forged_map_never_panics(
        file: Index,
        target: Index,
        edits in prop::collection::vec((any::<Index>(), any::<u8>(), 0..8u8), 1..3),
    ) {
        let (folder, project) = edited_project();
        let path = file.get(&project.store.all_files()).clone();
        fs::write(&path, forge(&fs::read(&path).unwrap(), target, &edits)).unwrap();

        let (tree, observer) = (Tree::scan(&project), Observer::default());
        let selector = Selector::new(&project, &tree, &observer);
        selector.select();
        let (layers, warnings) = selector.judge();
        Selection::new(&project, &tree, &layers, warnings);
        let _ = selector.explain("spec/a_spec.rb");
        merge(&Store::new(folder.path().join("copy")), slice::from_ref(&project.store)).unwrap();
        compact::compact(&project.store).unwrap();
    }
}
