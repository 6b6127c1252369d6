//! A row's spans: its append with the commit inside, and each delivery, which links back to it.

use std::ops::Range;
use std::time::{Instant, SystemTime};

use hubbub_model::{Code, EncodedRows, Result, Row, TraceContext};

use crate::call::is_recorded;
use crate::span::{Kind, Link, Span};
use crate::tracer::Recording;
use crate::{About, Telemetry, current};

/// What collectors take for one span, as a rule.
const LINKS_MAX: usize = 128;

/// A send at its room. This is the span whose context the row keeps.
pub struct Append(Recording);

impl Append {
    pub fn context(&self) -> TraceContext {
        self.0.span.context
    }

    pub fn about(&mut self) -> &mut About {
        &mut self.0.span.about
    }

    /// Links it to the `ask` of its task.
    pub fn follows(&mut self, ask: TraceContext) {
        if ask.is_sampled() && ask != self.context() {
            self.0.span.links.push(Link { to: ask, seq: None });
        }
    }

    pub fn fail(&mut self, code: Code) {
        self.0.span.failure = Some(code);
    }

    /// Adds the time from the room's proposal until it was synced on a majority and applied.
    pub fn commit(&mut self, during: Range<Instant>) {
        let (now, instant) = (SystemTime::now(), Instant::now());
        let [began, ended] = [during.start, during.end].map(|then| now - (instant - then));
        let commit = self.0.begin_part(Kind::Commit);
        self.0.add_part(Span { began, ended, ..commit });
    }
}

impl Telemetry {
    pub fn is_tracing(&self) -> bool {
        self.tracer.is_some()
    }

    pub fn append(&self, parent: TraceContext) -> Option<Box<Append>> {
        Some(Box::new(Append(self.tracer.as_ref()?.begin(Some(parent), || Kind::Append)?)))
    }

    /// Notes that the current call hands `rows` to a reader. If the call is not recorded, each
    /// recorded row gets the span in its own trace, so a sampled message is followed to its end.
    pub fn receive(&self, reader: &About, rows: &EncodedRows) -> Result<()> {
        if is_recorded() {
            let rows = rows.parse()?;
            let alike = rows.chunk_by(|a, b| (&a.room, &a.task_id) == (&b.room, &b.task_id));
            for batch in alike.flat_map(|rows| rows.chunks(LINKS_MAX)) {
                self.receive_batch(current(), reader, batch);
            }
        } else if rows.may_be_traced() {
            for rows in rows.parse()?.chunks(1) {
                if let Some(sent) = rows[0].traceparent.filter(TraceContext::is_sampled) {
                    self.receive_batch(Some(sent), reader, rows);
                }
            }
        }
        Ok(())
    }

    fn receive_batch(&self, parent: Option<TraceContext>, reader: &About, rows: &[Row]) {
        let kind = || Kind::Receive { rows: rows.len() };
        if let Some(mut receive) = self.tracer.as_ref().and_then(|it| it.begin(parent, kind)) {
            let link = |row: &Row| Some(Link { to: row.traceparent?, seq: Some(row.seq) });
            receive.span.links = rows.iter().filter_map(link).collect();
            receive.span.about = reader.narrowed_to(rows);
        }
    }
}
