//! The checker passes a sound history, and names each breach that is planted in it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::checker::{ANSWER_WITHIN, Breach, check};
use super::history::*;

fn during(began: u64, ended: u64) -> Span {
    Span { began: Duration::from_secs(began), ended: Duration::from_secs(ended) }
}

fn row(seq: u64, body: &str, audience: &[&str]) -> Row {
    let audience = audience.iter().map(|&agent| agent.to_owned()).collect();
    Row {
        seq,
        at: String::new(),
        content: Content { from: "kim".into(), audience, body: body.into() },
    }
}

fn read(span: Span, reader: &str, after: Option<u64>, rows: &[&Row]) -> Read {
    let rows = rows.iter().map(|row| row.seen()).collect();
    Read { span, reader: reader.into(), after, rows, truncated: false }
}

/// It has all that may look wrong and is not: overlapping sends in either order, unknown outcomes
/// of both kinds, a read that misses a send still under way, a cut page and a repeated one.
fn sound() -> History {
    let log = [
        row(1, "first", &[]),
        row(2, "overtook", &[]),
        row(3, "overtaken", &[]),
        row(5, "private", &["kim", "bob"]),
        row(6, "unknown and written", &[]),
        row(7, "last", &[]),
    ];
    let [first, overtook, overtaken, private, unknown, last] = &log;
    let send = |span, row: &Row, outcome| Send { span, content: row.content.clone(), outcome };
    let acknowledged = |span, row: &Row| send(span, row, Outcome::Acknowledged { seq: row.seq });
    let sends = vec![
        acknowledged(during(0, 1), first),
        acknowledged(during(3, 4), overtook),
        acknowledged(during(2, 7), overtaken),
        acknowledged(during(8, 9), private),
        send(during(0, 1), unknown, Outcome::Unknown),
        acknowledged(during(12, 13), last),
        send(during(0, 1), &row(0, "unknown and not written", &[]), Outcome::Unknown),
        send(during(0, 1), &row(0, "refused", &[]), Outcome::Refused),
    ];
    let reads = vec![
        read(during(5, 6), "bob", Some(0), &[first, overtook]),
        Read { truncated: true, ..read(during(10, 11), "bob", Some(2), &[overtaken]) },
        read(during(14, 15), "bob", Some(3), &[overtaken, private, unknown, last]),
        read(during(10, 11), "eve", None, &[overtaken, unknown]),
    ];
    History { sends, reads, log: log.into() }
}

#[track_caller]
fn finds(expected: &[Breach], plant: impl FnOnce(&mut History)) {
    let mut history = sound();
    plant(&mut history);
    let found = check(&history);
    let kinds: BTreeSet<_> = found.iter().map(|(breach, _)| *breach).collect();
    assert_eq!(Vec::from_iter(kinds), expected, "{found:#?}");
}

#[test]
fn a_sound_history_passes() {
    finds(&[], |_| {});
}

#[test]
fn a_lost_or_changed_write_is_caught() {
    finds(&[Breach::Lost], |history| {
        history.reads.clear();
        history.log.remove(2);
    });
    finds(&[Breach::Lost], |history| history.sends[0].outcome = Outcome::Acknowledged { seq: 4 });
    // Never acknowledged, but read.
    finds(&[Breach::Lost], |history| _ = history.log.remove(4));
    finds(&[Breach::Lost], |history| history.log[0].at = "later".into());
}

#[test]
fn a_row_that_was_refused_is_caught() {
    finds(&[Breach::RefusedButPresent], |history| history.log.push(row(8, "refused", &[])));
}

#[test]
fn a_duplicate_is_caught() {
    finds(&[Breach::Duplicated], |history| history.log.push(row(8, "last", &[])));
}

#[test]
fn a_reordering_is_caught() {
    finds(&[Breach::Reordered], |history| history.log.swap(0, 1));
    finds(&[Breach::Reordered], |history| history.reads[0].rows.reverse());
    finds(&[Breach::Reordered], |history| history.sends[0].span = during(5, 6));
}

#[test]
fn a_skipped_or_undelivered_row_is_caught() {
    finds(&[Breach::Skipped], |history| _ = history.reads[0].rows.remove(0));
    finds(&[Breach::Skipped], |history| _ = history.reads[2].rows.remove(1));
    finds(&[Breach::Undelivered], |history| _ = history.reads.remove(2));
}

#[test]
fn a_stale_read_is_caught() {
    finds(&[Breach::Stale], |history| _ = history.reads[0].rows.pop());
    finds(&[Breach::Stale], |history| history.reads[3].rows.clear());
    // Never acknowledged, but read by another before.
    finds(&[Breach::Stale], |history| {
        history.reads.push(read(during(12, 13), "joe", None, &[&history.log[2]]));
    });
}

#[test]
fn a_leak_or_a_forgery_is_caught() {
    finds(&[Breach::Leaked], |history| history.reads[3].rows.insert(1, history.log[3].seen()));
    finds(&[Breach::Forged], |history| history.sends[0].content.from = "eve".into());
    finds(&[Breach::Forged], |history| history.sends[0].content.audience = vec!["kim".into()]);
    finds(&[Breach::Forged], |history| history.log.push(row(8, "from nowhere", &[])));
}

#[test]
fn a_hang_or_an_oversized_page_is_caught() {
    finds(&[Breach::Unbounded], |history| history.sends[7].span.ended += ANSWER_WITHIN);
    finds(&[Breach::Reordered, Breach::Unbounded], |history| {
        history.reads[3].rows.resize(PAGE_ROWS + 1, history.log[4].seen());
    });
}
