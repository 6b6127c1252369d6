//! Joins a log's short runs. A quiet room leaves one at each checkpoint, and each takes a key.

use std::io;

use bytes::Bytes;

use super::{RUN_BYTES_MAX, Run, weight};
use crate::{codec, keys};

/// Passes on sealed pairs that come in the order of their keys.
pub(crate) struct Packer<F> {
    put: F,
    open: Option<Open>,
}

/// A run that may still grow. Its key is that of its last part.
struct Open {
    key: Vec<u8>,
    run: Run<Bytes>,
    weight: usize,
}

impl<F: FnMut(&[u8], &[u8]) -> io::Result<()>> Packer<F> {
    pub fn new(put: F) -> Self {
        Self { put, open: None }
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if !keys::is_run(key) || value.len() > RUN_BYTES_MAX / 2 {
            return self.flush().and_then(|()| (self.put)(key, value));
        }
        let run: Run<Bytes> = codec::decode(value)?;
        let added = run.entries.iter().map(|(.., payload)| weight(payload)).sum();
        match &mut self.open {
            Some(open)
                if keys::is_run_before(&open.key, key, run.previous_seq)
                    && open.weight + added <= RUN_BYTES_MAX =>
            {
                open.run.entries.extend(run.entries);
                (open.key, open.weight) = (key.into(), open.weight + added);
            }
            _ => {
                self.flush()?;
                self.open = Some(Open { key: key.into(), run, weight: added });
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |open| (self.put)(&open.key, &codec::encode(&open.run)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is its log, the seq before it, and its seqs.
    fn packed(runs: &[(u64, u64, &[u64])], row_bytes: usize) -> Vec<(u64, Vec<u64>)> {
        let mut found = Vec::new();
        let mut packer = Packer::new(|key: &[u8], value: &[u8]| {
            let run: Run<Bytes> = codec::decode(value)?;
            let seqs: Vec<_> = run.entries.iter().map(|entry| entry.0).collect();
            assert!(key.ends_with(&seqs.last().unwrap().to_be_bytes()));
            found.push((run.previous_seq, seqs));
            Ok(())
        });
        for &(log, previous_seq, seqs) in runs {
            let entries = seqs.iter().map(|seq| (*seq, 0, Bytes::from(vec![0; row_bytes])));
            let run = Run { previous_seq, entries: entries.collect() };
            packer.push(&keys::run(1, log, *seqs.last().unwrap()), &codec::encode(&run)).unwrap();
        }
        packer.flush().unwrap();
        found
    }

    #[test]
    fn neighbours_are_joined_while_they_fit() {
        let runs = [(0, 0, &[1, 3][..]), (0, 3, &[4]), (0, 4, &[9])];
        assert_eq!(packed(&runs, 10), [(0, vec![1, 3, 4, 9])]);
        assert_eq!(packed(&runs, 4050), [(0, vec![1, 3, 4]), (4, vec![9])]);
    }

    #[test]
    fn a_gap_and_the_end_of_a_log_are_not_bridged() {
        let runs = [(0, 0, &[1][..]), (0, 2, &[3]), (1, 3, &[4])];
        assert_eq!(packed(&runs, 10), [(0, vec![1]), (2, vec![3]), (3, vec![4])]);
    }
}
