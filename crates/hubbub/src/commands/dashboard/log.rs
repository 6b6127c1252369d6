//! The newest rows, within a fixed size. While one is selected, the view holds still on a copy.

use std::collections::VecDeque;
use std::rc::Rc;

use hubbub_model::{Row, json_bytes};

use super::listing::moved;

pub const ROWS_MAX: usize = 1000;
pub const BYTES_MAX: usize = 2 << 20;

#[derive(Default)]
pub struct Log {
    pub rows: VecDeque<Rc<Row>>,
    bytes: usize,
    pub is_loaded: bool,
    pub held: Option<Held>,
}

pub struct Held {
    pub rows: VecDeque<Rc<Row>>,
    pub selected: usize,
    /// The row at the foot of the screen.
    pub bottom: usize,
    /// How many rows have come since.
    pub newer: usize,
}

impl Log {
    pub fn add(&mut self, rows: Vec<Row>, are_fresh: bool) {
        if let Some(held) = &mut self.held {
            let newest_seq = self.rows.back().map_or(0, |row| row.seq);
            held.newer += rows.iter().filter(|row| row.seq > newest_seq).count();
        }
        if are_fresh {
            (self.rows, self.bytes, self.is_loaded) = (VecDeque::new(), 0, true);
        }
        for row in rows {
            self.bytes += json_bytes(&row);
            self.rows.push_back(Rc::new(row));
            while self.rows.len() > ROWS_MAX || self.bytes > BYTES_MAX && self.rows.len() > 1 {
                self.bytes -= self.rows.pop_front().map_or(0, |row| json_bytes(&*row));
            }
        }
    }

    /// A step up selects the newest row, and a step down from that follows the log again.
    pub fn step(&mut self, by: isize) {
        match &mut self.held {
            Some(held) if held.selected.saturating_add_signed(by) >= held.rows.len() => {
                self.held = None;
            }
            Some(held) => held.selected = moved(held.selected, by, held.rows.len()),
            None if by < 0 && !self.rows.is_empty() => {
                let count = self.rows.len();
                let (selected, bottom) = (moved(count, by, count), count - 1);
                self.held = Some(Held { rows: self.rows.clone(), selected, bottom, newer: 0 });
            }
            None => {}
        }
    }

    pub fn selected(&self) -> Option<&Row> {
        self.held.as_ref().and_then(|held| held.rows.get(held.selected)).map(Rc::as_ref)
    }
}
