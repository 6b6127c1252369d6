//! A reader of `/api/events`.

use std::io::{BufRead, BufReader, Lines};

use super::{Caller, Value};

pub struct Events {
    lines: Lines<BufReader<ureq::BodyReader<'static>>>,
    pub last_id: String,
}

impl Caller {
    #[track_caller]
    pub fn events(&self, query: &str, last_id: Option<&str>) -> Events {
        let resume = last_id.map(|id| ("last-event-id", id));
        let reply = self.open(&format!("/api/events?{query}"), resume.as_slice());
        assert_eq!(reply.headers()["content-type"], "text/event-stream");
        Events {
            lines: BufReader::new(reply.into_body().into_reader()).lines(),
            last_id: String::new(),
        }
    }
}

/// The data of each event.
impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            match self.lines.next()?.ok()?.split_once(": ") {
                Some(("id", id)) => self.last_id = id.to_owned(),
                Some(("data", data)) => return Some(data.parse().unwrap()),
                _ => {}
            }
        }
    }
}
