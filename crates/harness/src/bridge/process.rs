//! A harness's process, and all that it starts.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::local_node::apart;
use crate::{Lines, lines};

const LAST_LINES: usize = 6;
const LAST_LINE_CHARACTERS_MAX: usize = 400;
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// For a harness to save its conversation and end its own children.
const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    child: Child,
    tree: tree::Tree,
    stdin: ChildStdin,
    stdout: Lines<ChildStdout>,
    stderr: futures::stream::Fuse<Lines<ChildStderr>>,
    last_lines: VecDeque<String>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        apart(command.as_std_mut()).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let parts = (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(id), Some(stdin), Some(stdout), Some(stderr)) = parts else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (stdout, stderr) = (lines(stdout), lines(stderr).fuse());
        Ok(Self { child, tree: tree::Tree::of(id)?, stdin, stdout, stderr, last_lines: [].into() })
    }

    pub async fn write(&mut self, message: &Value) -> io::Result<()> {
        timeout(WRITE_TIMEOUT, self.stdin.write_all(format!("{message}\n").as_bytes())).await?
    }

    /// The next message, or `None` once the harness has ended. Safe to cancel.
    pub async fn read(&mut self) -> Option<Value> {
        loop {
            tokio::select! {
                biased;
                line = self.stdout.next() => {
                    if let Ok(message) = serde_json::from_slice(&line?.ok()?) {
                        return Some(message);
                    }
                }
                Some(Ok(line)) = self.stderr.next() => self.keep(&line),
                // Its children may hold the pipes open.
                _ = self.child.wait() => return None,
            }
        }
    }

    fn keep(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        tracing::debug!("the harness says: {line}");
        self.last_lines.push_back(line.trim_end().chars().take(LAST_LINE_CHARACTERS_MAX).collect());
        self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
    }

    /// Ends the whole tree, and returns the last that the harness wrote to stderr.
    pub async fn end(mut self) -> String {
        self.tree.ask_to_end().await;
        let last_words = async {
            while let Some(Ok(line)) = self.stderr.next().await {
                self.keep(&line);
            }
            let _ = self.child.wait().await;
        };
        let _ = timeout(GRACE, last_words).await;
        self.tree.kill().await;
        let _ = self.child.wait().await;
        Vec::from(self.last_lines).join("\n")
    }
}

#[cfg(unix)]
mod tree {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    use super::*;

    pub struct Tree {
        leader: i32,
        /// The descendants when the end began. Some have left the leader's group.
        descendants: Vec<i32>,
        /// Ends the group when its stdin closes, as it does even if the bridge is killed.
        watchdog: Child,
    }

    impl Tree {
        pub fn of(leader: u32) -> io::Result<Self> {
            let mut watchdog = Command::new("/bin/sh");
            let script = r#"read -r line; kill -s TERM -- "-$0"; sleep 2; kill -s KILL -- "-$0""#;
            watchdog.args(["-c", script, &leader.to_string()]).stdin(Stdio::piped());
            apart(watchdog.as_std_mut()).stdout(Stdio::null()).stderr(Stdio::null());
            let leader = leader.try_into().map_err(io::Error::other)?;
            Ok(Self { leader, descendants: Vec::new(), watchdog: watchdog.spawn()? })
        }

        pub async fn ask_to_end(&mut self) {
            let listing = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
            let listing = listing.await.map(|output| output.stdout).unwrap_or_default();
            let listing = String::from_utf8_lossy(&listing);
            let ids: Vec<i32> = listing.split_whitespace().flat_map(str::parse).collect();
            let mut parents = vec![self.leader];
            while let Some(parent) = parents.pop() {
                let is_new_child =
                    |pair: &&[i32]| pair[1] == parent && !self.descendants.contains(&pair[0]);
                let children: Vec<_> =
                    ids.chunks_exact(2).filter(is_new_child).map(|it| it[0]).collect();
                self.descendants.extend(&children);
                parents.extend(children);
            }
            self.signal(Signal::TERM);
        }

        pub async fn kill(&mut self) {
            self.signal(Signal::KILL);
            let _ = self.watchdog.kill().await;
        }

        fn signal(&self, signal: Signal) {
            let _ = Pid::from_raw(self.leader).map(|group| kill_process_group(group, signal));
            for id in self.descendants.iter().copied().filter_map(Pid::from_raw) {
                let _ = kill_process(id, signal);
            }
        }
    }
}

#[cfg(windows)]
mod tree {
    use super::*;

    pub struct Tree(u32);

    impl Tree {
        pub fn of(leader: u32) -> io::Result<Self> {
            Ok(Self(leader))
        }

        /// A console program there can only be killed, and its tree is known only while it lives.
        pub async fn ask_to_end(&mut self) {
            let id = self.0.to_string();
            let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id]).output().await;
        }

        pub async fn kill(&mut self) {}
    }
}
