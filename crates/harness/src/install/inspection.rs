//! What a harness's settings say of hubbub, and what is wrong with that.

use std::path::{Path, PathBuf};

use hubbub_model::Result;
use serde::Serialize;
use serde_json::Value;

use super::document::Document;
use super::{Machine, Scope, TOKEN_VARIABLE, change, entry, hooks};
use crate::Harness;

#[derive(Debug, Serialize)]
pub struct Installation {
    pub file: PathBuf,
    /// `stdio` or `http`.
    pub transport: &'static str,
    pub url: Option<String>,
    pub project: Option<String>,
    pub hooks: bool,
    /// Each says how to fix it.
    pub problems: Vec<String>,
    /// The nodes that the entry's own HUBBUB_URL names.
    #[serde(skip)]
    pub nodes: Option<String>,
    /// The advice to add it again as it is, since a plain `mcp add` would drop its options.
    #[serde(skip)]
    pub again: String,
}

fn with_document<T>(file: &Path, look: impl FnOnce(&Document) -> T) -> Result<T> {
    Ok(look(&Document::parse(file, &change::read(file)?.unwrap_or_default())?))
}

/// Each scope in which the harness has an entry, or a file that cannot be read.
pub fn inspect(machine: &Machine, harness: Harness) -> Vec<(Scope, Result<Installation>)> {
    // In the home folder, a project's files are the user's.
    let file = |scope| machine.files(harness, scope).map(|files| files.servers);
    let scopes = [Scope::User, Scope::Project].into_iter();
    let scopes = scopes.filter(|scope| *scope == Scope::User || file(*scope) != file(Scope::User));
    scopes.filter_map(|it| Some((it, inspect_scope(machine, harness, it).transpose()?))).collect()
}

fn inspect_scope(
    machine: &Machine,
    harness: Harness,
    scope: Scope,
) -> Result<Option<Installation>> {
    let Some(files) = machine.files(harness, scope) else { return Ok(None) };
    let Some(entry) = with_document(&files.servers, |it| it.get(&entry::path(harness)))? else {
        return Ok(None);
    };
    let look = |it: &Document| {
        let are_off = it.get(&["disableAllHooks"]) == Some(true.into())
            || it.get(&["hooksConfig", "enabled"]) == Some(false.into());
        (hooks::installed(it, harness), are_off)
    };
    let hooks_file = files.hooks.as_deref();
    let (hooks, are_off) =
        hooks_file.map_or(Ok(Default::default()), |it| with_document(it, look))?;
    let has_hooks = hooks.iter().any(|at_event| !at_event.is_empty());

    let text = |value: &Value| value.as_str().map(str::to_owned);
    let url = text(&entry["url"]).or(text(&entry["serverUrl"]));
    let variables = &entry[entry::variables_key(harness)];
    let setting = |variable: &str, parameter: &str| {
        let mut parts = url.iter().flat_map(|url| url.split(['?', '&']));
        let in_url = parts.find_map(|it| it.strip_prefix(parameter)).map(str::to_owned);
        text(&variables[variable]).or(in_url)
    };
    let (project, tools) =
        (setting("HUBBUB_PROJECT", "project="), setting("HUBBUB_TOOLS", "tools="));

    let mut options = scope.option().to_owned();
    for (option, value) in [("project", &project), ("tools", &tools)] {
        let value = value.as_ref().and_then(|it| shlex::try_quote(it).ok());
        options.extend(value.map(|value| format!(" --{option} {value}")));
    }
    options.extend(url.as_ref().map(|_| " --http"));
    options.extend((hooks_file.is_some() && !has_hooks).then_some(" --no-hooks"));
    let again = format!("Run `hubbub mcp add {harness}{options}`.");
    let file = files.servers.display();
    let mut programs = Vec::from_iter(text(&entry["command"]).or(text(&entry["command"][0])));
    let mut problems = Vec::new();
    let mut check = |is_wrong: bool, problem: String| problems.extend(is_wrong.then_some(problem));
    check(url.is_none() && programs.is_empty(), format!("Its entry has no command. {again}"));
    programs.extend(hooks.iter().flatten().filter_map(hooks::program_of));
    programs.dedup();
    for program in programs {
        check(
            which::which(&program).is_err(),
            format!("It runs {program}, which is gone. {again}"),
        );
    }
    check(
        entry["enabled"] == false || entry["disabled"] == true,
        format!("Its entry is switched off. Switch it on in {file}."),
    );
    let is_literal = |value: &Value| value.as_str().is_some_and(|it| !it.contains(['$', '{']));
    check(
        is_literal(&variables["HUBBUB_TOKEN"]) || is_literal(&entry["headers"]["Authorization"]),
        format!("{file} holds a token. Take it out and revoke it. {again}"),
    );
    check(
        entry.to_string().contains(TOKEN_VARIABLE) && machine.variable(TOKEN_VARIABLE).is_none(),
        format!("{TOKEN_VARIABLE} is not set. Set it to the output of `hubbub mcp token`."),
    );
    check(has_hooks && hooks.iter().any(Vec::is_empty), format!("Some hooks are gone. {again}"));
    if let Some(file) = hooks_file.map(Path::display) {
        check(
            has_hooks && are_off,
            format!("All hooks are switched off. Switch them on in {file}."),
        );
    }
    let transport = if url.is_some() { "http" } else { "stdio" };
    Ok(Some(Installation {
        file: files.servers,
        transport,
        url,
        project,
        hooks: has_hooks,
        problems,
        nodes: text(&variables["HUBBUB_URL"]).filter(|it| !it.contains(['$', '{'])),
        again,
    }))
}
