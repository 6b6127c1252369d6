//! The records of files, and who may read them. Their bytes are in [`blobs`](crate::blobs).

use std::collections::BTreeMap;

use hubbub_model::file::{FileId, no_such_file};
use hubbub_model::ops::FileInfo;
use hubbub_model::{AccountId, AgentId, Error, Limits, Moment, Result, audience};
use serde::{Deserialize, Serialize};

use super::rows::StoredRow;
use super::threads::Circle;
use super::{Project, Shard, Voice};
use crate::blobs::BlobId;

/// Bounds a record. Only the uploader is held to it, so that it tells nobody of hidden rows.
const CARRIERS_MAX: usize = 10_000;

/// What a node needs to serve a file, or to take its bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub id: FileId,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// Of the bytes that were stored, or before that, as declared.
    pub sha256: Option<String>,
    pub stage: Stage,
    /// Signs its URLs.
    pub secret: u128,
}

/// Until it is committed, a file has a deadline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Begun(Moment),
    Stored(Moment),
    Committed,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    file: File,
    uploader: AccountId,
    at: Moment,
    /// The audience of each row that carries it, by `seq`.
    carriers: BTreeMap<u64, Vec<AgentId>>,
}

impl File {
    pub fn info(&self) -> FileInfo {
        let Self { id, name, media_type, size, sha256, .. } = self.clone();
        FileInfo { id: id.to_string(), name, media_type, size, sha256: sha256.unwrap_or_default() }
    }

    pub fn blob(&self) -> Option<BlobId> {
        let sha256 = self.sha256.clone().filter(|_| !matches!(self.stage, Stage::Begun(_)))?;
        Some(BlobId { project: self.id.project, sha256, size: self.size })
    }

    pub fn deadline(&self) -> Option<Moment> {
        match self.stage {
            Stage::Begun(deadline) | Stage::Stored(deadline) => Some(deadline),
            Stage::Committed => None,
        }
    }

    pub fn not_stored(&self) -> Error {
        Error::conflict(format!("{} has no bytes yet. PUT them to its `put_url` first.", self.id))
    }

    pub fn require_committed(&self) -> Result<&Self> {
        match self.stage {
            Stage::Committed => Ok(self),
            _ => Err(Error::conflict(format!(
                "{} is not committed yet. Call file_upload_commit.",
                self.id
            ))),
        }
    }
}

impl Record {
    fn carriers_for<'a>(
        &'a self,
        readers: &'a [AgentId],
    ) -> impl Iterator<Item = &'a Vec<AgentId>> {
        self.carriers.values().filter(|audience| audience::may_read(audience, readers))
    }

    pub fn is_pending(&self) -> bool {
        self.file.stage != Stage::Committed
    }
}

