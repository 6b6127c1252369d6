//! What happens to a node's folder: it is wiped, damaged or full.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::process::Command;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::{Node, Process, until_some};

/// Set low, this gives a short test snapshots to damage and to catch up from.
pub const SNAPSHOT_AFTER_ENTRIES: &str = "HUBBUB_SNAPSHOT_AFTER_ENTRIES";

/// One of the kinds of file in a data folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Wal,
    Sled,
    Snapshot,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    FlippedBit,
    Truncated,
}

impl Node {
    /// Every file in its data folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let files = WalkDir::new(self.data_dir()).sort_by_file_name().into_iter().flatten();
        files.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect()
    }

    pub fn files_of(&self, part: Part) -> Vec<PathBuf> {
        let folder = format!("{part:?}").to_lowercase();
        let is_wanted = |file: &PathBuf| {
            let mut folders = file.parent().unwrap().strip_prefix(self.data_dir()).unwrap().iter();
            let is_in_use = !file.starts_with(self.data_dir().join("damaged"));
            is_in_use && folders.any(|name| name.to_string_lossy().starts_with(&folder))
        };
        self.files().into_iter().filter(is_wanted).collect()
    }

    /// Whether the text is anywhere in its data folder.
    pub fn files_hold(&self, text: &str) -> bool {
        // A file that goes during the search may have been copied to one that was not listed.
        until_some("the files hold still", || {
            let files = self.files();
            let holds = |file| Some(String::from_utf8_lossy(&fs::read(file).ok()?).contains(text));
            let found: Vec<bool> = files.iter().map(holds).collect::<Option<_>>()?;
            Some(found.contains(&true))
        })
    }

    /// Damages one file, chosen so that every byte is as likely to be hit. The node must be down.
    pub fn damage(&self, part: Part, damage: Damage, random: &mut StdRng) -> Option<PathBuf> {
        // Space that was set aside but never written holds nothing to lose.
        let with_length = |file| {
            let last = fs::read(&file).unwrap().iter().rposition(|&byte| byte != 0)?;
            Some((file, last + 1))
        };
        let files: Vec<_> = self.files_of(part).into_iter().filter_map(with_length).collect();
        let (file, length) = files.choose_weighted(random, |(_, length)| *length).ok()?;
        let (mut bytes, place) = (fs::read(file).unwrap(), random.random_range(0..*length));
        match damage {
            Damage::FlippedBit => bytes[place] ^= 1 << random.random_range(0..8),
            Damage::Truncated => bytes.truncate(place),
        }
        fs::write(file, bytes).unwrap();
        Some(file.clone())
    }

    /// Empties its data folder. The node must be down.
    pub fn wipe(&self) {
        for entry in fs::read_dir(self.data_dir()).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        }
    }
}

/// A tmpfs in a mount namespace of its own, which needs no root and ends with its one process.
pub struct SmallDisk {
    filler: PathBuf,
    _holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    /// Puts the data folder of a node that has never run on a new disk. `None` where the system
    /// has no user namespaces.
    pub fn under(node: &Node, size_mib: u32) -> Option<Self> {
        let unshare = || {
            let mut command = Command::new("unshare");
            command.args(["--user", "--map-root-user", "--mount"]);
            command
        };
        if !unshare().arg("true").output().is_ok_and(|probe| probe.status.success()) {
            eprintln!("No disk is filled, because `unshare --user --mount` does not work here.");
            return None;
        }
        let mount_point = TempDir::new().unwrap();
        let script = format!(r#"mount -t tmpfs -o size={size_mib}m tmpfs "$0" && echo up && cat"#);
        let mut command = unshare();
        command.args(["sh", "-c", &script]).arg(mount_point.path());
        let holder = Process::spawn(command);
        until_some("the disk is mounted", || holder.stdout().contains("up").then_some(()));

        let root = format!("/proc/{}/root{}", holder.id(), mount_point.path().display());
        let root = PathBuf::from(root);
        fs::create_dir(root.join("data")).unwrap();
        std::os::unix::fs::symlink(root.join("data"), node.data_dir()).unwrap();
        Some(Self { filler: root.join("filler"), _holder: holder, _mount_point: mount_point })
    }

    pub fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(&self.filler).unwrap();
        let full = std::io::copy(&mut std::io::repeat(0).take(u64::MAX), &mut filler).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
    }

    /// Fills it up to this many bytes of its end.
    pub fn fill_but(&self, bytes: u64) {
        self.fill();
        let filler = File::options().write(true).open(&self.filler).unwrap();
        filler.set_len(filler.metadata().unwrap().len() - bytes).unwrap();
    }

    pub fn free(&self) {
        fs::remove_file(&self.filler).unwrap();
    }
}
