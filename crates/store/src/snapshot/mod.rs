//! A group's snapshot on disk: segment files of sealed values, each written once, and one file,
//! `current`, with the mark, the records that change and the list of segments.
//!
//! A new snapshot adds a segment and replaces `current`, so it costs what changed, not what is
//! stored. The replacement is the commit point.

pub mod stream;

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::NamedTempFile;

use self::stream::{Pair, Reader, Writer};
use crate::files::{file_name, keep_only, replace_durably, sync_folder, sync_in_steps};
use crate::{Mark, codec, damaged, keys};

const CURRENT_FILE: &str = "current";
/// In `current`, the key of the list of segments. It sorts after every key of the state.
const SEGMENTS_KEY: [u8; 1] = [0xff];
const SEGMENT_BYTES_MAX: u64 = 64 << 20;
const BUFFER_BYTES: usize = 256 << 10;

type FileWriter = Writer<BufWriter<NamedTempFile>>;

#[derive(Debug, Clone)]
pub struct Snapshot {
    folder: PathBuf,
    pub mark: Mark,
    segments: Vec<Arc<Segment>>,
}

/// One that is no longer part of the snapshot stays on disk until its last reader is done.
#[derive(Debug)]
struct Segment {
    path: PathBuf,
    is_obsolete: AtomicBool,
}

impl Segment {
    fn at(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path, is_obsolete: false.into() })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if *self.is_obsolete.get_mut() {
            // Failing that, the next start deletes it.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Snapshot {
    /// The snapshot in `folder`, if there is one. What an interrupted one left is deleted.
    pub fn open(folder: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(folder)?;
        folder.ancestors().skip(1).take(2).try_for_each(sync_folder)?;
        let current = folder.join(CURRENT_FILE);
        if !current.try_exists()? {
            return keep_only(folder, |_| false).map(|()| None);
        }
        let (mut mark, mut segments) = (None, Vec::<String>::new());
        for pair in read_file(&current)? {
            match pair? {
                (key, value) if key == keys::MARK => mark = Some(codec::decode(&value)?),
                (key, value) if key == SEGMENTS_KEY => segments = codec::decode(&value)?,
                _ => {}
            }
        }
        keep_only(folder, |name| name == CURRENT_FILE || segments.iter().any(|kept| kept == name))?;
        let mark =
            mark.ok_or_else(|| damaged(format_args!("{} has no mark", current.display())))?;
        let segments = segments.iter().map(|name| Segment::at(folder.join(name))).collect();
        Ok(Some(Self { folder: folder.to_owned(), mark, segments }))
    }

    /// Every pair of the state. `current` is opened at once, so a later snapshot cannot mix in.
    pub fn pairs(&self) -> io::Result<impl Iterator<Item = io::Result<Pair>> + Send + use<>> {
        let is_state =
            |pair: &io::Result<Pair>| !matches!(pair, Ok((key, _)) if *key == SEGMENTS_KEY);
        let current = read_file(&self.folder.join(CURRENT_FILE))?.filter(is_state);
        Ok(current.chain(self.segments.clone().into_iter().flat_map(|segment| {
            let (reader, error) =
                read_file(&segment.path).map_or_else(|e| (None, Some(e)), |r| (Some(r), None));
            reader.into_iter().flatten().chain(error.map(Err))
        })))
    }

    pub fn size_bytes(&self) -> io::Result<u64> {
        self.segments.iter().map(|segment| Ok(fs::metadata(&segment.path)?.len())).sum()
    }

    pub fn delete(self) -> io::Result<()> {
        fs::remove_file(self.folder.join(CURRENT_FILE))?;
        sync_folder(&self.folder)?;
        self.give_up_segments();
        Ok(())
    }

    /// A later snapshot shares all of this one's segments, or was written anew and shares none.
    pub fn give_way_to(self, later: &Self) {
        let first = |snapshot: &Self| snapshot.segments.first().map(Arc::as_ptr);
        if first(&self) != first(later) {
            self.give_up_segments();
        }
    }

    fn give_up_segments(self) {
        self.segments.iter().for_each(|it| it.is_obsolete.store(true, Ordering::Relaxed));
    }
}

fn read_file(path: &Path) -> io::Result<Reader<BufReader<File>>> {
    let file = File::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => damaged(format_args!("{} is missing", path.display())),
        kind => io::Error::new(kind, format!("{}: {error}", path.display())),
    })?;
    Reader::new(BufReader::with_capacity(BUFFER_BYTES, file), path.display())
}

/// A snapshot being written. Dropping it deletes its files.
pub struct Draft {
    folder: PathBuf,
    mark: Option<Mark>,
    current: FileWriter,
    inherited: Vec<Arc<Segment>>,
    finished: Vec<tempfile::TempPath>,
    open: Option<FileWriter>,
}

impl Draft {
    /// A snapshot that starts with all the sealed values of `base`.
    pub fn new(folder: &Path, base: Option<&Snapshot>) -> io::Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            mark: None,
            current: create_file(folder, "draft-")?,
            inherited: base.map(|base| base.segments.clone()).unwrap_or_default(),
            finished: Vec::new(),
            open: None,
        })
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if key == keys::MARK {
            self.mark = Some(codec::decode(value)?);
        }
        if !keys::is_sealed(key) {
            return self.current.put(key, value);
        }
        let segment = match &mut self.open {
            Some(segment) => segment,
            None => self.open.insert(create_file(&self.folder, "segment-")?),
        };
        let before = segment.size_bytes;
        segment.put(key, value)?;
        sync_in_steps(segment.output().get_ref().as_file(), before..segment.size_bytes)?;
        if segment.size_bytes >= SEGMENT_BYTES_MAX { self.finish_segment() } else { Ok(()) }
    }

    fn finish_segment(&mut self) -> io::Result<()> {
        if let Some(segment) = self.open.take() {
            let file = segment.finish()?.into_inner()?;
            file.as_file().sync_all()?;
            self.finished.push(file.into_temp_path());
        }
        Ok(())
    }

    pub fn commit(mut self) -> io::Result<Snapshot> {
        self.finish_segment()?;
        let mark = self.mark.ok_or_else(|| damaged("a snapshot has no mark"))?;
        let mut segments = self.inherited;
        for segment in self.finished {
            segments.push(Segment::at(segment.keep()?));
        }
        sync_folder(&self.folder)?;
        let names: Vec<_> = segments.iter().map(|segment| file_name(&segment.path)).collect();
        self.current.put(&SEGMENTS_KEY, &codec::encode(&names))?;
        replace_durably(self.current.finish()?.into_inner()?, &self.folder, CURRENT_FILE)?;
        Ok(Snapshot { folder: self.folder, mark, segments })
    }
}

fn create_file(folder: &Path, prefix: &str) -> io::Result<FileWriter> {
    let file = tempfile::Builder::new().prefix(prefix).rand_bytes(12).tempfile_in(folder)?;
    Writer::new(BufWriter::with_capacity(BUFFER_BYTES, file))
}
