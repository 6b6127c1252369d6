//! One shard's index on disk. All of it blocks, and one change at a time may be under way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use hubbub_model::ProjectId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tantivy::directory::MmapDirectory;
use tantivy::index::SegmentId;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, MergePolicy, NoMergePolicy};
use tantivy::query::{BooleanQuery, Query, RangeQuery, TermQuery};
use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, TantivyError, Term};

use crate::Document;

/// An index of any other format is built again.
const FORMAT: u32 = 1;
const WRITER_BYTES: usize = 24 << 20;
/// Larger segments stay as they are, since no row is indexed while a merge runs.
const MERGED_ROWS_MAX: usize = 100_000;

/// A row's terms, each behind its project and whether it is direct.
pub(crate) const TEXT: Field = Field::from_field_id(0);
/// What a row is filtered by: see [`key`].
const KEYS: Field = Field::from_field_id(1);
const SEQ: Field = Field::from_field_id(2);
pub(crate) const SEQ_NAME: &str = "seq";

fn schema() -> Schema {
    let words = |option, has_lengths| {
        let indexing = TextFieldIndexing::default().set_tokenizer("whitespace");
        TextOptions::default()
            .set_indexing_options(indexing.set_index_option(option).set_fieldnorms(has_lengths))
    };
    let mut schema = Schema::builder();
    schema.add_text_field("text", words(IndexRecordOption::WithFreqs, true));
    schema.add_text_field("keys", words(IndexRecordOption::Basic, false));
    schema.add_u64_field(SEQ_NAME, FAST);
    schema.build()
}

pub(crate) fn text_prefix(project: ProjectId, is_public: bool) -> String {
    format!("{:x}{}", project.0, if is_public { ':' } else { '!' })
}

/// `kind` is `p` for the project, `o` for its public rows, `r` a room, `f` a sender, `a` a reader.
pub(crate) fn key(project: ProjectId, kind: char, value: impl Display) -> Term {
    Term::from_field_text(KEYS, &key_text(project, kind, value))
}

fn key_text(project: ProjectId, kind: char, value: impl Display) -> String {
    format!("{:x}:{kind}{value}", project.0)
}

pub(crate) fn has(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}

pub(crate) fn seq_in(first: u64, last: u64) -> Box<dyn Query> {
    let bound = |seq| Bound::Included(Term::from_field_u64(SEQ, seq));
    Box::new(RangeQuery::new(bound(first), bound(last)))
}

/// Committed together with the rows.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    format: u32,
    through_seq: BTreeMap<u64, u64>,
}

/// The index at one moment. The default one is empty.
#[derive(Default)]
pub struct View {
    pub(crate) searcher: Option<Searcher>,
    progress: Progress,
}

impl View {
    /// The project's rows up to this one are in it.
    pub fn through_seq(&self, project: ProjectId) -> u64 {
        self.progress.through_seq.get(&project.0).copied().unwrap_or(0)
    }
}

pub struct TextIndex {
    index: Index,
    view: Mutex<Arc<View>>,
}

