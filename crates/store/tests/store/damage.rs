//! Damage to one of a replica's two copies is mended from the other, and never served.

use std::fs;
use std::path::Path;

use hubbub_model::ops::SendMessage;
use hubbub_store::shard::{Action, Command};
use hubbub_store::{Envelope, Mark, Shard};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fixture::{Fixture, PROJECT, files, voice};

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

/// A start does not read all of a large database, so whatever meets damage must give it up.
#[test]
fn damage_that_comes_after_the_start_has_the_next_one_rebuild() {
    let reply = |fixture: &Fixture| {
        let arguments =
            SendMessage { body: "re".into(), reply_to: Some(400), ..Default::default() };
        let (voice, members) = (voice("a"), Default::default());
        let action = Action::Send { voice, arguments, members, trace: None };
        let command = Command { project: PROJECT, action };
        let envelope = Envelope { at: fixture.now, request: None, key: None, command };
        let mark = Mark { index: u64::MAX, bytes: Default::default() };
        fixture.replica().apply(&[envelope.encode::<Shard>()], mark).err()
    };
    let meetings: [fn(&Fixture) -> Option<std::io::Error>; 4] = [
        reply,
        |it| it.replica().take_snapshot().err(),
        |it| it.replica().scrub(it.now).err(),
        |it| it.replica().verify().err(),
    ];
    for meet in meetings {
        let mut fixture = filled();
        // The second lets go of the rows in memory.
        (0..2).for_each(|_| fixture.replica().checkpoint().unwrap());
        let (rows, state) = (fixture.rows("a"), fixture.folder.path().join("state"));
        let runs = files(&state).into_iter().find(|file| file.ends_with("runs")).unwrap();
        fs::write(runs, "").unwrap();

        assert!(hubbub_store::is_damage(&meet(&fixture).unwrap()));
        assert!(!state.join("current").exists());
        fixture.restart(|_| {}).unwrap();
        assert!(fixture.rows("a") == rows);
    }
}
