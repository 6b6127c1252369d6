//! What a harness tells a hook, and how the hook answers, in each harness's own words.

use hubbub_model::AgentRef;
use serde_json::{Value, json};

use crate::{Harness, SERVER_NAME, frame};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// A conversation starts, resumes, or was compacted.
    Start,
    Prompt,
    AfterTool,
    Stop,
    End,
}

pub fn events(harness: Harness) -> &'static [(&'static str, Moment)] {
    use Moment::*;
    match harness {
        Harness::Claude | Harness::Codex => &[
            ("SessionStart", Start),
            ("UserPromptSubmit", Prompt),
            ("PostToolUse", AfterTool),
            ("Stop", Stop),
            ("SessionEnd", End),
        ],
        Harness::Gemini => &[
            ("SessionStart", Start),
            ("BeforeAgent", Prompt),
            ("AfterTool", AfterTool),
            ("AfterAgent", Stop),
        ],
        Harness::Cursor => &[("sessionStart", Start), ("postToolUse", AfterTool), ("stop", Stop)],
        Harness::Windsurf | Harness::Opencode | Harness::Vscode => &[],
    }
}

/// A call of hubbub's that the model has just made.
#[derive(Debug, PartialEq)]
pub enum Call {
    Joined(AgentRef),
    Left(AgentRef),
    /// With its `next_cursor`.
    Pulled(String),
}

pub struct Event {
    pub harness: Harness,
    pub moment: Moment,
    pub conversation: String,
    name: &'static str,
    input: Value,
}

impl Event {
    pub fn parse(harness: Harness, input: &str) -> Option<Self> {
        let input = input.trim_start_matches('\u{feff}');
        let input: Value = serde_json::from_str(input).ok()?;
        // Cursor also runs the hooks that it finds in Claude's settings.
        if harness != Harness::Cursor && input.get("cursor_version").is_some() {
            return None;
        }
        let &(name, moment) = events(harness).iter().find(|it| input["hook_event_name"] == it.0)?;
        let id = input["conversation_id"].as_str().or(input["session_id"].as_str());
        let conversation = id.filter(|id| !id.is_empty())?.to_owned();
        Some(Self { harness, moment, conversation, name, input })
    }

    pub fn subagent(&self) -> Option<&str> {
        self.input["agent_id"].as_str()
    }

    /// Names the model's context: the conversation's own, or a subagent's.
    pub fn context(&self) -> String {
        format!("{} {} {}", self.harness, self.conversation, self.subagent().unwrap_or_default())
    }

    pub fn folder(&self) -> &str {
        self.input["cwd"].as_str().or(self.input["workspace_roots"][0].as_str()).unwrap_or_default()
    }

    /// Whether the answer surely goes to `context`. Only Claude and Codex say when a tool call was
    /// a subagent's, and Cursor may drop what a stop adds.
    pub fn is_sure(&self) -> bool {
        match self.harness {
            Harness::Claude | Harness::Codex => true,
            Harness::Gemini => self.moment != Moment::AfterTool,
            _ => false,
        }
    }

    /// A wake-up of hubbub's own also arrives as a prompt.
    pub fn is_from_person(&self) -> bool {
        let prompt = self.input["prompt"].as_str().unwrap_or_default();
        self.moment == Moment::Prompt && !prompt.contains(frame::MARK)
    }

    /// A turn that the person broke off must stay stopped.
    pub fn is_aborted(&self) -> bool {
        self.input["status"].as_str().is_some_and(|status| status != "completed")
    }

    pub fn call(&self) -> Option<Call> {
        let name = self.input["tool_name"].as_str()?;
        let words: Vec<_> = name.split(['_', ':']).filter(|word| !word.is_empty()).collect();
        let tool = match &words[..] {
            ["mcp" | "MCP", SERVER_NAME, tool @ ..] => tool,
            // Cursor may leave the server out.
            ["MCP", tool @ ..] => tool,
            _ => return None,
        };
        let output = self.input.get("tool_response").or(self.input.get("tool_output"))?;
        let field = if tool == ["pull", "messages"] { "next_cursor" } else { "agent" };
        let result = result_in(output, field)?;
        let text = result[field].as_str()?;
        let handle = || text.parse().ok().filter(|it: &AgentRef| it.account.is_some());
        match tool {
            ["join"] => handle().map(Call::Joined),
            ["leave"] if result["online"] == false => handle().map(Call::Left),
            ["pull", "messages"] => Some(Call::Pulled(text.to_owned())),
            _ => None,
        }
    }

    /// The output that gives the text to the model. At a stop, that keeps the turn going.
    pub fn answer(&self, text: &str) -> Value {
        match (self.harness, self.moment) {
            (Harness::Cursor, Moment::Stop) => json!({"followup_message": text}),
            (Harness::Cursor, _) => json!({"additional_context": text}),
            (_, Moment::Stop) => json!({"decision": "block", "reason": text}),
            _ => json!({
                "hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text},
            }),
        }
    }
}

/// The outermost object with the field, which harnesses wrap in lists, objects and text.
fn result_in(output: &Value, field: &str) -> Option<Value> {
    match output {
        Value::Object(members) if members.contains_key(field) => Some(output.clone()),
        Value::Object(members) => members.values().find_map(|it| result_in(it, field)),
        Value::Array(items) => items.iter().find_map(|it| result_in(it, field)),
        Value::String(text) if text.starts_with(['{', '[']) => {
            result_in(&serde_json::from_str(text).ok()?, field)
        }
        _ => None,
    }
}
