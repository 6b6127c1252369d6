//! Counts who talks to whom, and how busy each room is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::ops::{RoomTraffic, Sender, Talk, Traffic};
use crate::{Moment, Name, Row, task};

const STEPS: u64 = 60;
const STEP_MS_MIN: u64 = 1000;
/// Each list of a result.
const LISTED_MAX: usize = 200;

#[derive(Debug, Default)]
pub struct Tally {
    times: BTreeMap<Name, Vec<Moment>>,
    senders: BTreeMap<String, u64>,
    talk: BTreeMap<(String, String), u64>,
    /// The answers to rows that are not counted yet: each one's sender, and whom it counts for.
    answers: HashMap<u64, Vec<(String, BTreeSet<String>)>>,
}

impl Tally {
    /// Takes rows newest first.
    pub fn add(&mut self, row: Row) {
        for (answerer, counted) in self.answers.remove(&row.seq).unwrap_or_default() {
            if !counted.contains(&row.from) {
                self.count(&answerer, &row.from);
            }
        }
        let addressees: BTreeSet<String> = row.audience.into_iter().chain(row.assignee).collect();
        addressees.iter().for_each(|to| self.count(&row.from, to));
        if let Some(answered) = row.reply_to.or_else(|| task::seq_of(&row.task_id?).ok()) {
            self.answers.entry(answered).or_default().push((row.from.clone(), addressees));
        }
        self.times.entry(row.room).or_default().push(row.at);
        *self.senders.entry(row.from).or_default() += 1;
    }

    fn count(&mut self, from: &str, to: &str) {
        if from != to {
            *self.talk.entry((from.to_owned(), to.to_owned())).or_default() += 1;
        }
    }

    /// The steps run from the oldest row to `now`.
    pub fn finish(self, now: Moment, truncated: bool) -> Traffic {
        let start = self.times.values().flatten().copied().min().unwrap_or(now);
        let step_ms = (now.0.saturating_sub(start.0) / STEPS + 1).max(STEP_MS_MIN);
        let rooms = self.times.into_iter().map(|(room, times)| {
            let mut counts = vec![0; STEPS as usize];
            for at in times {
                counts[((at.0 - start.0) / step_ms).min(STEPS - 1) as usize] += 1;
            }
            RoomTraffic { room, counts }
        });
        let senders = self.senders.into_iter().map(|(from, rows)| Sender { from, rows });
        let talk = self.talk.into_iter().map(|((from, to), rows)| Talk { from, to, rows });
        Traffic {
            start,
            step_ms,
            rooms: busiest(rooms, |room| room.counts.iter().sum()),
            senders: busiest(senders, |sender| sender.rows),
            talk: busiest(talk, |talk| talk.rows),
            truncated,
        }
    }
}

fn busiest<T>(items: impl Iterator<Item = T>, rows: impl Fn(&T) -> u64) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by_key(|item| Reverse(rows(item)));
    items.truncate(LISTED_MAX);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_counts_once_for_each_one_that_it_addresses_or_answers() {
        let row = |seq, from: &str| {
            Row::new(seq, Moment(seq * 30_000), Name::MAIN, from.into(), String::new())
        };
        let rows = [
            Row { task_id: Some("t1".into()), ..row(1, "a") },
            Row { task_id: Some("t1".into()), assignee: Some("c".into()), ..row(2, "b") },
            Row { reply_to: Some(1), audience: vec!["a".into(), "b".into()], ..row(3, "b") },
        ];
        let mut tally = Tally::default();
        rows.into_iter().rev().for_each(|row| tally.add(row));
        let traffic = tally.finish(Moment(90_000), false);
        let talk: Vec<_> = traffic.talk.iter().map(|it| (&*it.from, &*it.to, it.rows)).collect();
        assert_eq!(talk, [("b", "a", 2), ("b", "c", 1)]);
        let counts = &traffic.rooms[0].counts;
        assert_eq!((counts[0], counts[29], counts[59], counts.iter().sum()), (1, 1, 1, 3u64));
    }
}
