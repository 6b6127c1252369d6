//! Checks a history against the five promises. It knows nothing of how hubbub keeps them.
//!
//! Bodies are unique and `seq` gives one order, so no search is needed: the final log is the one
//! order that could explain the history, and every send and read is held against it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::history::{History, Outcome, PAGE_ROWS, Read, Row};

/// Far above what any call may take, so that only a hang reaches it.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// Promise 1: a row that was acknowledged, or read, is gone or changed.
    Lost,
    /// Promise 1: a row is there though its send was told that nothing was written.
    RefusedButPresent,
    /// Promise 2: one send made two rows.
    Duplicated,
    /// Promise 2: rows are out of `seq` order, or `seq` contradicts the order in time.
    Reordered,
    /// Promise 2: a page passed over a row that was due to its reader.
    Skipped,
    /// Promise 2: a pulling agent never got a row that was due to it.
    Undelivered,
    /// Promise 3: a read missed a row that was acknowledged, or read, before it began.
    Stale,
    /// Promise 4: a reader got a row that was not addressed to it.
    Leaked,
    /// Promise 4: nobody sent this row with this sender and audience.
    Forged,
    /// Promise 5: a page passed its limit, or a call hung.
    Unbounded,
}

/// Each breach, with its evidence.
pub fn check(history: &History) -> Vec<(Breach, String)> {
    let known_at = vec![Duration::MAX; history.log.len()];
    let mut checker = Checker { history, known_at, found: Vec::new() };
    if let Some(pair) = history.log.windows(2).find(|pair| pair[0].seq >= pair[1].seq) {
        return vec![(Breach::Reordered, format!("the log has {pair:?}"))];
    }
    let sent_at = checker.check_sends();
    history.reads.iter().for_each(|read| checker.check_rows_of(read));
    checker.check_order_in_time(&sent_at);
    let readers: BTreeSet<_> = history.reads.iter().map(|read| &read.reader).collect();
    readers.into_iter().for_each(|reader| checker.check_delivery_to(reader));
    checker.found
}

struct Checker<'a> {
    history: &'a History,
    /// For each row of the log, when a caller first learnt of it.
    known_at: Vec<Duration>,
    found: Vec<(Breach, String)>,
}

impl Checker<'_> {
    fn learn(&mut self, index: usize, at: Duration) {
        self.known_at[index] = self.known_at[index].min(at);
    }

    /// Matches sends with rows. Returns when the send of each row began.
    fn check_sends(&mut self) -> Vec<Duration> {
        let History { sends, log, .. } = self.history;
        let mut unclaimed = HashMap::new();
        for (index, row) in log.iter().enumerate() {
            if *unclaimed.entry(&row.content.body).or_insert(index) != index {
                self.found.push((Breach::Duplicated, format!("{row:?}")));
            }
        }
        let mut sent_at = vec![Duration::ZERO; log.len()];
        for send in sends {
            let index = unclaimed.remove(&send.content.body);
            let row = index.map(|index| &log[index]);
            let breach = match (send.outcome, row) {
                (Outcome::Acknowledged { seq }, _) if row.is_none_or(|row| row.seq != seq) => {
                    Some(Breach::Lost)
                }
                (Outcome::Refused, Some(_)) => Some(Breach::RefusedButPresent),
                (_, Some(row)) if row.content != send.content => Some(Breach::Forged),
                _ if send.span.ended - send.span.began > ANSWER_WITHIN => Some(Breach::Unbounded),
                _ => None,
            };
            self.found.extend(breach.map(|breach| (breach, format!("{send:?} has {row:?}"))));
            if let Some(index) = index {
                sent_at[index] = send.span.began;
                if let Outcome::Acknowledged { .. } = send.outcome {
                    self.learn(index, send.span.ended);
                }
            }
        }
        let unsent = unclaimed.into_values().map(|index| format!("nobody sent {:?}", log[index]));
        self.found.extend(unsent.map(|evidence| (Breach::Forged, evidence)));
        sent_at
    }

    fn check_rows_of(&mut self, read: &Read) {
        let Read { span, reader, rows, .. } = read;
        if rows.len() > PAGE_ROWS || span.ended - span.began > ANSWER_WITHIN {
            self.found.push((Breach::Unbounded, format!("{} rows in {span:?}", rows.len())));
        }
        if !rows.is_sorted_by(|a, b| a.seq < b.seq) {
            self.found.push((Breach::Reordered, format!("{read:?}")));
        }
        let log = &self.history.log;
        for seen in rows {
            let index = log.binary_search_by_key(&seen.seq, |row| row.seq).ok();
            let Some(index) = index.filter(|&index| log[index].seen() == *seen) else {
                self.found.push((Breach::Lost, format!("{reader} had {seen:?} in {span:?}")));
                continue;
            };
            self.learn(index, span.ended);
            if !log[index].is_for(reader) {
                self.found.push((Breach::Leaked, format!("{reader} read {:?}", log[index])));
            }
        }
    }

    /// No row comes before one that was known when its own send began.
    fn check_order_in_time(&mut self, sent_at: &[Duration]) {
        let later_known_at = earliest_from_each(self.known_at.iter().copied());
        for (index, row) in self.history.log.iter().enumerate() {
            if later_known_at[index] < sent_at[index] {
                self.found.push((Breach::Reordered, format!("{row:?} went before an older row")));
            }
        }
    }

    fn check_delivery_to(&mut self, reader: &str) {
        let all = self.history.log.iter().zip(self.known_at.iter().copied());
        let (due, known_at): (Vec<&Row>, Vec<_>) =
            all.filter(|(row, _)| row.is_for(reader)).unzip();
        let rest_known_at = earliest_from_each(known_at.into_iter());
        let count_through = |seq| due.partition_point(|row| row.seq <= seq);
        let mut pulled = None;
        for read in self.history.reads.iter().filter(|read| read.reader == reader) {
            let seqs: BTreeSet<_> = read.rows.iter().map(|seen| seen.seq).collect();
            // A pull with no cursor may repeat rows, and so start before `after`.
            let before_first = seqs.first().map(|first| first.saturating_sub(1));
            let after = read.after.into_iter().chain(before_first).min().unwrap_or(0);
            let (start, end) =
                (count_through(after), count_through(*seqs.last().unwrap_or(&after)));
            let mut report = |breach, row: &Row| {
                self.found.push((breach, format!("{reader} missed {row:?} in {:?}", read.span)));
            };
            if let Some(row) = due[start..end].iter().find(|row| !seqs.contains(&row.seq)) {
                report(Breach::Skipped, row);
            }
            if !read.truncated && rest_known_at[end] < read.span.began {
                report(Breach::Stale, due[end]);
            }
            pulled = pulled.max(read.after.map(|_| end));
        }
        if let Some(end) = pulled.filter(|&end| rest_known_at[end] < Duration::MAX) {
            self.found.push((Breach::Undelivered, format!("{reader} never got {:?}", due[end])));
        }
    }
}

/// For each place, and the one past the end, the earliest time from there on.
fn earliest_from_each(times: impl Iterator<Item = Duration>) -> Vec<Duration> {
    let mut earliest: Vec<_> = times.chain([Duration::MAX]).collect();
    for index in (1..earliest.len()).rev() {
        earliest[index - 1] = earliest[index - 1].min(earliest[index]);
    }
    earliest
}
