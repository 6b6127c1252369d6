//! Many short runs are joined, and no read can tell.

use hubbub_model::ops::{SendMessage, Sent};
use hubbub_store::shard::Action;

use crate::fixture::{Fixture, files, voice};

/// Each tag is a log, so this leaves 1,600 runs of one entry.
fn write_to_many_logs(fixture: &mut Fixture) {
    for row in 0..100 {
        let tags_add = (0..16).map(|tag| format!("t{row}-{tag}")).collect();
        let arguments = SendMessage { body: "a row".into(), tags_add, ..Default::default() };
        let (voice, members) = (voice("a"), Default::default());
        fixture.apply::<Sent>(Action::Send { voice, arguments, members, trace: None }).unwrap();
    }
    fixture.replica().checkpoint().unwrap();
}

fn bytes_of_runs(fixture: &Fixture) -> u64 {
    let runs = files(fixture.folder.path()).into_iter().find(|file| file.ends_with("runs"));
    runs.unwrap().metadata().unwrap().len()
}

#[test]
fn short_runs_ask_for_a_scrub_that_joins_them() {
    let mut fixture = Fixture::new();
    fixture.join("a", Vec::new());
    for _ in 0..32 {
        assert!(!fixture.replica().is_fragmented().unwrap());
        write_to_many_logs(&mut fixture);
    }
    assert!(fixture.replica().is_fragmented().unwrap());
    let tagged = |fixture: &Fixture| fixture.rows_tagged("a", Some("t7-3"));
    let (rows, with_tag, bytes) = (fixture.rows("a"), tagged(&fixture), bytes_of_runs(&fixture));
    assert_eq!(with_tag.len(), 32);

    fixture.replica().scrub(fixture.now).unwrap();
    assert!(!fixture.replica().is_fragmented().unwrap());
    assert!(bytes_of_runs(&fixture) < bytes * 2 / 3);
    fixture.restart(|_| {}).unwrap();
    assert!(fixture.rows("a") == rows && tagged(&fixture) == with_tag);
}
