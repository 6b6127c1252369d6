//! One `hubbub serve`, which keeps its options, port and folder across restarts.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::{Caller, Port, Process, Shell, Tools, Value, eventually, get, json, text};

pub const ADMIN_TOKEN: &str = "the-admin-token-of-a-test";

pub struct Node {
    /// Every run so far, kept for its log. The last one is the current one.
    runs: Vec<Process>,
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
        let node = Self { runs: Vec::new(), machine, arguments: Vec::new(), port: Port::claim() };
        let (listen, data_dir) = (node.port.address(), node.data_dir());
        node.args(&["serve", "--listen", &listen, "--data-dir", data_dir.to_str().unwrap()])
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(|&word| word.to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.machine = self.machine.env(name, value);
        self
    }

    pub fn started(mut self) -> Self {
        self.spawn();
        self.wait_ready();
        self
    }

    /// Starts the process without waiting, as a node must be started that needs others to be ready.
    pub fn spawn(&mut self) {
        let arguments: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        self.runs.push(self.machine.spawn(&arguments));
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
            assert_eq!(self.process().exited(), None, "the node exited");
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

    /// All that its runs have printed.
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
}
