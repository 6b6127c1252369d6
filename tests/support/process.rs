//! A child that cannot outlive its test, and whose output is shown if the test fails.

use std::fs::File;
use std::io::Write;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use tempfile::TempDir;

use super::until_some;

pub struct Process {
    child: Child,
    arguments: String,
    logs: TempDir,
}

impl Process {
    /// Stdin is a pipe. Stdout and stderr are collected.
    pub fn spawn(command: Command) -> Self {
        Self::spawn_with(command, Stdio::from)
    }

    /// Stdout is handed back, not collected.
    pub fn spawn_piped(command: Command) -> (Self, ChildStdout) {
        let mut process = Self::spawn_with(command, |_| Stdio::piped());
        let stdout = process.child.stdout.take().unwrap();
        (process, stdout)
    }

    fn spawn_with(mut command: Command, stdout: impl FnOnce(File) -> Stdio) -> Self {
        let logs = TempDir::new().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        command.stdin(Stdio::piped()).stdout(stdout(log("stdout"))).stderr(log("stderr"));
        let arguments: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        Self { arguments: arguments.join(" "), child: command.spawn().unwrap(), logs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.log("stdout")
    }

    pub fn stderr(&self) -> String {
        self.log("stderr")
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.logs.path().join(name)).unwrap()).into_owned()
    }

    pub fn write(&mut self, input: &str) -> std::io::Result<()> {
        self.child.stdin.as_mut().expect("stdin is closed").write_all(input.as_bytes())
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Sends a signal by its name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) {
        // Until it is reaped, the id cannot pass to another process.
        assert!(self.exited().is_none(), "it has exited, so it cannot be sent SIG{name}");
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        until_some(&format!("`hubbub {}` exits", self.arguments), || self.exited())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.stdout() + &self.stderr();
            let lines: Vec<_> = output.lines().collect();
            let end = lines[lines.len().saturating_sub(60)..].join("\n");
            eprintln!("---- hubbub {} ----\n{end}", self.arguments);
        }
    }
}