impl Project {
    /// For a caller who is then held to the file's signature.
    pub fn any_file(&self, id: FileId) -> Result<&File> {
        Ok(&self.record(id)?.file)
    }

    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.files.from(0).filter_map(|(_, record)| record.file.blob())
    }

    pub fn readable_file(&self, id: FileId, voice: &Voice) -> Result<&File> {
        Ok(&self.readable(id, voice, &self.readers(voice, self.caller(voice)?))?.file)
    }

    fn record(&self, id: FileId) -> Result<&Record> {
        let record = self.files.get(id.number).filter(|_| !self.is_deleted());
        record.filter(|record| record.file.id == id).ok_or_else(|| no_such_file(id))
    }

    fn readable(&self, id: FileId, voice: &Voice, readers: &[AgentId]) -> Result<&Record> {
        let record = self.record(id)?;
        let may_read =
            record.uploader == voice.account || record.carriers_for(readers).next().is_some();
        may_read.then_some(record).ok_or_else(|| no_such_file(id))
    }

    pub(super) fn add_file(&mut self, voice: &Voice, file: File, at: Moment) -> Result<File> {
        self.caller(voice)?;
        if self.files.get(file.id.number).is_some() {
            return Err(Error::unavailable("The id that was drawn is taken. Retry."));
        }
        let record =
            Record { file: file.clone(), uploader: voice.account, at, carriers: BTreeMap::new() };
        self.index.pending_files.extend(record.is_pending().then_some(file.id.number));
        self.files.insert(file.id.number, record);
        Ok(file)
    }

    /// The bytes of a begun upload have arrived. The first to arrive stand.
    pub(super) fn note_stored(&mut self, id: FileId, sha256: String) -> Result<FileInfo> {
        let file = self.any_file(id)?;
        if file.sha256.as_ref().is_some_and(|expected| *expected != sha256) {
            return Err(match file.stage {
                Stage::Begun(_) => Error::invalid_argument(format!(
                    "These bytes have the sha256 {sha256}, and not the one declared. \
                     Send them again."
                )),
                _ => Error::conflict(format!("{id} has other bytes already. Begin a new upload.")),
            });
        }
        let file = &mut self.files.get_mut(id.number).ok_or_else(|| no_such_file(id))?.file;
        if let Stage::Begun(deadline) = file.stage {
            (file.stage, file.sha256) = (Stage::Stored(deadline), Some(sha256));
        }
        Ok(file.info())
    }

    pub(super) fn commit_file(&mut self, voice: &Voice, id: FileId) -> Result<FileInfo> {
        if let file @ File { stage: Stage::Begun(_), .. } = self.readable_file(id, voice)? {
            return Err(file.not_stored());
        }
        self.index.pending_files.remove(&id.number);
        let file = &mut self.files.get_mut(id.number).ok_or_else(|| no_such_file(id))?.file;
        file.stage = Stage::Committed;
        Ok(file.info())
    }

    fn overdue_uploads(&self, now: Moment) -> impl Iterator<Item = u64> {
        let is_overdue = move |number: &u64| {
            self.files.get(*number).and_then(|it| it.file.deadline()).is_some_and(|end| end < now)
        };
        self.index.pending_files.iter().copied().filter(is_overdue)
    }

    pub fn has_overdue_uploads(&self, now: Moment) -> bool {
        self.overdue_uploads(now).next().is_some()
    }

    pub(super) fn collect_uploads(&mut self, now: Moment) {
        for number in self.overdue_uploads(now).collect::<Vec<_>>() {
            self.index.pending_files.remove(&number);
            self.files.remove(number);
        }
    }

    pub(super) fn check_attachments(
        &self,
        ids: &[String],
        voice: &Voice,
        readers: &[AgentId],
        circle: &Circle,
    ) -> Result<Vec<FileInfo>> {
        let check = |id: &String| {
            let record = self.readable(id.parse()?, voice, readers)?;
            if record.uploader == voice.account {
                Limits::check(
                    "files",
                    record.carriers.len() + 1,
                    "rows with one file",
                    CARRIERS_MAX,
                )?;
            } else if !record.carriers_for(readers).any(|audience| circle.is_within(audience)) {
                return Err(Error::permission_denied(format!(
                    "Only its uploader may show {} to more readers than its row has. Nothing was \
                     sent. Reply to that row, or ask the uploader.",
                    record.file.id
                )));
            }
            Ok(record.file.require_committed()?.info())
        };
        ids.iter().map(check).collect()
    }

    pub(super) fn attach(&mut self, StoredRow { audience, row, .. }: &StoredRow) {
        for id in row.files.iter().filter_map(|file| file.id.parse::<FileId>().ok()) {
            // Past the bound, the others who may read this row could read the file before.
            if let Some(record) =
                self.files.get_mut(id.number).filter(|it| it.carriers.len() < CARRIERS_MAX)
            {
                record.carriers.insert(row.seq, audience.clone());
            }
        }
    }

    /// Takes files off the rows that are gone. One goes with its last row, and one that no row ever
    /// carried goes if it is older than `before`.
    pub(super) fn detach(&mut self, gone: std::ops::RangeInclusive<u64>, before: Moment) {
        let is_touched = |record: &Record| {
            record.carriers.range(gone.clone()).next().is_some()
                || (record.carriers.is_empty() && !record.is_pending() && record.at < before)
        };
        let touched = self.files.from(0).filter(|(_, record)| is_touched(record));
        for number in touched.map(|(number, _)| number).collect::<Vec<_>>() {
            let Some(record) = self.files.get_mut(number) else { continue };
            record.carriers.retain(|seq, _| !gone.contains(seq));
            if record.carriers.is_empty() {
                self.files.remove(number);
            }
        }
    }
}

impl Shard {
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.live_projects().flat_map(Project::blobs)
    }

    /// How many there are, and how many are not committed. Almost any change to them shows here.
    pub fn file_counts(&self) -> (usize, usize) {
        let counts = self.live_projects().map(|it| (it.files.len(), it.index.pending_files.len()));
        counts.fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1))
    }
}
