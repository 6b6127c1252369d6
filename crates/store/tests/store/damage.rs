//! Damage to one of a replica's two copies is mended from the other, and never served.

use std::fs;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fixture::{Fixture, files};

fn filled() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.join("a", Vec::new());
    for number in 0..400 {
        fixture.say("a", &format!("{number:3000}"));
        match number % 150 {
            149 => drop(fixture.replica().take_snapshot().unwrap()),
            _ if number % 10 == 0 => fixture.replica().checkpoint().unwrap(),
            _ => {}
        }
    }
    fixture
}

fn spoil(folder: &Path, random: &mut impl RngExt) {
    let files = files(folder);
    let file =
        files.choose_weighted(random, |file| file.metadata().unwrap().len().isqrt()).unwrap();
    let mut bytes = fs::read(file).unwrap();
    let (at, kind) = (random.random_range(0..bytes.len()), random.random_range(0..10));
    println!("spoiling {} at {at} of {}, kind {kind}", file.display(), bytes.len());
    match kind {
        0 => return fs::remove_file(file).unwrap(),
        1..4 => bytes.truncate(at),
        4..6 => bytes.iter_mut().skip(at).take(4096).for_each(|byte| *byte = 0),
        _ => bytes[at] ^= 1 << random.random_range(0..8),
    }
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_damaged_database_is_rebuilt_and_a_damaged_snapshot_replaced() {
    let mut fixture = filled();
    let rows = fixture.rows("a");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..40 {
        let part = ["state", "state", "snapshot"].choose(&mut random).unwrap();
        fixture.restart(|folder| spoil(&folder.join(part), &mut random)).unwrap();
        assert!(fixture.rows("a") == rows);
        fixture.replica().mend_snapshot().unwrap();
        fixture.replica().take_snapshot().unwrap();
    }
    fixture.move_by_snapshot();
    assert!(fixture.rows("a") == rows);
}

#[test]
fn with_both_copies_damaged_the_replica_does_not_open() {
    let spoil_both = |folder: &Path| {
        for part in ["state", "snapshot"] {
            fs::write(folder.join(part).join("current"), "hubbub").unwrap();
        }
    };
    assert!(hubbub_store::is_damage(&filled().restart(spoil_both).unwrap_err()));
}

#[test]
fn damage_that_comes_after_the_start_is_found_and_never_enters_a_snapshot() {
    let mut fixture = filled();
    fixture.replica().checkpoint().unwrap();
    let rows = fixture.rows("a");
    let runs = files(&fixture.folder.path().join("state"));
    let runs = runs.into_iter().find(|file| file.ends_with("runs")).unwrap();
    let mut bytes = fs::read(&runs).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(runs, bytes).unwrap();

    assert!(hubbub_store::is_damage(&fixture.replica().take_snapshot().unwrap_err()));
    assert!(hubbub_store::is_damage(&fixture.replica().verify().unwrap_err()));
    fixture.restart(|_| {}).unwrap();
    assert!(fixture.rows("a") == rows);
}
