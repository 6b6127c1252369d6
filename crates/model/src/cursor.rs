//! Cursors: a position, and a check that ties it to one cluster, project and reader.
//!
//! The check is no secret. It guards against accidents (a typo, a cursor from another agent or
//! tool or from before a restore); forging one can only cost the forger its own rows.

use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{AgentId, ProjectId};

/// A place in a sequence: after `seq`, with `count` items behind it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub seq: u64,
    pub count: u64,
}

/// What a cursor reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CursorKind {
    Pull(AgentId),
    History,
    Peers,
    Rooms,
    Accounts,
    Tokens,
    Members,
    Projects,
    Catalog,
    Overrides,
    Setup,
    Tasks,
    Search,
    Memory,
    Notes,
    Keys,
    Timeline,
}

#[derive(Debug, Clone, Copy)]
pub struct CursorSeal {
    pub cluster: u64,
    pub project: ProjectId,
    pub kind: CursorKind,
}

impl CursorSeal {
    /// Starts with a letter, which tells a cursor from a `seq` or an instant.
    pub fn write(&self, position: Position) -> String {
        let (letter, agent) = match self.kind {
            CursorKind::Pull(agent) => ('p', agent.0),
            CursorKind::History => ('c', 0),
            CursorKind::Peers => ('a', 0),
            CursorKind::Rooms => ('r', 0),
            CursorKind::Accounts => ('w', 0),
            CursorKind::Tokens => ('t', 0),
            CursorKind::Members => ('m', 0),
            CursorKind::Projects => ('j', 0),
            CursorKind::Catalog => ('g', 0),
            CursorKind::Overrides => ('o', 0),
            CursorKind::Setup => ('u', 0),
            CursorKind::Tasks => ('k', 0),
            CursorKind::Search => ('s', 0),
            CursorKind::Memory => ('e', 0),
            CursorKind::Notes => ('n', 0),
            CursorKind::Keys => ('v', 0),
            CursorKind::Timeline => ('l', 0),
        };
        let Position { seq, count } = position;
        let mut digest = Sha256::new();
        for part in [self.cluster, self.project.0, letter.into(), agent, seq, count] {
            digest.update(part.to_le_bytes());
        }
        format!("{letter}{seq:x}-{count:x}-{}", BASE32_DNSSEC.encode(&digest.finalize()[..5]))
    }

    /// The position, if `text` is exactly a cursor that this seal wrote.
    pub fn read(&self, text: &str) -> Option<Position> {
        let text = text.trim();
        let mut numbers = text.get(1..)?.split('-').map(|hex| u64::from_str_radix(hex, 16).ok());
        let position = Position { seq: numbers.next()??, count: numbers.next()?? };
        self.write(position).eq_ignore_ascii_case(text).then_some(position)
    }

    /// Where a list that is ordered by id goes on: at this id or the next above it.
    pub fn read_list(&self, cursor: Option<&str>) -> crate::Result<u64> {
        let Some(cursor) = cursor else { return Ok(0) };
        self.read(cursor).map(|position| position.seq).ok_or_else(|| {
            crate::Error::invalid_argument(format!(
                "{} is not a `next_cursor` of this tool in this project. Pass one as it came, or \
                 leave it out to start again.",
                crate::suggest::quoted(cursor)
            ))
        })
    }

    /// Takes a page from `items`, which are ordered by id, and says where the next one starts.
    pub fn page_list<T>(
        &self,
        mut items: impl Iterator<Item = (u64, T)>,
        limit: usize,
    ) -> (Vec<T>, crate::ops::More) {
        let page = items.by_ref().take(limit).map(|(_, item)| item).collect();
        (page, self.more(items.next().map(|(seq, _)| Position { seq, count: 0 })))
    }

    /// Says where a list's next page starts, if it has one.
    pub fn more(&self, next: Option<Position>) -> crate::ops::More {
        crate::ops::More { truncated: next.is_some(), next_cursor: next.map(|it| self.write(it)) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SEAL: CursorSeal =
        CursorSeal { cluster: 1, project: ProjectId(2), kind: CursorKind::Pull(AgentId(3)) };

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_its_own_seal_reads_a_cursor(seq: u64, count: u64) {
            let position = Position { seq, count };
            let cursor = SEAL.write(position);
            prop_assert_eq!(SEAL.read(&format!(" {} ", cursor.to_uppercase())), Some(position));
            for other in [
                CursorSeal { cluster: 9, ..SEAL },
                CursorSeal { project: ProjectId(9), ..SEAL },
                CursorSeal { kind: CursorKind::Pull(AgentId(9)), ..SEAL },
                CursorSeal { kind: CursorKind::History, ..SEAL },
            ] {
                prop_assert_eq!(other.read(&cursor), None);
            }
        }

        #[test]
        fn a_typo_is_noticed(seq in 0..100_000u64, at: prop::sample::Index, typo in "[a-z0-9界]?") {
            let cursor = SEAL.write(Position { seq, count: seq / 2 });
            let mut mistyped = cursor.clone();
            let at = at.index(cursor.len());
            mistyped.replace_range(at..=at, &typo);
            prop_assert_eq!(SEAL.read(&mistyped).is_some(), mistyped == cursor);
        }
    }
}
