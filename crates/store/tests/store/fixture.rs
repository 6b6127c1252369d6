//! A replica in a temporary folder, with a log to replay as Raft would.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use hubbub_model::ops::{Join, SendMessage, Sent};
use hubbub_model::{AccountId, AgentId, Moment, Name, PageSize, ProjectId, RequestId, Result, Row};
use hubbub_store::shard::{Action, Command, HistoryQuery, Labels, ProjectRef, Role, Since, Voice};
use hubbub_store::{Envelope, IdempotencyKey, Mark, Reach, Replica, Shard, codec};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub const PROJECT: ProjectRef = ProjectRef { id: ProjectId(1), name: Name::DEFAULT };
pub const EVERYTHING: PageSize = PageSize { rows: usize::MAX, bytes: usize::MAX };

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn voice(persona: &str) -> Voice {
    Voice { account: AccountId(1), name: name("kim"), role: Role::Persona(name(persona)) }
}

pub struct Fixture {
    replica: Option<Replica<Shard>>,
    pub folder: TempDir,
    log: Vec<Bytes>,
    pub now: Moment,
}

impl Fixture {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let replica = Some(open(folder.path()).unwrap());
        Self { replica, folder, log: Vec::new(), now: Moment(1_800_000_000_000) }
    }

    pub fn replica(&self) -> &Replica<Shard> {
        self.replica.as_ref().unwrap()
    }

    pub fn apply<T: DeserializeOwned>(&mut self, action: Action) -> Result<T> {
        self.apply_once(None, None, action)
    }

    pub fn apply_once<T: DeserializeOwned>(
        &mut self,
        request: Option<RequestId>,
        key: Option<IdempotencyKey>,
        action: Action,
    ) -> Result<T> {
        let command = Command { project: PROJECT, action };
        self.log.push(Envelope { at: self.now, request, key, command }.encode::<Shard>());
        codec::decode_outcome(&self.replay().unwrap()).unwrap()
    }

    /// Applies what the replica lacks, and returns the last outcome.
    fn replay(&self) -> Option<Bytes> {
        let first = self.replica().mark().map_or(0, |mark| mark.index + 1);
        let apply = |index| {
            let command = std::slice::from_ref(&self.log[index as usize]);
            let mark = Mark { index, bytes: Bytes::new() };
            self.replica().apply(command, mark).unwrap().outcomes.remove(0)
        };
        (first..self.log.len() as u64).map(apply).fold(None, |_, outcome| Some(outcome))
    }

    pub fn join(&mut self, persona: &str, rooms: Vec<Name>) -> AgentId {
        let (arguments, occupancy) = (Join { rooms, ..Join::default() }, Default::default());
        let join = Action::Join { voice: voice(persona), arguments, process: None, occupancy };
        self.apply::<hubbub_model::ops::Joined>(join).unwrap();
        let state = self.replica().state();
        state.with_project(&PROJECT, |project| project.resumed_by(&voice(persona)).unwrap().0)
    }

    pub fn say(&mut self, persona: &str, body: &str) -> u64 {
        self.apply::<Sent>(say(persona, body)).unwrap().seq
    }

    pub fn rows(&self, persona: &str) -> Vec<Row> {
        self.rows_tagged(persona, None)
    }

    pub fn rows_tagged(&self, persona: &str, tag: Option<&str>) -> Vec<Row> {
        let query = HistoryQuery {
            room: None,
            labels: Labels { tag: tag.map(Into::into), ..Labels::default() },
            since: Since::Seq(0),
            last: None,
            size: EVERYTHING,
        };
        self.replica()
            .history(&PROJECT, &voice(persona), &query, Reach::Disk)
            .unwrap()
            .rows
            .parse()
            .unwrap()
    }

    /// Stops without a last checkpoint, lets `meanwhile` at the files, and starts again.
    pub fn restart(&mut self, meanwhile: impl FnOnce(&Path)) -> std::io::Result<()> {
        self.replica = None;
        // sled's threads let go of its lock a moment after the drop, so the files move on.
        let moved = tempfile::tempdir()?;
        for file in files(self.folder.path()) {
            let copy = moved.path().join(file.strip_prefix(self.folder.path()).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap())?;
            std::fs::copy(file, copy)?;
        }
        self.folder = moved;
        meanwhile(self.folder.path());
        self.replica = Some(open(self.folder.path())?);
        self.replay();
        Ok(())
    }

    /// Carries on as a new replica that has got the snapshot over the network.
    pub fn move_by_snapshot(&mut self) {
        let folder = tempfile::tempdir().unwrap();
        let replica = open(folder.path()).unwrap();
        if let Some((_, stream)) = self.replica().read_snapshot().unwrap() {
            replica.install(replica.stage_snapshot(stream).unwrap()).unwrap();
        }
        (self.replica, self.folder) = (Some(replica), folder);
        self.replay();
    }

    pub fn files_hold(&self, text: &str) -> bool {
        let holds = |bytes: Vec<u8>| bytes.windows(text.len()).any(|part| part == text.as_bytes());
        files(self.folder.path()).iter().any(|file| holds(std::fs::read(file).unwrap()))
    }
}

pub fn say(persona: &str, body: &str) -> Action {
    let arguments = SendMessage { body: body.into(), ..SendMessage::default() };
    Action::Send { voice: voice(persona), arguments, members: Default::default(), trace: None }
}

fn open(folder: &Path) -> std::io::Result<Replica<Shard>> {
    Replica::open(&folder.join("state"), &folder.join("snapshot"))
}

/// Every file under a folder, by size, since their names are random.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    files.sort_by_key(|file| file.metadata().unwrap().len());
    files
}
