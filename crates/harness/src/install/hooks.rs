//! hubbub's hooks in a harness's settings. They are known by their command.

use hubbub_model::Result;
use serde_json::{Value, json};

use super::Options;
use super::document::Document;
use crate::Harness;
use crate::hook::{self, Moment};

const TIMEOUT_S: u64 = 10;

/// The program of a hook, if that hook is hubbub's.
pub fn program_of(hook: &Value) -> Option<String> {
    match &shlex::split(hook["command"].as_str()?)?[..] {
        [program, word, _harness, ..] if word == "hook" => {
            let name = program.rsplit('/').next()?;
            name.starts_with("hubbub").then(|| program.clone())
        }
        _ => None,
    }
}

/// hubbub's hooks at each event of the harness.
pub fn installed(document: &Document, harness: Harness) -> Vec<Vec<Value>> {
    let at = |event| {
        let items = document.get(&["hooks", event]).unwrap_or_default();
        let items = items.as_array().into_iter().flatten();
        let hooks = items.flat_map(|it| it["hooks"].as_array().into_iter().flatten().chain([it]));
        hooks.filter(|hook| program_of(hook).is_some()).cloned().collect()
    };
    hook::events(harness).iter().map(|(event, _)| at(event)).collect()
}

fn wanted(harness: Harness, moment: Moment, options: &Options) -> Vec<Value> {
    let program = shlex::try_quote(&options.program).unwrap_or_default();
    let command = format!("{program} hook {harness}{}", options.scope.option());
    let hook = |timeout: u64| json!({"type": "command", "command": command, "timeout": timeout});
    match (harness, moment) {
        (Harness::Cursor, _) => vec![json!({"command": command, "timeout": TIMEOUT_S})],
        (Harness::Gemini, _) => vec![hook(TIMEOUT_S * 1000)],
        // Harnesses give the hooks of an ending little time, and warn of more.
        (_, Moment::End) => vec![hook(1)],
        (Harness::Claude, Moment::Stop) => {
            let (command, timeout) = (format!("{command} --wait"), hook::WATCH_MAX.as_secs());
            let watch = json!({
                "type": "command", "command": command, "timeout": timeout,
                "async": true, "asyncRewake": true,
            });
            vec![hook(TIMEOUT_S), watch]
        }
        _ => vec![hook(TIMEOUT_S)],
    }
}

pub fn add(document: &mut Document, harness: Harness, options: &Options) -> Result<()> {
    if harness == Harness::Cursor && document.get(&["version"]).is_none() {
        document.set(&["version"], &1.into())?;
    }
    for (&(event, moment), present) in
        hook::events(harness).iter().zip(installed(document, harness))
    {
        let hooks = wanted(harness, moment, options);
        if hooks != present {
            remove_at(document, event);
            let item = match harness {
                Harness::Cursor => hooks[0].clone(),
                _ => json!({"hooks": hooks}),
            };
            document.push(&["hooks", event], &item)?;
        }
    }
    Ok(())
}

pub fn remove(document: &mut Document, harness: Harness) {
    hook::events(harness).iter().for_each(|(event, _)| remove_at(document, event));
}

fn remove_at(document: &mut Document, event: &str) {
    document.remove_items(&["hooks", event], "hooks", |hook| program_of(hook).is_some());
}
