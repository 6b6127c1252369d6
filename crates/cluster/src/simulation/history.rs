//! Judges every answer as it arrives. Each group is a list that only grows, so an answer is right
//! if it agrees with all earlier ones and is no older than those that came before its call began.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct History {
    /// What some answer has placed where.
    known: BTreeMap<usize, u64>,
    refused: BTreeSet<u64>,
}

/// How long the list was known to be when a call began.
#[derive(Clone, Copy)]
pub struct Began(usize);

impl History {
    pub fn begin(&self) -> Began {
        Began(self.known.last_key_value().map_or(0, |(last, _)| last + 1))
    }

    pub fn acknowledged(&mut self, began: Began, id: u64, position: usize) -> Result<(), String> {
        if position < began.0 {
            return Err(format!("lost or reordered: {id} went to {position} of {}", began.0));
        }
        self.place(position, id)
    }

    pub fn refused(&mut self, id: u64) -> Result<(), String> {
        self.refused.insert(id);
        match self.known.values().any(|&known| known == id) {
            true => Err(format!("refused but written: {id}")),
            false => Ok(()),
        }
    }

    pub fn read(&mut self, began: Began, ids: &[u64]) -> Result<(), String> {
        if ids.len() < began.0 {
            return Err(format!("lost or stale: read {} of {}", ids.len(), began.0));
        } else if BTreeSet::from_iter(ids).len() < ids.len() {
            return Err(format!("duplicated: {ids:?}"));
        }
        ids.iter().enumerate().try_for_each(|(position, &id)| self.place(position, id))
    }

    fn place(&mut self, position: usize, id: u64) -> Result<(), String> {
        match *self.known.entry(position).or_insert(id) {
            _ if self.refused.contains(&id) => Err(format!("refused but written: {id}")),
            earlier if earlier != id => {
                Err(format!("lost or changed: {position} was {earlier}, is {id}"))
            }
            _ => Ok(()),
        }
    }
}

#[test]
fn planted_faults_are_caught() {
    let verdict = |ids: &[u64]| {
        let mut history = History::default();
        history.acknowledged(history.begin(), 1, 0)?;
        history.acknowledged(history.begin(), 2, 1)?;
        history.refused(3)?;
        history.read(history.begin(), ids)
    };
    assert_eq!(verdict(&[1, 2]), Ok(()));
    assert_eq!(verdict(&[1, 2, 4]), Ok(()), "a write whose outcome is unknown may be there");
    for (ids, fault) in [
        (&[1][..], "stale"),
        (&[1, 4], "lost"),
        (&[2, 1], "changed"),
        (&[1, 2, 2], "duplicated"),
        (&[1, 2, 3], "refused"),
    ] {
        assert!(verdict(ids).unwrap_err().contains(fault), "{ids:?}");
    }
}
