//! A protocol for driving a harness, as a state machine with no I/O.
//!
//! Accepted is not delivered: a prompt can be cancelled, and a steer lost with its turn. So pushes
//! gather in a round, and only the end of the turn tells how many of them the model has had.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::permissions::Request;

#[derive(Debug, PartialEq)]
pub enum Effect {
    Write(Value),
    /// It takes pushes, in the conversation with this id.
    Ready(String),
    /// The round is over, and the model has had this many of its first pushes.
    Settled(usize),
    /// A piece of what the model says.
    Said(String),
    /// The replies that allow it and that refuse it.
    Asked(Request, [Value; 2]),
    LoggedOut,
    /// It must be started again.
    Failed(String),
}

pub trait Dialect {
    fn wire(&mut self) -> &mut Wire;

    fn can_take(&self) -> bool;

    fn push(&mut self, text: &str);

    /// The reply to a call of ours: its result or its error.
    fn replied(&mut self, method: &str, reply: Result<&Value, &Value>);

    fn notified(&mut self, method: &str, params: &Value);

    /// `None` if the method is unknown.
    fn requested(&mut self, id: &Value, method: &str, params: &Value) -> Option<Effect>;

    fn receive(&mut self, message: &Value) {
        match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some(method)) => {
                let error = json!({"code": -32601, "message": "hubbub's bridge does not do this"});
                let unknown = Effect::Write(json!({"jsonrpc": "2.0", "id": id, "error": error}));
                let effect = self.requested(id, method, &message["params"]).unwrap_or(unknown);
                self.wire().emit(effect);
            }
            (None, Some(method)) => self.notified(method, &message["params"]),
            (Some(id), None) => {
                if let Some(method) = id.as_u64().and_then(|id| self.wire().calls.remove(&id)) {
                    self.replied(method, message.get("error").map_or(Ok(&message["result"]), Err));
                }
            }
            (None, None) => {}
        }
    }
}

/// What a conversation is opened with.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub cwd: PathBuf,
    /// The conversation to resume, if it can be.
    pub resume: Option<String>,
    /// The program and the variables of hubbub's stdio server.
    pub program: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

/// JSON-RPC calls that await their replies, and effects that await the bridge.
#[derive(Default)]
pub struct Wire {
    last_id: u64,
    calls: HashMap<u64, &'static str>,
    effects: Vec<Effect>,
}

impl Wire {
    pub fn call(&mut self, method: &'static str, params: Value) {
        self.last_id += 1;
        self.calls.insert(self.last_id, method);
        let call =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.emit(Effect::Write(call));
    }

    pub fn awaits(&self, method: &str) -> bool {
        self.calls.values().any(|open| *open == method)
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn fail(&mut self, what: &str, error: &Value) {
        let why = error["message"].as_str().unwrap_or("no reason was given");
        self.emit(Effect::Failed(format!("{what} failed: {why}")));
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }
}

pub fn reply(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn client_info() -> Value {
    json!({"name": "hubbub", "version": env!("CARGO_PKG_VERSION")})
}
