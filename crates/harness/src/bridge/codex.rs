//! The protocol of `codex app-server`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use lru::LruCache;
use serde_json::{Value, json};

use super::dialect::{Dialect, Effect, Opening, Wire, client_info, items, reply, text};
use super::permissions::{Kind, Request};
use crate::SERVER_NAME;

const START: &str = "turn/start";
const STEER: &str = "turn/steer";
const EDITS_MAX: NonZeroUsize = NonZeroUsize::new(64).expect("it is not zero");

enum Turn {
    None,
    Starting,
    Running(String),
    /// It refused a steer, so it is ending or cannot be steered.
    Closed,
}

pub struct Codex {
    wire: Wire,
    opening: Opening,
    is_unconfined: bool,
    thread: Option<String>,
    turn: Turn,
    /// Pushes are numbered. The round began after `round`, and has come in order up to `arrived`.
    pushed: usize,
    round: usize,
    arrived: usize,
    /// The changes of each edit under way. Its approval request only has its id.
    edits: LruCache<String, Value>,
}

impl Codex {
    pub fn new(opening: Opening, is_unconfined: bool) -> Self {
        let (mut wire, edits) = (Wire::default(), LruCache::new(EDITS_MAX));
        wire.call("initialize", json!({"clientInfo": client_info()}));
        let (thread, pushed, round, arrived) = Default::default();
        Self {
            wire,
            opening,
            is_unconfined,
            thread,
            turn: Turn::None,
            pushed,
            round,
            arrived,
            edits,
        }
    }

    fn open(&mut self) {
        let Opening { cwd, program, variables, .. } = &self.opening;
        let env = Value::from_iter(variables.iter().cloned());
        let server = json!({
            "command": program.to_string_lossy(), "args": ["stdio"], "env": env,
            "enabled": true, "required": true, "default_tools_approval_mode": "approve",
        });
        let mut params = json!({
            "cwd": cwd.to_string_lossy(),
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "sandbox": if self.is_unconfined { "danger-full-access" } else { "read-only" },
            "config": {"mcp_servers": {SERVER_NAME: server}},
        });
        let Some(id) = self.opening.resume.take() else {
            return self.wire.call("thread/start", params);
        };
        (params["threadId"], params["excludeTurns"]) = (id.into(), true.into());
        self.wire.call("thread/resume", params);
    }

    fn settle_if_idle(&mut self) {
        if matches!(self.turn, Turn::None) && !self.wire.awaits(STEER) && self.pushed > self.round {
            self.wire.emit(Effect::Settled(self.arrived - self.round));
            (self.round, self.arrived) = (self.pushed, self.pushed);
        }
    }
}

impl Dialect for Codex {
    fn wire(&mut self) -> &mut Wire {
        &mut self.wire
    }

    fn can_take(&self) -> bool {
        self.thread.is_some()
            && matches!(self.turn, Turn::None | Turn::Running(_))
            && !self.wire.awaits(STEER)
    }

    fn push(&mut self, text: &str) {
        self.pushed += 1;
        let mut params = json!({
            "threadId": self.thread,
            "clientUserMessageId": self.pushed.to_string(),
            "input": [{"type": "text", "text": text}],
        });
        if let Turn::Running(id) = &self.turn {
            params["expectedTurnId"] = id.as_str().into();
            return self.wire.call(STEER, params);
        }
        self.turn = Turn::Starting;
        self.wire.call(START, params);
    }

    fn replied(&mut self, method: &str, reply: Result<&Value, &Value>) {
        match (method, reply) {
            ("initialize", Ok(_)) => {
                self.wire.emit(Effect::Write(json!({"method": "initialized"})));
                self.wire.call("account/read", json!({}));
            }
            ("account/read", Ok(it))
                if it["account"].is_null() && it["requiresOpenaiAuth"] == true =>
            {
                self.wire.emit(Effect::LoggedOut);
            }
            ("account/read", _) | ("thread/resume", Err(_)) => self.open(),
            ("thread/start" | "thread/resume", Ok(result)) => {
                let id = text(&result["thread"]["id"]);
                self.thread = Some(id.clone());
                self.wire.emit(Effect::Ready(id));
            }
            (STEER, Err(_)) if matches!(self.turn, Turn::Running(_)) => self.turn = Turn::Closed,
            (STEER, _) => self.settle_if_idle(),
            (_, Err(error)) => self.wire.fail(method, error),
            (_, Ok(_)) => {}
        }
    }

