//! A harness's end of a stdio server: JSON-RPC, one message a line.

use std::cell::{Cell, RefCell, RefMut};
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use super::{PATIENCE, Process, Refusal, Shell, Tools, Value, json, tool_result};

pub struct Stdio {
    process: RefCell<Process>,
    lines: Receiver<String>,
    /// Messages that came while another was awaited.
    early: RefCell<Vec<Value>>,
    last_id: Cell<u64>,
}

impl Stdio {
    /// `hubbub stdio`, past the `initialize` handshake.
    pub fn start(shell: &Shell) -> Self {
        Self::spawn(shell.command(&["stdio"])).initialized()
    }

    pub fn spawn(command: Command) -> Self {
        let (process, stdout) = Process::spawn_piped(command);
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { process: process.into(), lines, early: RefCell::default(), last_id: Cell::new(0) }
    }

    pub fn initialized(self) -> Self {
        let client = json!({"name": "outside-tests", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let reply = self.reply(self.request("initialize", hello));
        assert!(reply["result"].is_object(), "{reply}");
        self.notify("notifications/initialized", json!({}));
        self
    }

    pub fn process(&self) -> RefMut<'_, Process> {
        self.process.borrow_mut()
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Sends a request and returns its id, without waiting.
    pub fn request(&self, method: &str, params: Value) -> u64 {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    /// Starts a call and returns its id, without waiting.
    pub fn begin(&self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for the reply to a request. Anything on stdout but JSON-RPC fails the test.
    #[track_caller]
    pub fn reply(&self, id: u64) -> Value {
        let mut early = self.early.borrow_mut();
        loop {
            if let Some(index) = early.iter().position(|message| message["id"] == id) {
                return early.remove(index);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("no reply on stdout");
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            assert_eq!(message["jsonrpc"], "2.0", "not JSON-RPC: {line}");
            early.push(message);
        }
    }

    fn write(&self, message: Value) {
        self.process().write(&format!("{message}\n")).unwrap();
    }
}

impl Tools for Stdio {
    fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        tool_result(&self.reply(self.begin(tool, arguments)))
    }
}
