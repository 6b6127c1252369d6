//! Fills a page of rows up to a count and a size. The size is that of the result as JSON,
//! because that is what a harness cuts.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::row::unreadable;
use crate::{Error, Result, Row, TRACEPARENT};

/// Room for the fields around the rows, a cursor among them.
const ENVELOPE_BYTES: usize = 220;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageSize {
    pub rows: usize,
    pub bytes: usize,
}

impl PageSize {
    /// How many of a list's first items make a page. One always does.
    pub fn fitting<T: Serialize>(self, items: impl IntoIterator<Item = T>) -> usize {
        let mut bytes = ENVELOPE_BYTES;
        let fits = |(index, item): &(usize, T)| {
            bytes += json_bytes(item) + ",".len();
            *index == 0 || bytes <= self.bytes
        };
        items.into_iter().take(self.rows).enumerate().take_while(fits).count()
    }
}

/// Rows as the JSON array that their reader gets. A row is encoded when it is sent, and from then
/// on only copied.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodedRows {
    json: String,
    /// Where the first row was cut.
    pub next_offset: Option<usize>,
}

impl EncodedRows {
    pub fn is_empty(&self) -> bool {
        self.json == "[]"
    }

    /// Whether it is worth parsing them to look for a `traceparent`.
    pub fn may_be_traced(&self) -> bool {
        self.json.contains(TRACEPARENT)
    }

    pub fn parse(&self) -> Result<Vec<Row>> {
        serde_json::from_str(&self.json).map_err(unreadable)
    }

    pub fn into_json(self) -> Result<Box<RawValue>> {
        RawValue::from_string(self.json).map_err(unreadable)
    }
}

#[derive(Debug)]
pub struct PageBuilder {
    /// Without the closing bracket.
    rows: EncodedRows,
    count: usize,
    count_max: usize,
    bytes_left: usize,
}

impl PageBuilder {
    pub fn new(size: PageSize) -> Self {
        let bytes_left = size.bytes.saturating_sub(ENVELOPE_BYTES);
        let rows = EncodedRows { json: "[".into(), next_offset: None };
        Self { rows, count: 0, count_max: size.rows, bytes_left }
    }

    /// Adds a row, given as JSON, if it fits. The first always does, cut if need be, so a reader
    /// never sticks.
    pub fn push(&mut self, row: &str) -> Result<bool> {
        self.push_from(row, 0)
    }

    /// A page of the one row, with its body from the byte `offset` on.
    pub fn rest_of(mut row: Row, offset: usize, size: PageSize) -> Result<EncodedRows> {
        if !row.body.is_char_boundary(offset) {
            return Err(Error::invalid_argument(format!(
                "`offset` {offset} is not the start of a character in this body of {} bytes. \
                 Pass the `next_offset` of the last read.",
                row.body.len()
            )));
        }
        row.body.drain(..offset);
        let mut page = Self::new(size);
        page.push_from(&row.to_json(), offset)?;
        Ok(page.finish())
    }

    pub fn finish(mut self) -> EncodedRows {
        self.rows.json.push(']');
        self.rows
    }

    fn push_from(&mut self, row: &str, offset: usize) -> Result<bool> {
        let (bytes, is_first) = (row.len() + ",".len(), self.count == 0);
        if self.count >= self.count_max || (bytes > self.bytes_left && !is_first) {
            return Ok(false);
        }
        if bytes > self.bytes_left {
            let mut row = Row::from_json(row)?;
            cut(&mut row, offset, self.bytes_left);
            self.rows.next_offset = row.next_offset;
            self.rows.json.push_str(&row.to_json());
        } else {
            self.rows.json.extend([if is_first { "" } else { "," }, row]);
        }
        (self.count, self.bytes_left) = (self.count + 1, self.bytes_left.saturating_sub(bytes));
        Ok(true)
    }
}

/// Keeps the longest start of the body that fits, and at least one character.
fn cut(row: &mut Row, offset: usize, bytes_max: usize) {
    let mut body = std::mem::take(&mut row.body);
    row.next_offset = Some(offset + body.len());
    let end = fitting_bytes(&body, bytes_max.saturating_sub(json_bytes(row)));
    row.next_offset = (end < body.len()).then_some(offset + end);
    body.truncate(end);
    row.body = body;
}

/// How much of the text fits in `bytes_left` as JSON. At least one character does.
pub fn fitting_bytes(text: &str, mut bytes_left: usize) -> usize {
    let end = text.char_indices().find_map(|(index, character)| {
        let bytes = json_bytes(&character) - r#""""#.len();
        let overflows = bytes > bytes_left && index > 0;
        bytes_left = bytes_left.saturating_sub(bytes);
        overflows.then_some(index)
    });
    end.unwrap_or(text.len())
}

pub fn json_bytes(value: &impl Serialize) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX / 2, |()| counter.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ops::Page;
    use crate::{CursorKind, CursorSeal, Moment, Name, Position, ProjectId};

    fn row(body: &str) -> Row {
        Row::new(1, Moment(0), Name::MAIN, "demo:kim".into(), body.into())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn pieces_join_to_the_body(body in "[a界😀\"\\n\\x01]{1,300}", bytes in 1..600usize) {
            let (mut joined, mut offset) = (String::new(), Some(0));
            while let Some(from) = offset {
                let size = PageSize { rows: 1, bytes };
                let piece = PageBuilder::rest_of(row(&body), from, size)
                    .unwrap()
                    .parse()
                    .unwrap()
                    .remove(0);
                prop_assert!(!piece.body.is_empty());
                joined += &piece.body;
                offset = piece.next_offset;
            }
            prop_assert_eq!(joined, body);
        }

        #[test]
        fn a_whole_result_stays_within_its_size(
            bodies in prop::collection::vec("[a界\"\\x01]{1,400}", 1..20),
            rows in 1..20usize,
            bytes in 300..3000usize,
        ) {
            let mut page = PageBuilder::new(PageSize { rows, bytes });
            let taken =
                bodies.iter().take_while(|body| page.push(&row(body).to_json()).unwrap()).count();
            let seal = CursorSeal { cluster: 1, project: ProjectId(1), kind: CursorKind::History };
            let far = Position { seq: u64::MAX, count: u64::MAX };
            let expired = Some(crate::ops::Expired { through_seq: far.seq, rows: Some(far.count) });
            let page = Page::encoded(page.finish(), seal.write(far), false);
            let page = Page { redelivered: true, expired, ..page };
            let page = page.try_map(EncodedRows::into_json).unwrap();
            prop_assert!((1..=rows).contains(&taken));
            prop_assert!(serde_json::to_vec(&page).unwrap().len() <= bytes);
        }
    }

    #[test]
    fn an_offset_inside_a_character_or_past_the_end_is_refused() {
        for offset in [1, 4] {
            let size = PageSize { rows: 1, bytes: 1000 };
            assert!(PageBuilder::rest_of(row("界"), offset, size).is_err());
        }
    }
}