    fn notified(&mut self, method: &str, params: &Value) {
        let (item, turn) = (&params["item"], &params["turn"]);
        match (method, item["type"].as_str()) {
            ("item/started", Some("fileChange")) => {
                self.edits.put(text(&item["id"]), item["changes"].clone());
            }
            // A subagent's thread.
            _ if params["threadId"].as_str() != self.thread.as_deref() => {}
            ("item/completed", Some("userMessage")) => {
                self.arrived +=
                    usize::from(text(&item["clientId"]).parse() == Ok(self.arrived + 1));
            }
            ("item/completed", Some("agentMessage")) => {
                self.wire.emit(Effect::Said(text(&item["text"]) + "\n"));
            }
            ("turn/started", _) => self.turn = Turn::Running(text(&turn["id"])),
            ("turn/completed", _) if turn["status"] == "completed" => {
                self.turn = Turn::None;
                self.settle_if_idle();
            }
            ("turn/completed", _) => self.wire.fail("its turn", &turn["error"]),
            _ => {}
        }
    }

    fn requested(&mut self, id: &Value, method: &str, params: &Value) -> Option<Effect> {
        let decisions = ["accept", "decline"].map(|it| json!({"decision": it}));
        let (kind, title, detail, results) = match method {
            "item/commandExecution/requestApproval" => {
                (Kind::Other, text(&params["command"]), params.to_string(), decisions)
            }
            "item/fileChange/requestApproval" => {
                let changes = self.edits.pop(&text(&params["itemId"])).unwrap_or_default();
                let paths = items(&changes).flat_map(|it| [&it["path"], &it["kind"]["move_path"]]);
                let paths: Vec<_> = paths.filter_map(Value::as_str).collect();
                let kind = match params["grantRoot"].is_null() {
                    true => Kind::Edit(paths.iter().map(PathBuf::from).collect()),
                    false => Kind::Other,
                };
                (kind, format!("Edit {}", paths.join(", ")), changes.to_string(), decisions)
            }
            "item/permissions/requestApproval" => {
                let wanted = &params["permissions"];
                let results = [wanted, &json!({})].map(|it| json!({"permissions": it}));
                (Kind::Other, "Widen its sandbox".to_owned(), wanted.to_string(), results)
            }
            "mcpServer/elicitation/request" => {
                let kind =
                    if params["serverName"] == SERVER_NAME { Kind::Bus } else { Kind::Other };
                let results =
                    [json!({"action": "accept", "content": {}}), json!({"action": "decline"})];
                (kind, text(&params["message"]), params.to_string(), results)
            }
            "item/tool/requestUserInput" => {
                return Some(Effect::Write(reply(id, json!({"answers": {}}))));
            }
            _ => return None,
        };
        Some(Effect::Asked(Request { kind, title, detail }, results.map(|it| reply(id, it))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steer_that_was_accepted_and_never_arrived_is_not_taken() {
        let mut codex = Codex::new(Opening::default(), false);
        codex.replied("thread/start", Ok(&json!({"thread": {"id": "t"}})));
        let turn = json!({"threadId": "t", "turn": {"id": "1", "status": "completed"}});
        codex.push("first");
        codex.notified("turn/started", &turn);
        let item = json!({"type": "userMessage", "clientId": "1"});
        codex.notified("item/completed", &json!({"threadId": "t", "item": item}));
        codex.push("second");
        codex.receive(&reply(&3.into(), json!({})));
        codex.wire.take_effects();
        codex.notified("turn/completed", &turn);
        assert_eq!(codex.wire.take_effects(), [Effect::Settled(1)]);
    }
}