impl TextIndex {
    /// One that is damaged, or of another format, starts empty.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let reopened = std::panic::catch_unwind(|| Self::load(folder));
        if let Ok(Ok(index)) = reopened {
            return Ok(index);
        }
        tracing::warn!(folder = %folder.display(), "building the search index again");
        fs::remove_dir_all(folder)?;
        Self::load(folder).map_err(io::Error::other)
    }

    fn load(folder: &Path) -> tantivy::Result<Self> {
        fs::create_dir_all(folder)?;
        let index = Index::open_or_create(MmapDirectory::open(folder)?, schema())?;
        let progress = match index.load_metas()?.payload {
            Some(payload) => serde_json::from_str(&payload)?,
            None => Progress { format: FORMAT, ..Progress::default() },
        };
        if progress.format != FORMAT || !index.validate_checksum()?.is_empty() {
            return Err(TantivyError::InternalError("the index is unusable".into()));
        }
        let loaded = Self { index, view: Mutex::default() };
        loaded.publish(progress).map(|()| loaded)
    }

    /// Does not block.
    pub fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    /// Adds the next rows of some projects, in one commit.
    pub fn add<'a>(
        &self,
        documents: impl Iterator<Item = (ProjectId, Document<'a>)>,
    ) -> io::Result<()> {
        let add = || {
            let (writer, mut progress) = (self.writer()?, self.view().progress.clone());
            for (project, document) in documents {
                writer.add_document(indexed(project, document))?;
                progress.through_seq.insert(project.0, document.row.seq);
            }
            self.commit(writer, progress)
        };
        add().map_err(io::Error::other)
    }

    /// Takes rows out of the files: for each project, those up to a `seq`, and some others.
    pub fn erase<'a>(
        &self,
        gone: impl Iterator<Item = (ProjectId, u64, &'a BTreeSet<u64>)>,
    ) -> io::Result<()> {
        let erase = || {
            let (writer, progress) = (self.writer()?, self.view().progress.clone());
            for (project, through_seq, others) in gone {
                let ranges =
                    others.iter().map(|seq| seq_in(*seq, *seq)).chain([seq_in(0, through_seq)]);
                let rows = vec![
                    has(key(project, 'p', "")),
                    Box::new(BooleanQuery::union(ranges.collect())),
                ];
                writer.delete_query(Box::new(BooleanQuery::intersection(rows)))?;
            }
            self.commit(writer, progress)?;

            // A deleted row's terms stay in its segment until that is written anew.
            let segments = self.index.searchable_segment_metas()?.into_iter();
            let groups = segments.filter(|it| it.has_deletes()).map(|it| vec![it.id()]).collect();
            self.merge(groups)?;
            // One whose rows all went is dropped without a merge.
            self.writer()?.garbage_collect_files().wait().map(drop)
        };
        erase().map_err(io::Error::other)
    }

    /// Joins small segments into larger ones, once enough have gathered.
    pub fn compact(&self) -> io::Result<()> {
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MERGED_ROWS_MAX);
        let segments = self.index.searchable_segment_metas().map_err(io::Error::other)?;
        let groups =
            policy.compute_merge_candidates(&segments).into_iter().map(|it| it.0).collect();
        // They would keep the old files from being deleted.
        drop(segments);
        self.merge(groups).map_err(io::Error::other)
    }

    /// Writes each group of segments anew, as one.
    fn merge(&self, groups: Vec<Vec<SegmentId>>) -> tantivy::Result<()> {
        if groups.is_empty() {
            return Ok(());
        }
        let mut writer = self.writer()?;
        for group in groups {
            writer.merge(&group).wait()?;
        }
        self.publish(self.view().progress.clone())?;
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()
    }

    /// One lasts for a single change, so that an idle index takes no memory and no thread.
    fn writer(&self) -> tantivy::Result<IndexWriter> {
        let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES);
        let writer = self
            .index
            .writer_with_options(options.num_worker_threads(1).num_merge_threads(1).build())?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        Ok(writer)
    }

    fn commit(&self, mut writer: IndexWriter, progress: Progress) -> tantivy::Result<()> {
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(&progress)?);
        commit.commit()?;
        writer.wait_merging_threads()?;
        self.publish(progress)
    }

    fn publish(&self, progress: Progress) -> tantivy::Result<()> {
        let reader = self.index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        *self.view.lock() = Arc::new(View { searcher: Some(reader.searcher()), progress });
        Ok(())
    }
}

fn indexed(project: ProjectId, document: Document<'_>) -> TantivyDocument {
    let Document { room, audience, row } = document;
    let (prefix, mut text) = (text_prefix(project, audience.is_empty()), String::new());
    document.each_term(|term| text.extend([&prefix, term, " "]));
    let mut keys = vec![
        key_text(project, 'p', ""),
        key_text(project, 'r', room.0),
        key_text(project, 'f', &row.from),
    ];
    keys.extend(audience.is_empty().then(|| key_text(project, 'o', "")));
    keys.extend(audience.iter().map(|agent| key_text(project, 'a', agent.0)));

    let mut indexed = TantivyDocument::new();
    indexed.add_text(TEXT, text);
    indexed.add_text(KEYS, keys.join(" "));
    indexed.add_u64(SEQ, row.seq);
    indexed
}
