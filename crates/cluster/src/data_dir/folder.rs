//! The entries of a data folder, and the durable changes to them. All of it blocks.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::PathBuf,
};

use crate::StartError;

const LOCK: &str = "lock";
const WAL: &str = "wal";
const GROUPS: &str = "groups";
const IDENTITY: &str = "node.json";
const REPLICATED: &str = "replicated";
const DAMAGE: &str = "damage.txt";
const SET_ASIDE: &str = "damaged";

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub(super) fn lock(&self) -> Result<File, StartError> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let created = builder.recursive(true).create(&self.0);
        let lock = created.and_then(|()| File::create(self.0.join(LOCK)));
        let lock = lock.map_err(StartError::storage(&self.0))?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(StartError::Locked(self.0.clone())),
            Err(TryLockError::Error(cause)) => Err(StartError::storage(&self.0)(cause)),
        }
    }

    pub(super) fn is_locked(&self) -> bool {
        let tried = File::open(self.0.join(LOCK)).map(|lock| lock.try_lock_shared());
        matches!(tried, Ok(Err(TryLockError::WouldBlock)))
    }

    pub(super) fn wal(&self) -> PathBuf {
        self.0.join(WAL)
    }

    pub(super) fn groups(&self) -> PathBuf {
        self.0.join(GROUPS)
    }

    pub(super) fn identity(&self) -> PathBuf {
        self.0.join(IDENTITY)
    }

    pub(super) fn save_identity(&self, json: &[u8]) -> io::Result<()> {
        self.replace(IDENTITY, json)
    }

    pub fn is_replicated(&self) -> bool {
        self.0.join(REPLICATED).exists()
    }

    pub fn set_replicated(&self, is_replicated: bool) -> io::Result<()> {
        match (self.is_replicated(), is_replicated) {
            (false, true) => self.replace(REPLICATED, &[]),
            (true, false) => self.remove(REPLICATED),
            _ => Ok(()),
        }
    }

    /// Has the next start rebuild the node if it can be rebuilt, and says which it is.
    pub fn condemn(&self, reason: &str) -> StartError {
        let (path, reason) = (self.0.clone(), reason.to_owned());
        if !self.is_replicated() {
            return StartError::Damaged { path, reason };
        }
        match self.replace(DAMAGE, reason.as_bytes()) {
            Ok(()) => StartError::Rebuild { path, reason },
            Err(cause) => StartError::Storage { path, cause },
        }
    }

    pub(super) fn noted_damage(&self) -> Option<String> {
        fs::read(self.0.join(DAMAGE)).ok().map(|text| String::from_utf8_lossy(&text).into_owned())
    }

    pub(super) fn forget_damage(&self) -> io::Result<()> {
        self.remove(DAMAGE)
    }

    /// Safe to repeat. The first files to be set aside stay: any later ones are a rebuild that
    /// never finished.
    pub(super) fn set_aside(&self) -> io::Result<()> {
        let aside = self.0.join(SET_ASIDE);
        fs::create_dir_all(&aside)?;
        if self.identity().exists() && !aside.join(IDENTITY).exists() {
            fs::copy(self.identity(), aside.join(IDENTITY))?;
        }
        for name in [WAL, GROUPS] {
            match (self.0.join(name), aside.join(name)) {
                (from, _) if !from.exists() => {}
                (from, to) if to.exists() => fs::remove_dir_all(from)?,
                (from, to) => fs::rename(from, to)?,
            }
        }
        self.sync()
    }

    pub fn has_set_aside(&self) -> bool {
        self.0.join(SET_ASIDE).exists()
    }

    pub fn discard_set_aside(&self) -> io::Result<()> {
        fs::remove_dir_all(self.0.join(SET_ASIDE))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = self.0.join(format!("{name}.new"));
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(draft, self.0.join(name))?;
        self.sync()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name))?;
        self.sync()
    }

    fn sync(&self) -> io::Result<()> {
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }
}
