//! A project's memory, and its views as keys and as notes.

use hubbub_model::memory::{self, Change, Content, Kind, MemoryId};
use hubbub_model::ops::{
    Forget, KeyValue, KeyValues, ListMemory, Memories, Memory, MemoryGet, MemoryList, MemoryNote,
    MemoryNotes, MemorySet, MemoryTimeline, More, Notes, Operation, RecallProjectMemory, Recalled,
    Remember, Remembered, Timeline,
};
use hubbub_model::{CursorKind, Error, Limits, Moment, PageSize, Position, Result, Scope};
use hubbub_store::shard::{Edit, Listing, Paged};
use serde::de::DeserializeOwned;

use super::{Call, Perform};
use crate::leader::MemoryAsk;
use crate::now;
use crate::request::Ask;

const RESULTS_DEFAULT: usize = 10;
/// How long a recall waits for its turn, and for an index that a restart has emptied.
const RECALL_WAIT_MS: u64 = 20_000;

fn instant(argument: &str, typed: &str, now: Moment) -> Result<Moment> {
    if typed.trim().eq_ignore_ascii_case("now") {
        return Ok(now);
    }
    let parse = if argument == "from" { Moment::parse } else { Moment::parse_end };
    parse(typed, now).map_err(|it| Error::invalid_argument(format!("`{argument}`: {it}")))
}

fn as_of(typed: Option<&str>) -> Result<Option<Moment>> {
    typed.map(|typed| instant("as_of", typed, now())).transpose()
}

impl Call<'_> {
    async fn edit<O: Operation>(&self, operation: O, edit: Edit) -> Result<O::Output> {
        self.write(operation, |once, _| Ask::Memory(MemoryAsk::Edit(once, edit))).await
    }

    /// A token that may only write learns nothing of other entries.
    async fn remember<O: Operation<Output = Remembered>>(
        &self,
        operation: O,
        edit: Edit,
    ) -> Result<Remembered> {
        let mut remembered = self.edit(operation, edit).await?;
        if !self.caller.scopes.contains(Scope::MemoryRead) {
            remembered.similar.clear();
        }
        Ok(remembered)
    }

    async fn memory_page<T: DeserializeOwned>(
        &self,
        kind: CursorKind,
        (cursor, limit): (Option<String>, Option<usize>),
        ask: impl FnOnce(Option<Position>, PageSize) -> MemoryAsk,
    ) -> Result<(Vec<T>, More)> {
        let (size, target) = (self.node.limits.page_size_by_limit(limit)?, self.target().await?);
        let seal = self.node.seal(target.project.id, kind);
        seal.read_list(cursor.as_deref())?;
        let ask = Ask::Memory(ask(cursor.and_then(|cursor| seal.read(&cursor)), size));
        let (items, next): Paged<T> = self.read(target, ask).await?;
        Ok((items, seal.more(next)))
    }
}

impl Perform for Remember {
    async fn perform(self, call: Call<'_>) -> Result<Remembered> {
        let kind = self.kind.unwrap_or(Kind::Note);
        let content = Content::new(kind, ("text", &self.text), &call.node.limits)?;
        Limits::check("supersedes", self.supersedes.len(), "items", Limits::LINKS_MAX)?;
        let replaced = self.supersedes.iter().flat_map(|ids| ids.split(',')).map(MemoryId::parse);
        let edit = Edit::Remember(content.with_tags(&self.tags)?, replaced.collect::<Result<_>>()?);
        call.remember(self, edit).await
    }
}

impl Perform for MemoryNote {
    async fn perform(self, call: Call<'_>) -> Result<Remembered> {
        let content = Content::new(Kind::Note, ("text", &self.text), &call.node.limits)?;
        call.remember(self, Edit::Remember(content, Vec::new())).await
    }
}

impl Perform for MemorySet {
    async fn perform(self, call: Call<'_>) -> Result<KeyValue> {
        let content = Content::new(Kind::Note, ("value", &self.value), &call.node.limits)?;
        let content = Content { key: Some(memory::key(&self.key)?), ..content };
        let edit = Edit::Set { content, if_version: self.if_version };
        call.edit(self, edit).await
    }
}

