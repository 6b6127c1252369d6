//! `hubbub mcp`.

use clap::ValueEnum;
use hubbub_client::{Credentials, local};
use hubbub_harness::install::{self, Change, Machine, Options, Scope, TOKEN_VARIABLE};
use hubbub_harness::local_node::LocalNode;
use hubbub_harness::{Harness, access};
use hubbub_model::ops::Common;
use hubbub_model::suggest::{listed, quoted};
use hubbub_model::{Error, Name, Result};
use hubbub_server::mcp::Toolsets;
use serde_json::json;

use crate::commands::Format;
use crate::terminal::{self, or_dash, yes_no};

#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  hubbub mcp add all
  hubbub mcp list
  hubbub mcp remove cursor --dry-run")]
pub enum Command {
    /// Give harnesses hubbub's tools and hooks
    Add(Add),
    /// Show which harnesses have them
    List {
        /// Harnesses, or all [default: all]
        #[arg(value_name = "HARNESS")]
        names: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Take them out again
    Remove(Target),
    /// Print the agents' token, for a harness that was added with --http
    Token,
}

#[derive(clap::Args)]
pub struct Target {
    /// claude, codex, gemini, cursor, windsurf, opencode, vscode, or all that are on this machine
    #[arg(value_name = "HARNESS", default_value = "all")]
    names: Vec<String>,
    /// Whose settings to change
    #[arg(long, value_enum, default_value_t = Scope::User)]
    scope: Scope,
    /// Show the change, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
With no HUBBUB_URL and no login, this chooses a node on this machine, which starts when needed.

Examples:
  hubbub mcp add all
  hubbub mcp add claude codex --scope project --project demo")]
pub struct Add {
    #[command(flatten)]
    target: Target,
    /// The agents' project [default: the one in each repository's .hubbub.toml, or your only one]
    #[arg(long, env = "HUBBUB_PROJECT")]
    project: Option<Name>,
    /// The toolsets to list, with commas between them, or all [default: core]
    #[arg(long, env = "HUBBUB_TOOLS", value_name = "SETS", value_parser = toolsets)]
    tools: Option<String>,
    /// Connect straight to a node's /mcp, without `hubbub stdio`
    #[arg(long)]
    http: bool,
    /// Leave the hooks out, and remove any that were added before
    #[arg(long)]
    no_hooks: bool,
}

fn toolsets(text: &str) -> Result<String> {
    text.parse::<Toolsets>()?;
    Ok(text.split(',').flat_map(str::split_whitespace).collect::<Vec<_>>().join(","))
}

/// The harnesses that are named, where `all` is those that `fit`.
fn chosen(names: &[String], fits: impl Fn(&Harness) -> bool) -> Result<Vec<Harness>> {
    let mut named = Vec::new();
    for name in names.iter().flat_map(|names| names.split(',')) {
        match Harness::from_str(name, true) {
            Ok(harness) => named.push(harness),
            Err(_) if name.eq_ignore_ascii_case("all") => {
                named.extend(Harness::all().filter(&fits))
            }
            Err(_) => {
                let (name, known) = (quoted(name), listed(Harness::all()));
                let message = format!("{name} is not a harness. Write {known} or all.");
                return Err(Error::invalid_argument(message));
            }
        }
    }
    Ok(Harness::all().filter(|harness| named.contains(harness)).collect())
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Add(arguments) => add(&Machine::here()?, arguments).await,
        Command::List { names, format } => list(&Machine::here()?, &names, format),
        Command::Remove(target) => {
            let machine = Machine::here()?;
            let harnesses = chosen(&target.names, |it| machine.files(*it, target.scope).is_some())?;
            let plan = |harness| install::remove(&machine, harness, target.scope);
            let advise = |harness| {
                let found = install::inspect(&machine, harness);
                if found.iter().any(|(scope, it)| *scope == target.scope && it.is_ok()) {
                    terminal::note(
                        "  The entry that it had before `add` is back. To take that out too, run \
                         this again.",
                    );
                }
            };
            edit(&target, &harnesses, ("removed from", "not there"), plan, advise)
        }
        Command::Token => {
            let credentials = access::find().await?;
            let scopes = access::identity(&credentials, &Common::default()).await?.scopes;
            if scopes.iter().any(access::is_persons) {
                let missing = "Agents have no token of their own yet. Run `hubbub mcp add` first.";
                return Err(Error::not_found(missing).into());
            }
            terminal::print(credentials.token.reveal())
        }
    }
}

/// Makes each harness's changes. One that fails does not keep the others from theirs.
fn edit(
    target: &Target,
    harnesses: &[Harness],
    (changed, unchanged): (&str, &str),
    plan: impl Fn(Harness) -> Result<Vec<Change>>,
    advise: impl Fn(Harness),
) -> anyhow::Result<()> {
    let mut failures = Vec::new();
    for &harness in harnesses {
        let apply = |changes: Vec<Change>| {
            changes.iter().try_for_each(Change::check)?;
            changes.iter().filter(|_| !target.dry_run).try_for_each(Change::apply).map(|()| changes)
        };
        let title = harness.title();
        match plan(harness).and_then(apply) {
            Err(error) => failures.push(error),
            Ok(changes) if changes.is_empty() => terminal::print(format!("{title}: {unchanged}."))?,
            Ok(changes) if target.dry_run => {
                changes.iter().try_for_each(|change| terminal::print(change.diff()))?;
            }
            Ok(changes) => {
                let files: Vec<_> = changes.iter().map(|it| it.file.to_string_lossy()).collect();
                terminal::print(format!(
                    "{title}: {changed} {}. Restart it.",
                    files.join(" and ")
                ))?;
                advise(harness);
            }
        }
    }
    let all =
        failures.into_iter().reduce(|all, next| Error { message: format!("{all}\n{next}"), ..all });
    all.map_or(Ok(()), |error| Err(error.into()))
}

async fn add(machine: &Machine, arguments: Add) -> anyhow::Result<()> {
    let Add { target, project, tools, http, no_hooks } = arguments;
    let fits = |it: &Harness| machine.has(*it) && machine.files(*it, target.scope).is_some();
    let harnesses = chosen(&target.names, fits)?;
    if harnesses.is_empty() {
        let known = listed(Harness::all());
        let message = format!("No harness was found on this machine. Name one: {known}.");
        return Err(Error::not_found(message).into());
    }
    let node = connect(project.clone(), target.dry_run).await?;
    let (scope, program) = (target.scope, install::program(target.scope)?);
    let options =
        Options { scope, program, http: http.then_some(node), project, tools, hooks: !no_hooks };
    let plan = |harness| install::add(machine, harness, &options);
    let advise = |harness| match harness {
        Harness::Codex if !no_hooks => {
            terminal::note("  Codex runs the hooks once you trust them: /hooks")
        }
        Harness::Gemini => {
            terminal::note("  Gemini CLI loads servers only in folders that you trust.")
        }
        _ => {}
    };
    edit(&target, &harnesses, ("added to", "set up already"), plan, advise)?;
    if http {
        terminal::note(format!("Start them with: export {TOKEN_VARIABLE}=$(hubbub mcp token)"));
    }
    if !target.dry_run {
        terminal::note(
            "Then tell an agent to join hubbub, or give it the text of `hubbub prompt`.",
        );
    }
    Ok(())
}

/// Tests the connection, saves the agents' access, and returns a node's URL.
async fn connect(project: Option<Name>, dry_run: bool) -> Result<String> {
    let local = LocalNode::unless_others_are_known()?;
    let person = match &local {
        Some(node) if dry_run && !node.is_listening().await => {
            terminal::note(format!("A local node would start at {}.", node.url));
            return Ok(node.url.first().to_string());
        }
        Some(node) => {
            node.start().await?;
            access::person_at(node).await?
        }
        None => match Credentials::find() {
            // A shell without the variables of the first `mcp add`.
            Err(error) if local::variable::<String>("HUBBUB_URL")?.is_none() => {
                let agents = access::saved().await.map_err(|_| error)?;
                return test(&agents, project).await;
            }
            found => found?,
        },
    };
    let node = test(&person, project).await?;
    if local.is_some() {
        terminal::note(
            "That is this machine's node. It starts when needed; `hubbub stop` stops it.",
        );
    }
    if !dry_run {
        access::save(person, local).await?;
    }
    Ok(node)
}

async fn test(credentials: &Credentials, project: Option<Name>) -> Result<String> {
    let identity = access::identity(credentials, &Common { project, ..Common::default() }).await?;
    terminal::note(format!("Connected to {} as {}.", credentials.nodes, identity.account));
    if identity.here.project.is_none() {
        terminal::note(format!(
            "Agents will have to name a project (yours: {}). To choose for them, pass --project or \
             commit a .hubbub.toml.",
            or_dash(Some(listed(&identity.projects)).filter(|all| !all.is_empty()))
        ));
    }
    Ok(credentials.nodes.first().to_string())
}

fn list(machine: &Machine, names: &[String], format: Format) -> anyhow::Result<()> {
    let all = ["all".to_owned()];
    let mut items = Vec::new();
    for harness in chosen(if names.is_empty() { &all } else { names }, |_| true)? {
        let base = json!({"harness": harness.to_string(), "found": machine.has(harness)});
        let count = items.len();
        for (scope, found) in install::inspect(machine, harness) {
            let mut item = base.clone();
            item["scope"] = if scope == Scope::User { "user" } else { "project" }.into();
            item["installed"] = found.is_ok().into();
            let fields =
                found.map_or_else(|error| json!({"problems": [error.message]}), |it| json!(it));
            for (name, value) in
                fields.as_object().into_iter().flatten().filter(|it| !it.1.is_null())
            {
                item[name] = value.clone();
            }
            items.push(item);
        }
        if items.len() == count {
            items.push(base);
            items[count]["installed"] = false.into();
        }
    }
    let headings = ["HARNESS", "FOUND", "SCOPE", "TRANSPORT", "HOOKS", "PROJECT", "FILE"];
    format.print_list(("harnesses", &items), headings, |item| {
        let text = |name| or_dash(item[name].as_str());
        let flag = |name| or_dash(item[name].as_bool().map(yes_no));
        let file = or_dash(item["file"].as_str().or(item["problems"][0].as_str()));
        [
            text("harness"),
            flag("found"),
            text("scope"),
            text("transport"),
            flag("hooks"),
            text("project"),
            file,
        ]
    })
}
