//! One `hubbub serve`, which keeps its options, port and folder across restarts.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::JoinHandle;

use super::*;

pub const ADMIN_TOKEN: &str = "the-admin-token-of-a-test";

const RUNS_KEPT: usize = 5;

pub struct Node {
    /// The latest runs, kept for their logs. The last one is the current one.
    runs: Vec<Process>,
    /// The id of the current run's process.
    pub(super) process_id: Arc<AtomicU32>,
    pub machine: Shell,
    arguments: Vec<String>,
    port: Port,
}

impl Node {
    /// A node that is ready to serve.
    pub fn start() -> Self {
        Self::new().started()
    }

    /// A node that is not running yet.
    pub fn new() -> Self {
        let machine = Shell::new().env("HUBBUB_ADMIN_TOKEN", ADMIN_TOKEN);
        // Only a test that asks for a model downloads one.
        let machine = machine.env("HUBBUB_EMBEDDING_MODEL", "none");
        let (runs, process_id, arguments) = Default::default();
        let node = Self { runs, process_id, machine, arguments, port: Port::claim() };
        let (listen, data_dir) = (node.port.address(), node.data_dir());
        node.args(&["serve", "--listen", &listen, "--data-dir", data_dir.to_str().unwrap()])
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(|&word| word.to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.set(name, value);
        self
    }

    /// Gives its next runs the variable.
    pub fn set(&mut self, name: &str, value: &str) {
        self.machine = self.machine.clone().env(name, value);
    }

    pub fn started(mut self) -> Self {
        self.spawn();
        self.wait_ready();
        self
    }

    /// Starts the process without waiting, as a node must be started that needs others to be ready.
    pub fn spawn(&mut self) {
        let arguments: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        let run = self.machine.spawn(&arguments);
        self.process_id.store(run.id(), Ordering::SeqCst);
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
    }

    pub fn process(&mut self) -> &mut Process {
        self.runs.last_mut().expect("the node was never started")
    }

    /// The HTTP status of a route, if the node answers.
    pub fn status(&self, path: &str) -> Option<u16> {
        get(&format!("{}{path}", self.url())).ok().map(|reply| reply.status().as_u16())
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        eventually("the node is ready", || {
            assert_eq!(self.process().exited(), None);
            self.status("/readyz") == Some(200)
        });
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process().kill();
    }

    /// SIGTERM, then waits for the exit.
    pub fn stop(&mut self) -> ExitStatus {
        self.process().signal("TERM");
        self.process().wait()
    }

    /// `kill -9` if it is running, then starts it and waits until it is ready.
    pub fn restart(&mut self) {
        self.kill();
        self.spawn();
        self.wait_ready();
    }

    pub fn url(&self) -> String {
        self.port.url()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.machine.home().join("data")
    }

    /// All that its latest runs have printed.
    pub fn log(&self) -> String {
        self.runs.iter().map(|run| run.stdout() + &run.stderr()).collect()
    }

    pub fn mcp(&self, token: &str) -> Caller {
        Caller::mcp(&self.url(), token)
    }

    pub fn rest(&self, token: &str) -> Caller {
        Caller::rest(&self.url(), token)
    }

    pub fn admin(&self) -> Caller {
        self.rest(ADMIN_TOKEN)
    }

    /// The shell of a user on another machine, who has this node's URL and a token.
    pub fn shell(&self, token: &str) -> Shell {
        Shell::new().env("HUBBUB_URL", self.url()).env("HUBBUB_TOKEN", token)
    }

    /// A token that the admin mints with these arguments of `token_create`.
    pub fn token(&self, arguments: Value) -> String {
        text(&self.admin().ok("token_create", arguments)["token"]).to_owned()
    }

    /// A token with the default scopes, for an account in the project `default`.
    pub fn account(&self, account: &str) -> String {
        self.token(json!({"account": account, "projects": ["default"]}))
    }

    /// An agent over MCP that has joined `default` as `account.persona`.
    pub fn agent(&self, account: &str, persona: &str) -> Caller {
        let agent = self.mcp(&self.account(account)).with("agent", persona);
        agent.ok("join", json!({}));
        agent
    }

    /// How `list_peers` shows an agent of `default`, such as `kim.reviewer`.
    #[track_caller]
    pub fn peer(&self, agent: &str) -> Value {
        let peers = self.admin().all("list_peers", json!({"project": "default"}), "peers");
        find(&peers, "agent", &format!("default:{agent}")).clone()
    }

    /// Runs `call`, and returns once it has reached the project's leader: the agent goes offline
    /// first, so only that call can bring it back.
    pub fn once_waiting<T>(&self, agent: &impl Tools, call: impl FnOnce() -> T) -> T {
        let left = agent.ok("leave", json!({}));
        let started = call();
        let name = text(&left["agent"]).trim_start_matches("default:");
        eventually("the call is waiting", || self.peer(name)["online"] == true);
        started
    }

    /// A long `pull_messages` that is under way. It acknowledges `page`, if one is given.
    pub fn waiting_pull(&self, agent: &Caller, page: &Value) -> JoinHandle<Result<Value, Refusal>> {
        let pull = json!({"wait_ms": LONG_WAIT_MS, "cursor": page["next_cursor"]});
        let puller = agent.clone();
        self.once_waiting(agent, || std::thread::spawn(move || puller.call("pull_messages", pull)))
    }
}
