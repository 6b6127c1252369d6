//! What the pages read.

use hubbub_model::ops::{CountUnseen, LogPage, ReadLog, ReadTraffic, Traffic, Unseen};
use hubbub_model::suggest::quoted;
use hubbub_model::{CursorKind, Error, Limits, Name, Result};
use hubbub_store::shard::{HistoryQuery, LogQuery, Since};

use super::messages::{labels, since};
use super::{Call, Perform, Target};
use crate::leader::OverviewAsk;
use crate::now;
use crate::request::Ask;

impl Call<'_> {
    fn history_start(&self, target: &Target, typed: Option<String>) -> Result<Since> {
        let seal = self.node.seal(target.project.id, CursorKind::History);
        typed.map_or(Ok(Since::Seq(0)), |text| since(&text, seal, now()))
    }
}

impl Perform for ReadLog {
    async fn perform(self, call: Call<'_>) -> Result<LogPage> {
        Limits::check_label("text", self.text.as_deref())?;
        Limits::check("thread", self.thread.len(), "rows", Limits::LIST_ITEMS_MAX)?;
        let (limits, target) = (&call.node.limits, call.target().await?);
        let history = HistoryQuery {
            room: self.room,
            labels: labels(self.task, self.subject_ref, self.tag, &target.project.name)?,
            since: call.history_start(&target, self.since)?,
            last: None,
            size: limits.page_size(self.limit, Some(limits.page_bytes_max))?,
        };
        let Self { from, act, direct, thread, before, after, .. } = self;
        let text = self.text.map(|text| text.to_lowercase());
        let query = LogQuery { history, from, act, text, direct, thread, before, after };
        call.read(target, Ask::Overview(OverviewAsk::Log(Box::new(query)))).await
    }
}

impl Perform for CountUnseen {
    async fn perform(self, call: Call<'_>) -> Result<Unseen> {
        Limits::check("seen", self.seen.len(), "rooms", Limits::LIST_ITEMS_MAX)?;
        let seen = self.seen.iter().map(|typed| mark(typed)).collect::<Result<_>>()?;
        call.read(call.target().await?, Ask::Overview(OverviewAsk::Unseen(seen))).await
    }
}

fn mark(typed: &str) -> Result<(Name, u64)> {
    let parsed = || {
        let (room, seq) = typed.split_once(':')?;
        Some((room.parse().ok()?, seq.trim().parse().ok()?))
    };
    parsed().ok_or_else(|| {
        let typed = quoted(typed);
        Error::invalid_argument(format!("{typed} is not a room and a seq, such as main:42."))
    })
}

impl Perform for ReadTraffic {
    async fn perform(self, call: Call<'_>) -> Result<Traffic> {
        let target = call.target().await?;
        let since = call.history_start(&target, self.since)?;
        call.read(target, Ask::Overview(OverviewAsk::Traffic(since))).await
    }
}
