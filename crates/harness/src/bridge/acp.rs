//! The Agent Client Protocol, version 1.

use serde_json::{Value, json};

use super::dialect::{Dialect, Effect, Opening, Wire, client_info, items, reply, text};
use super::permissions::{Kind, Request};
use crate::SERVER_NAME;

const PROMPT: &str = "session/prompt";
/// An extension. Without it rows queue, since a second prompt may cancel the first.
const STEER: &str = "_session/steering";
const AUTH_REQUIRED: i64 = -32000;
/// The mode in which a harness asks before it acts.
const ASKING_MODE: &str = "default";

#[derive(Default)]
pub struct Acp {
    wire: Wire,
    opening: Opening,
    abilities: Value,
    session: String,
    is_ready: bool,
    /// The pushes of this round that the turn has accepted.
    accepted: usize,
    may_steer: bool,
}

impl Acp {
    pub fn new(opening: Opening) -> Self {
        let mut acp = Self { opening, ..Self::default() };
        let hello =
            json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client_info()});
        acp.wire.call("initialize", hello);
        acp
    }

    fn open(&mut self) {
        let Opening { cwd, program, variables, .. } = &self.opening;
        let env: Vec<_> =
            variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let command = program.to_string_lossy();
        let server =
            json!({"name": SERVER_NAME, "command": command, "args": ["stdio"], "env": env});
        let mut params = json!({"cwd": cwd.to_string_lossy(), "mcpServers": [server]});
        let can = &self.abilities["agentCapabilities"];
        let method = match self.opening.resume.take() {
            Some(id) if can["sessionCapabilities"]["resume"].is_object() => {
                (self.session, params["sessionId"]) = (id.clone(), id.into());
                "session/resume"
            }
            Some(id) if can["loadSession"] == true => {
                (self.session, params["sessionId"]) = (id.clone(), id.into());
                "session/load"
            }
            _ => "session/new",
        };
        self.wire.call(method, params);
    }

    fn opened(&mut self, result: &Value) {
        if let Some(id) = result["sessionId"].as_str() {
            self.session = id.to_owned();
        }
        let modes = &result["modes"];
        if modes["currentModeId"] != ASKING_MODE
            && items(&modes["availableModes"]).any(|mode| mode["id"] == ASKING_MODE)
        {
            let params = json!({"sessionId": self.session, "modeId": ASKING_MODE});
            return self.wire.call("session/set_mode", params);
        }
        self.ready();
    }

    fn ready(&mut self) {
        self.is_ready = true;
        self.wire.emit(Effect::Ready(self.session.clone()));
    }

    fn is_idle(&self) -> bool {
        !self.wire.awaits(PROMPT) && !self.wire.awaits(STEER)
    }

    fn settle_if_idle(&mut self) {
        if self.is_idle() {
            self.wire.emit(Effect::Settled(std::mem::take(&mut self.accepted)));
        }
    }
}

impl Dialect for Acp {
    fn wire(&mut self) -> &mut Wire {
        &mut self.wire
    }

    fn can_take(&self) -> bool {
        self.is_ready && (self.is_idle() || (self.may_steer && !self.wire.awaits(STEER)))
    }

    fn push(&mut self, text: &str) {
        let mut params =
            json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        if self.is_idle() {
            self.accepted = 1;
            self.may_steer = self.abilities["_meta"]["steering"]["supported"] == true;
            return self.wire.call(PROMPT, params);
        }
        params["_meta"] = json!({"steering": {"idleBehavior": "promptRequired"}});
        self.wire.call(STEER, params);
    }

    fn replied(&mut self, method: &str, reply: Result<&Value, &Value>) {
        match (method, reply) {
            ("initialize", Ok(abilities)) => {
                self.abilities = abilities.clone();
                // It only takes up the login that Cursor has already.
                match items(&abilities["authMethods"]).find(|it| it["id"] == "cursor_login") {
                    Some(it) => self.wire.call("authenticate", json!({"methodId": it["id"]})),
                    None => self.open(),
                }
            }
            ("authenticate", Err(_)) => self.wire.emit(Effect::LoggedOut),
            ("authenticate", Ok(_)) | ("session/resume" | "session/load", Err(_)) => self.open(),
            (STEER, reply) => {
                self.may_steer = reply.is_ok_and(|result| result["outcome"] == "injected");
                self.accepted += usize::from(self.may_steer);
                self.settle_if_idle();
            }
            (_, Err(error)) if error["code"] == AUTH_REQUIRED => self.wire.emit(Effect::LoggedOut),
            (_, Err(error)) => self.wire.fail(method, error),
            (PROMPT, Ok(result)) if result["stopReason"] == "cancelled" => {
                self.wire.emit(Effect::Failed("its turn was cancelled".to_owned()));
            }
            (PROMPT, Ok(_)) => self.settle_if_idle(),
            ("session/set_mode", Ok(_)) => self.ready(),
            (_, Ok(result)) => self.opened(result),
        }
    }

