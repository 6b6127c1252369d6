//! Writes and reads of a project's memory.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_embed::Model;
use hubbub_model::memory::{Kind, MemoryId, Mode};
use hubbub_model::ops::{self, Recalled, Remembered};
use hubbub_model::{Error, Moment, PageSize, Position, Result, json_bytes};
use hubbub_recall::memory::{Hit, Sight};
use hubbub_store::codec;
use hubbub_store::shard::{Action, Edit, Listing, Memory, Voice};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use super::{Answer, Served, Site, read};
use crate::memory::ProjectIndex;
use crate::request::Once;

const NOTHING_CLOSE: &str = "No entry is close to that. One may name a product where you named its \
    job: ask with words that it would have, or see list_memory.";
const SIMILAR_MAX: usize = 5;
/// A write that has waited longer for its turn finds similar entries by words alone.
const SIMILAR_MODEL_PATIENCE: Duration = Duration::from_millis(10);
/// The entry is stored by then, so its writer is told even if nothing could be compared.
const SIMILAR_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub enum MemoryAsk {
    Edit(Once, Edit),
    Recall { question: String, kind: Option<Kind>, as_of: Option<Moment>, size: PageSize },
    List(Listing, Option<Position>, PageSize),
    Timeline(RangeInclusive<Moment>, Option<Position>, PageSize),
    Value(String),
    Values(String, Option<Position>, PageSize),
}

pub(super) fn serve(site: Arc<Site>, voice: Voice, ask: MemoryAsk) -> Answer {
    match ask {
        MemoryAsk::Edit(once, edit) => Box::pin(site.edit_memory(voice, once, edit)),
        MemoryAsk::Recall { question, kind, as_of, size } => {
            read(site, move |site| site.recall(voice, question, (kind, as_of), size))
        }
        MemoryAsk::List(listing, from, size) => {
            look(site, voice, move |memory| Ok(memory.list(listing, from, size)))
        }
        MemoryAsk::Timeline(span, from, size) => {
            look(site, voice, move |memory| Ok(memory.timeline(span, from, size)))
        }
        MemoryAsk::Value(key) => look(site, voice, move |memory| memory.value(&key)),
        MemoryAsk::Values(prefix, from, size) => {
            look(site, voice, move |memory| Ok(memory.values(&prefix, from, size)))
        }
    }
}

fn look<T: Serialize>(
    site: Arc<Site>,
    voice: Voice,
    look: impl FnOnce(&Memory) -> Result<T> + Send + 'static,
) -> Answer {
    read(site, async move |site| {
        site.see(&voice)?;
        Ok(site.look(|project| look(project.memory()))?)
    })
}

impl Site {
    async fn edit_memory(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        edit: Edit,
    ) -> Result<Bytes, Refusal> {
        let is_remember = matches!(edit, Edit::Remember(..));
        // If the voice is unknown, the command says so.
        let _ = self.see(&voice);
        let outcome = self.propose(once, Action::EditMemory(voice, edit)).await?;
        if !is_remember {
            self.node.embedder.is_missed.notify_one();
            self.node.embedder.has_work.notify_one();
            return Ok(outcome);
        }
        let Ok(Ok((mut remembered, revision))) =
            codec::decode_outcome::<(Remembered, u64)>(&outcome)
        else {
            return Ok(outcome);
        };
        let similar = self.similar(&remembered.id, revision);
        if let Ok(Ok(similar)) = timeout(SIMILAR_PATIENCE, similar).await {
            remembered.similar = similar;
        }
        Ok(codec::encode_outcome(Ok(remembered)))
    }

    async fn similar(&self, id: &str, revision: u64) -> Result<Vec<ops::Memory>> {
        let (id, asked) = (MemoryId::parse(id)?, Instant::now());
        let hits = self.with_index(move |index, model, waited_until| {
            let model = model.filter(|_| waited_until - asked <= SIMILAR_MODEL_PATIENCE);
            index.similar(id, revision, model, SIMILAR_MAX)
        });
        let mut similar = self.entries(hits.await?, self.node.limits.page_bytes_default);
        similar.retain(|entry| entry.superseded_by.is_none());
        Ok(similar)
    }

    async fn recall(
        self: Arc<Self>,
        voice: Voice,
        question: String,
        (kind, as_of): (Option<Kind>, Option<Moment>),
        size: PageSize,
    ) -> Served<Recalled> {
        self.see(&voice)?;
        let (revision, latest) =
            self.look(|it| (it.memory().revision_at(as_of), it.memory().revision()));
        if latest == 0 {
            let mode = self.node.embedder.model().map_or(Mode::Lexical, |_| Mode::Hybrid);
            return Ok(Recalled { results: Vec::new(), mode, hint: None });
        }
        let found = self.with_index(move |index, model, _| {
            index.recall(&question, Sight { revision, kind }, model, size.rows)
        });
        let (hits, mode) = found.await?;
        let hint = hits.is_empty().then(|| NOTHING_CLOSE.to_owned());
        Ok(Recalled { results: self.entries(hits, size.bytes), mode, hint })
    }

    /// Waits for a turn, and runs `work` on the index as of now. That is told when the turn came.
    async fn with_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ProjectIndex, Option<&Model>, Instant) -> T + Send + 'static,
    ) -> Result<T> {
        let (embedder, replicas) = (&self.node.embedder, &self.node.replicas);
        let turn = embedder.turns.clone().acquire_owned().await;
        let (model, began) = (embedder.model(), Instant::now());
        if model.is_none() {
            embedder.is_missed.notify_one();
        }
        let index = replicas.annex(self.group_id).memory.of(&self.project);
        let replica = replicas.shard(self.group_id).clone();
        let outcome = spawn_blocking(move || {
            let _turn = turn;
            index.catch_up(&replica);
            work(&index, model.as_deref(), began)
        });
        let outcome = outcome.await;
        embedder.has_work.notify_one();
        outcome.map_err(|_| Error::unavailable("The leader cannot search its memory. Retry."))
    }

    /// After the first, an entry that would take the page past `bytes_max` is cut to its passage.
    fn entries(&self, hits: Vec<Hit>, bytes_max: usize) -> Vec<ops::Memory> {
        let mut bytes = 0;
        let entry = |Hit { id, score, passage }| {
            let mut entry = self.look(|project| project.memory().find(id))?;
            entry.score = Some((f64::from(score) * 1e4).round() / 1e4);
            if bytes > 0 && bytes + json_bytes(&entry) > bytes_max {
                let text = entry.text.take()?;
                entry.excerpt = passage.len() < text.trim().len();
                entry.text = Some(if entry.excerpt { text.get(passage)?.to_owned() } else { text });
            }
            bytes += json_bytes(&entry);
            Some(entry)
        };
        hits.into_iter().filter_map(entry).collect()
    }
}