impl Perform for Forget {
    async fn perform(self, call: Call<'_>) -> Result<Memory> {
        let (id, project) = (MemoryId::parse(&self.id)?, call.target().await?.project.id);
        // The role may have just changed on another node.
        call.node.catch_up().await?;
        let is_owner = call.node.look_up(|control| {
            let token = control.grant(call.caller.token, now())?.token;
            Ok(control.require_owner(token, project).is_ok())
        });
        call.edit(self, Edit::Forget { id, is_owner: is_owner.await? }).await
    }
}

impl Perform for RecallProjectMemory {
    async fn perform(self, call: Call<'_>) -> Result<Recalled> {
        let Self { query: question, kind, limit, .. } = self;
        Limits::check("query", question.len(), "bytes", call.node.limits.memory_bytes_max)?;
        memory::check_filled("query", &question)?;
        let mut size = call.node.limits.page_size_by_limit(limit)?;
        size.rows = size.rows.min(limit.unwrap_or(RESULTS_DEFAULT));
        let ask = MemoryAsk::Recall { question, kind, as_of: as_of(self.as_of.as_deref())?, size };
        call.wait(call.target().await?, Ask::Memory(ask), Some(RECALL_WAIT_MS)).await
    }
}

impl Perform for ListMemory {
    async fn perform(self, call: Call<'_>) -> Result<Memories> {
        let as_of = as_of(self.as_of.as_deref())?;
        let listing = Listing { kind: self.kind, as_of, without_keys: false };
        let ask = |from, size| MemoryAsk::List(listing, from, size);
        let page = call.memory_page(CursorKind::Memory, (self.cursor, self.limit), ask);
        page.await.map(|(entries, more)| Memories { entries, more })
    }
}

impl Perform for MemoryNotes {
    async fn perform(self, call: Call<'_>) -> Result<Notes> {
        let listing = Listing { kind: Some(Kind::Note), as_of: None, without_keys: true };
        let ask = |from, size| MemoryAsk::List(listing, from, size);
        let page = call.memory_page(CursorKind::Notes, (self.cursor, self.limit), ask);
        page.await.map(|(notes, more)| Notes { notes, more })
    }
}

impl Perform for MemoryTimeline {
    async fn perform(self, call: Call<'_>) -> Result<Timeline> {
        let now = now();
        let from = instant("from", &self.from, now)?;
        let to = self.to.map_or(Ok(Moment(u64::MAX)), |typed| instant("to", &typed, now))?;
        if from > to {
            return Err(Error::invalid_argument(format!(
                "`from` is {from}, which is after `to`, {to}. Swap them."
            )));
        }
        let ask = |position, size| MemoryAsk::Timeline(from..=to, position, size);
        let page = call.memory_page(CursorKind::Timeline, (self.cursor, self.limit), ask);
        let (changes, more) = page.await?;
        let mut timeline = Timeline { more, ..Timeline::default() };
        for (change, entry) in changes {
            match change {
                Change::Added => timeline.added.push(entry),
                Change::Superseded => timeline.superseded.push(entry),
                Change::Forgotten => timeline.forgotten.push(entry),
            }
        }
        Ok(timeline)
    }
}

impl Perform for MemoryGet {
    async fn perform(self, call: Call<'_>) -> Result<KeyValue> {
        let ask = MemoryAsk::Value(memory::key(&self.key)?);
        call.read(call.target().await?, Ask::Memory(ask)).await
    }
}

impl Perform for MemoryList {
    async fn perform(self, call: Call<'_>) -> Result<KeyValues> {
        Limits::check_label("prefix", self.prefix.as_deref())?;
        let prefix = self.prefix.as_deref().unwrap_or_default().trim_start().to_owned();
        let ask = |from, size| MemoryAsk::Values(prefix, from, size);
        let page = call.memory_page(CursorKind::Keys, (self.cursor, self.limit), ask);
        page.await.map(|(entries, more)| KeyValues { entries, more })
    }
}
