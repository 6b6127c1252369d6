//! A user's shell on a fresh machine: an empty home folder and no inherited variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Port, Process, Value};

/// Clones share the home folder, which is also the working folder.
#[derive(Clone)]
pub struct Shell {
    home: Arc<TempDir>,
    variables: BTreeMap<String, OsString>,
    _nowhere: Arc<Port>,
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    /// `HUBBUB_URL` starts at a port where nothing listens, so that no command falls back on the
    /// default one and reaches the developer's own node.
    pub fn new() -> Self {
        let (home, nowhere) = (Arc::new(TempDir::new().unwrap()), Arc::new(Port::claim()));
        let shell =
            Self { home: home.clone(), variables: BTreeMap::new(), _nowhere: nowhere.clone() };
        shell.env("HOME", home.path()).env("HUBBUB_URL", nowhere.url())
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.variables.remove(name);
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hubbub"));
        command.args(arguments).env_clear().envs(&self.variables).current_dir(self.home());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.command(arguments))
    }

    /// Runs `hubbub` to its end, with `input` on stdin.
    #[track_caller]
    pub fn feed(&self, arguments: &[&str], input: &str) -> Output {
        let mut process = self.spawn(arguments);
        // A command may exit without reading it.
        let _ = process.write(input);
        process.close_stdin();
        Output { status: process.wait(), stdout: process.stdout(), stderr: process.stderr() }
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.feed(arguments, "");
        assert!(output.status.success(), "hubbub {arguments:?}: {output:?}");
        output.stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let stdout = self.ok(arguments);
        serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("not JSON: {stdout}"))
    }

    /// The stderr of a command that must fail, and not by a panic or a signal.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.feed(arguments, "");
        let refused = !matches!(output.status.code(), None | Some(0 | 101));
        assert!(refused, "hubbub {arguments:?}: {output:?}");
        output.stderr
    }
}
