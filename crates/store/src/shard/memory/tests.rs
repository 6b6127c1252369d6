//! Seeded runs of edits, good and bad, under a clock that jumps both ways.

use hubbub_model::memory::Kind;
use hubbub_model::{PageSize, ops};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::writing::Author;
use super::*;
use crate::codec;

const ALL: PageSize = PageSize { rows: usize::MAX, bytes: usize::MAX };

fn edit_at_random(memory: &mut Memory, random: &mut StdRng) {
    let mut id = || MemoryId(random.random_range(0..memory.entries.len() as u64 + 2));
    let (one, other) = (id(), id());
    let content = Content {
        kind: Kind::ALL[random.random_range(0..2)],
        text: format!("secret {}", random.random_range(0..12)),
        tags: Vec::new(),
        key: None,
    };
    let edit = match random.random_range(0..8) {
        0 => Edit::Forget { id: one, is_owner: random.random() },
        1 | 2 => Edit::Set {
            content: Content { key: Some(format!("k{}", one.0 % 3)), ..content },
            if_version: random.random::<bool>().then_some(other.0 % 3),
        },
        count => Edit::Remember(content, [one, other][..count % 3].to_vec()),
    };
    let author = Author { account: AccountId(random.random_range(0..2)), handle: "p:kim".into() };
    let (revision, at) = (memory.revision(), memory.revision() + random.random_range(0..5));
    let outcome = memory.edit(author, edit, Moment(at));
    assert!(codec::is_success(&outcome) || memory.revision() == revision);
    assert!(!String::from_utf8_lossy(&outcome).contains("secret"));
}

fn each_run(check: impl Fn(Memory, &mut StdRng)) {
    for seed in 0..40 {
        let (mut memory, mut random) = (Memory::default(), StdRng::seed_from_u64(seed));
        (0..60).for_each(|_| edit_at_random(&mut memory, &mut random));
        check(memory, &mut random);
    }
}

fn ids(entries: Vec<ops::Memory>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.id).collect()
}

fn timeline(memory: &Memory, to: Moment) -> Vec<(Change, ops::Memory)> {
    memory.timeline(Moment(0)..=to, None, ALL).0
}

#[test]
fn each_instant_holds_what_the_timeline_up_to_it_leaves() {
    each_run(|memory, _| {
        for at in (0..memory.revision() + 10).map(Moment) {
            let mut held = Vec::new();
            for (change, entry) in timeline(&memory, at) {
                match change {
                    Change::Added if entry.text.is_some() => held.insert(0, entry),
                    _ => held.retain(|it| it.id != entry.id),
                }
            }
            let listing = Listing { as_of: Some(at), ..Listing::default() };
            assert_eq!(memory.list(listing, None, ALL).0, held);
            let mut names: Vec<_> =
                held.iter().map(|it| it.key.as_ref().or(it.text.as_ref())).collect();
            names.sort();
            assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "one is there twice");
            assert!(held.iter().all(|it| it.superseded_at.is_none_or(|end| end > it.at)));
        }
    });
}

#[test]
fn pages_read_among_writes_join_to_the_first_one_s_list() {
    each_run(|mut memory, random| {
        let mut whole = ids(memory.list(Listing::default(), None, ALL).0);
        let (mut joined, mut from) = (Vec::new(), None);
        loop {
            let (page, next) = memory.list(Listing::default(), from, PageSize { rows: 2, ..ALL });
            joined.extend(ids(page));
            (0..3).for_each(|_| edit_at_random(&mut memory, random));
            from = next;
            if from.is_none() {
                break;
            }
        }
        for list in [&mut whole, &mut joined] {
            list.retain(|id| memory.find(MemoryId::parse(id).unwrap()).is_some());
        }
        assert_eq!(joined, whole);
    });
}

#[test]
fn a_memory_loaded_from_its_records_goes_on_alike() {
    each_run(|mut memory, random| {
        let mut loaded = Memory::default();
        for (id, entry) in memory.entries.from(0) {
            loaded.load(id, &codec::encode(entry)).unwrap();
        }
        let seed = random.random();
        for memory in [&mut memory, &mut loaded] {
            let mut random = StdRng::seed_from_u64(seed);
            (0..30).for_each(|_| edit_at_random(memory, &mut random));
        }
        assert_eq!(timeline(&loaded, Moment(u64::MAX)), timeline(&memory, Moment(u64::MAX)));
        assert_eq!(loaded.values("", None, ALL), memory.values("", None, ALL));
        assert_eq!(loaded.forgotten(), memory.forgotten());
    });
}