    fn notified(&mut self, method: &str, params: &Value) {
        let update = &params["update"];
        if method == "auth/status_update" && params["state"] == "unauthenticated" {
            self.wire.emit(Effect::LoggedOut);
        // Outside a turn, these are the replay of a conversation that was loaded.
        } else if update["sessionUpdate"] == "agent_message_chunk" && !self.is_idle() {
            self.wire.emit(Effect::Said(text(&update["content"]["text"])));
        }
    }

    fn requested(&mut self, id: &Value, method: &str, params: &Value) -> Option<Effect> {
        let outcome = |outcome| reply(id, json!({"outcome": outcome}));
        let cancelled = json!({"outcome": "cancelled"});
        let choose = |kind| {
            let option = items(&params["options"]).find(|option| option["kind"] == kind);
            let selected = |it: &Value| json!({"outcome": "selected", "optionId": it["optionId"]});
            outcome(option.map_or(cancelled.clone(), selected))
        };
        match method {
            "session/request_permission" => {
                let replies = ["allow_once", "reject_once"].map(choose);
                Some(Effect::Asked(request(&params["toolCall"]), replies))
            }
            // These wait for a person, and none is there.
            "cursor/ask_question" | "cursor/create_plan" => Some(Effect::Write(outcome(cancelled))),
            _ => None,
        }
    }
}

fn request(call: &Value) -> Request {
    let (meta, title) = (&call["_meta"], text(&call["title"]));
    let servers =
        [&meta["claudeCode"]["mcpServer"]["name"], &meta["gemini-cli"]["mcp"]["server_name"]];
    let kind = match call["kind"].as_str() {
        _ if servers.iter().any(|name| **name == SERVER_NAME) => Kind::Bus,
        Some("other") | None if servers.iter().all(|it| it.is_null()) && names_our_tool(&title) => {
            Kind::Bus
        }
        Some("read" | "search" | "think") => Kind::Read,
        Some("edit" | "delete" | "move") => {
            let places = items(&call["locations"]).chain(items(&call["content"]));
            Kind::Edit(places.filter_map(|it| Some(it["path"].as_str()?.into())).collect())
        }
        _ => Kind::Other,
    };
    let shown = if call["rawInput"].is_null() { &call["content"] } else { &call["rawInput"] };
    Request { kind, title, detail: shown.to_string() }
}

/// For harnesses that name the server only in a title, such as `hubbub: send` or `hubbub-send`.
fn names_our_tool(title: &str) -> bool {
    let rest = title.strip_prefix(SERVER_NAME).and_then(|it| it.strip_prefix([':', '-', '_']));
    let is_tool = |name: &str| hubbub_server::table::find_tool(name.trim()).is_ok();
    rest.is_some_and(|rest| rest.split(':').all(is_tool))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(acp: &mut Acp, id: u64, result: Value) -> Vec<Effect> {
        acp.wire.take_effects();
        acp.receive(&reply(&id.into(), result));
        acp.wire.take_effects()
    }

    /// In a turn that call 3 began.
    fn working(abilities: Value) -> Acp {
        let mut acp = Acp::new(Opening::default());
        answer(&mut acp, 1, abilities);
        answer(&mut acp, 2, json!({"sessionId": "s"}));
        acp.push("first");
        acp
    }

    #[test]
    fn a_steer_that_misses_its_turn_is_not_taken() {
        let mut acp = working(json!({"_meta": {"steering": {"supported": true}}}));
        acp.push("second");
        answer(&mut acp, 4, json!({"outcome": "injected"}));
        acp.push("third");
        assert_eq!(answer(&mut acp, 3, json!({"stopReason": "end_turn"})), []);
        assert!(!acp.can_take());
        assert_eq!(answer(&mut acp, 5, json!({"outcome": "promptRequired"})), [Effect::Settled(2)]);
    }

    #[test]
    fn without_steering_rows_wait_and_a_cancelled_turn_takes_none() {
        let mut acp = working(json!({}));
        assert!(!acp.can_take());
        let effects = answer(&mut acp, 3, json!({"stopReason": "cancelled"}));
        assert!(matches!(effects[..], [Effect::Failed(_)]));
    }

    #[test]
    fn a_command_cannot_pass_for_a_tool_of_ours() {
        let kind = |kind: &str, title: &str| request(&json!({"kind": kind, "title": title})).kind;
        assert_eq!(kind("other", "hubbub-send: send"), Kind::Bus);
        assert_eq!(kind("execute", "hubbub_send"), Kind::Other);
        assert_eq!(kind("other", "hubbub_send; rm -r ."), Kind::Other);
    }
}
