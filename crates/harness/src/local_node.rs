//! The node that runs in the background on a machine with no cluster.
//!
//! Whoever locks `node.lock` starts it, and hands it the locked file as its stdin. So the lock is
//! held for just as long as the node lives, and the process id beside it is never a stale one.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hubbub_client::setup::Setup;
use hubbub_client::{DEFAULT_ADDRESS, NodeUrls, local, login};
use hubbub_model::{Error, Result};

use crate::record::private_file;
use crate::{cannot, off_thread, own_program};

const PATIENCE: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(25);
const LOG_BYTES_MAX: u64 = 8 << 20;

#[derive(Debug, Clone)]
pub struct LocalNode {
    pub url: NodeUrls,
    pub data_dir: PathBuf,
}

impl LocalNode {
    pub fn of(setup: &Setup) -> Option<Self> {
        Some(Self { url: setup.url.clone(), data_dir: setup.local_data_dir.clone()? })
    }

    /// The local node, unless a variable, a login or an earlier `mcp add` names other nodes.
    pub fn unless_others_are_known() -> Result<Option<Self>> {
        let named = match local::variable::<NodeUrls>("HUBBUB_URL")? {
            None => login::read(&login::file()?)?.map(|login| login.nodes),
            named => named,
        };
        if let Some(setup) = Setup::read(&Setup::file()?)? {
            return Ok(Self::of(&setup).filter(|node| named.is_none_or(|it| it == node.url)));
        }
        if named.is_some() {
            return Ok(None);
        }
        let address: SocketAddr = local::variable("HUBBUB_LISTEN")?.unwrap_or(DEFAULT_ADDRESS);
        let data_dir = local::data_dir()?;
        let data_dir = std::path::absolute(&data_dir).map_err(cannot("find", &data_dir))?;
        Ok(Some(Self { url: address.into(), data_dir }))
    }

    fn address(&self) -> String {
        self.url.first().to_string().trim_start_matches("http://").to_owned()
    }

    pub async fn is_listening(&self) -> bool {
        tokio::net::TcpStream::connect(self.address()).await.is_ok()
    }

    async fn is_ready(&self) -> bool {
        hubbub_client::readiness(&self.url).await.is_ok()
    }

    /// Starts it through `hubbub start`, which then exits. Some harnesses end all of their
    /// descendants, and this way the node is not one.
    pub(crate) async fn start_detached(&self) -> Result<()> {
        if self.is_ready().await {
            return Ok(());
        }
        let program = own_program()?;
        let mut start = tokio::process::Command::new(&program);
        let output = start.arg("start").stdin(Stdio::null()).output().await;
        let output = output.map_err(cannot("run", &program))?;
        let why = String::from_utf8_lossy(&output.stderr);
        let failed = || Error::unavailable(why.trim().trim_start_matches("error: "));
        output.status.success().then_some(()).ok_or_else(failed)
    }

    /// Returns once it serves.
    pub async fn start(&self) -> Result<()> {
        let (deadline, log) = (Instant::now() + PATIENCE, log_file()?);
        let mut child: Option<Child> = None;
        while !self.is_ready().await {
            let has_exited = child.as_mut().is_some_and(|it| !matches!(it.try_wait(), Ok(None)));
            if has_exited || Instant::now() > deadline {
                let text = tokio::fs::read_to_string(&log).await.unwrap_or_default();
                return Err(Error::unavailable(format!(
                    "The local node at {} did not start. {} ends: {}",
                    self.url,
                    log.display(),
                    text.lines().last().unwrap_or("(nothing)")
                )));
            }
            if child.is_none() {
                let node = self.clone();
                child = off_thread(move || node.spawn()).await?;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// `None` if another process has started it.
    fn spawn(&self) -> Result<Option<Child>> {
        let Some(lock) = free_lock()? else { return Ok(None) };
        let (program, log_file) = (own_program()?, log_file()?);
        if log_file.metadata().is_ok_and(|it| it.len() > LOG_BYTES_MAX) {
            let _ = std::fs::rename(&log_file, log_file.with_extension("old.log"));
        }
        let log = File::options().create(true).append(true).open(&log_file);
        let mut command = Command::new(&program);
        command.args(["serve", "--listen", &self.address(), "--data-dir"]).arg(&self.data_dir);
        // It must be the same node whichever harness happens to start it.
        for (name, _) in std::env::vars_os() {
            if ["HUBBUB_", "OTEL_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
                command.env_remove(name);
            }
        }
        command.stdin(lock).stdout(Stdio::null()).stderr(log.map_err(cannot("write", &log_file))?);
        let child = apart(command.current_dir(local::state_dir()?)).spawn();
        let child = child.map_err(cannot("run", &program))?;
        let id_file = state_file("node.pid")?;
        std::fs::write(&id_file, child.id().to_string()).map_err(cannot("write", &id_file))?;
        Ok(Some(child))
    }
}

/// Keeps the terminal's Ctrl-C from a child.
pub(crate) fn apart(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    return std::os::unix::process::CommandExt::process_group(command, 0);
    // A new process group, with no window.
    #[cfg(windows)]
    return std::os::windows::process::CommandExt::creation_flags(command, 0x0800_0200);
}

fn state_file(name: &str) -> Result<PathBuf> {
    Ok(local::state_dir()?.join(name))
}

pub fn log_file() -> Result<PathBuf> {
    state_file("node.log")
}

fn free_lock() -> Result<Option<File>> {
    let path = state_file("node.lock")?;
    let file = private_file(&path).map_err(cannot("write", &path))?;
    Ok(file.try_lock().is_ok().then_some(file))
}

/// Tells whether it was running. Blocks until it has stopped.
pub fn stop() -> Result<bool> {
    let id_file = state_file("node.pid")?;
    // On Windows a lock does not pass to a child.
    if free_lock()?.is_some() && !(cfg!(windows) && id_file.exists()) {
        return Ok(false);
    }
    let id = std::fs::read_to_string(&id_file).map_err(cannot("read", &id_file))?;
    terminate(id.trim()).map_err(cannot("stop", Path::new("the local node")))?;
    let deadline = Instant::now() + PATIENCE;
    while free_lock()?.is_none() {
        if Instant::now() > deadline {
            return Err(Error::unavailable(format!("The local node (process {id}) still runs.")));
        }
        std::thread::sleep(POLL);
    }
    let _ = std::fs::remove_file(id_file);
    Ok(true)
}

#[cfg(unix)]
fn terminate(id: &str) -> std::io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process};
    let id = id.parse().ok().filter(|id| *id > 1).and_then(Pid::from_raw);
    Ok(kill_process(id.ok_or(std::io::ErrorKind::InvalidData)?, Signal::TERM)?)
}

#[cfg(windows)]
fn terminate(id: &str) -> std::io::Result<()> {
    let only_hubbub = ["/F", "/FI", "IMAGENAME eq hubbub.exe", "/PID", id];
    Command::new("taskkill").args(only_hubbub).output().map(drop)
}
