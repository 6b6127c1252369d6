//! hubbub's server entry, as each harness spells it.

use hubbub_model::Result;
use serde_json::{Value, json};

use super::document::Document;
use super::{Machine, Options, Scope, TOKEN_VARIABLE};
use crate::{Harness, SERVER_NAME};

/// The keys that the installer decides. Any other key of the entry is the user's, and stays.
const KEYS: [&str; 8] =
    ["type", "transport", "command", "args", "url", "serverUrl", "oauth", "bearer_token_env_var"];
const VARIABLES: [&str; 4] =
    ["HUBBUB_PROJECT", "HUBBUB_TOOLS", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

pub fn path(harness: Harness) -> [&'static str; 2] {
    let servers = match harness {
        Harness::Codex => "mcp_servers",
        Harness::Opencode => "mcp",
        Harness::Vscode => "servers",
        _ => "mcpServers",
    };
    [servers, SERVER_NAME]
}

pub fn variables_key(harness: Harness) -> &'static str {
    if harness == Harness::Opencode { "environment" } else { "env" }
}

fn over_stdio(harness: Harness, machine: &Machine, options: &Options) -> Value {
    let program = &options.program;
    let mut entry = match harness {
        Harness::Opencode => json!({"type": "local", "command": [program, "stdio"]}),
        Harness::Claude | Harness::Vscode | Harness::Cursor => {
            json!({"type": "stdio", "command": program, "args": ["stdio"]})
        }
        _ => json!({"command": program, "args": ["stdio"]}),
    };
    // A harness may strip these two, and the front end would then look in the wrong folders.
    let folder = |name| machine.variable(name).filter(|_| options.scope == Scope::User);
    let chosen = [options.project.as_ref().map(|it| it.as_str()), options.tools.as_deref()];
    let values = chosen.into_iter().chain(VARIABLES[2..].iter().copied().map(folder));
    for (name, value) in VARIABLES.into_iter().zip(values) {
        if let Some(value) = value {
            entry[variables_key(harness)][name] = value.into();
        }
    }
    entry
}

fn over_http(harness: Harness, machine: &Machine, options: &Options, node: &str) -> Value {
    let project = options.project.iter().map(|project| format!("project={project}"));
    let query: Vec<_> =
        project.chain(options.tools.iter().map(|it| format!("tools={it}"))).collect();
    let url = format!("{node}/mcp?{}", query.join("&"));
    let url = url.trim_end_matches('?');
    let bearer = |open| json!({"Authorization": format!("Bearer {open}{TOKEN_VARIABLE}}}")});
    match harness {
        Harness::Claude | Harness::Gemini => {
            json!({"type": "http", "url": url, "headers": bearer("${")})
        }
        Harness::Codex => json!({"url": url, "bearer_token_env_var": TOKEN_VARIABLE}),
        Harness::Opencode => {
            json!({"type": "remote", "url": url, "oauth": false, "headers": bearer("{env:")})
        }
        Harness::Cursor => json!({"url": url, "headers": bearer("${env:")}),
        Harness::Windsurf if machine.has_devin() => {
            json!({"transport": "http", "url": url, "headers": bearer("${env:")})
        }
        Harness::Windsurf => json!({"serverUrl": url, "headers": bearer("${env:")}),
        Harness::Vscode => json!({"type": "http", "url": url, "headers": bearer("${env:")}),
    }
}

pub fn add(
    document: &mut Document,
    harness: Harness,
    machine: &Machine,
    options: &Options,
) -> Result<()> {
    let variables = variables_key(harness);
    let (wanted, of_the_other_form) = match &options.http {
        Some(node) => (over_http(harness, machine, options, node), vec![variables, "env_vars"]),
        None => (over_stdio(harness, machine, options), vec!["headers", "http_headers"]),
    };
    let at = |rest: &[&'static str]| [&path(harness), rest].concat();
    let nested = VARIABLES.map(|name| vec![variables, name]);
    let ours = KEYS.map(|key| vec![key]).into_iter().chain(nested);
    let (mut unwanted, header) = (Vec::new(), vec!["headers", "Authorization"]);
    for keys in ours.chain([header]) {
        match keys.iter().try_fold(&wanted, |value, key| value.get(key)) {
            Some(value) => document.set(&at(&keys), value)?,
            None => unwanted.push(keys),
        }
    }
    unwanted.extend(of_the_other_form.into_iter().map(|key| vec![key]));
    unwanted.iter().for_each(|keys| document.remove(&at(keys)));
    Ok(())
}
