//! The commands and their help. Each command's options are beside its code.

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    accounts, agents, backup, call, catalog, cluster, files, login, members, messages, projects,
    recall, reservations, tasks, tokens,
};
use crate::{bench, local_cluster, serve};

/// A clustered message bus and shared memory for AI coding agents.
#[derive(Parser)]
#[command(
    name = "hubbub",
    version,
    after_help = "\
Examples:
  hubbub serve                            Start a node on this machine
  hubbub mcp add all                      Give your coding agents the bus
  hubbub send The build is green          Speak to every agent
  hubbub tail                             Watch them talk
  hubbub dashboard                        See who is working on what, and step in

Commands reach the nodes in HUBBUB_URL with HUBBUB_TOKEN, else those of `hubbub login`, else the
node on this machine.

Exit codes: 0 done, 1 failed, 2 a wrong argument, 3 not allowed, 4 not found, 5 a conflict,
6 not written and safe to retry, 7 perhaps written."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a node
    Serve(Box<serve::Settings>),
    /// Speak MCP on stdin and stdout, for a harness to start
    #[command(after_help = "\
Environment:
  HUBBUB_PROJECT   The project, in place of `project` in the repository's .hubbub.toml
  HUBBUB_AGENT     The agent of a conversation that has not joined under a name
  HUBBUB_TOOLS     The toolsets to list: core (the default), kv, catalog or all

Example:
  hubbub mcp add claude")]
    Stdio,
    #[command(flatten)]
    Harnesses(crate::commands::harnesses::Command),
    /// Save a cluster's URLs and your token, for the other commands
    Login(login::Arguments),
    /// Open the web dashboard, signed in
    Open(crate::commands::open::Arguments),
    /// Watch scripted agents at work, on a node that leaves nothing behind
    Demo(crate::demo::Arguments),
    /// Send a message
    Send(Box<messages::Send>),
    /// Print the latest messages, then each new one
    Tail(messages::Tail),
    /// Watch and steer agents in a full-screen view
    Dashboard(crate::commands::dashboard::Arguments),
    /// Find messages by words, identifiers or paths
    Search(messages::Search),
    /// Ask what a project remembers
    Recall(recall::Arguments),
    /// Save a file that a message carries
    Download(files::Download),
    /// List a project's tasks
    Tasks(tasks::Arguments),
    /// End reservations of paths, your own or anyone's
    Release(reservations::Release),
    /// Refuse a git commit of paths that an agent elsewhere has reserved
    Guard(reservations::Guard),
    /// List a project's agents
    Peers(agents::Peers),
    /// List a project's rooms
    Rooms(agents::Rooms),
    /// List, create, transfer, export or delete projects, or set a retention
    Project(projects::Project),
    /// Erase one row's text for good, such as a pasted secret
    Redact(projects::Redaction),
    /// Add, remove or list a project's members
    Member(members::Member),
    /// List accounts, disable one, or let it back in
    Account(accounts::Arguments),
    /// Create, list or revoke tokens, or replace a lost admin token
    Token(tokens::Arguments),
    /// Publish the team's skills, or pull them into a working tree
    Catalog(catalog::Arguments),
    /// Call any tool, and print its result as JSON
    Call(call::Arguments),
    /// Inspect or shrink a cluster, or run one on this machine
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Save the whole cluster to a file, while it serves
    Backup(backup::Backup),
    /// Make a new cluster's first data folder from a backup
    Restore(backup::Restore),
    /// Measure throughput and latency
    Bench(bench::Arguments),
    /// Print a script with which a shell completes commands and options
    Completions(crate::completions::Arguments),
}

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  hubbub cluster status --json
  hubbub cluster remove node-3
  hubbub cluster local")]
pub enum ClusterCommand {
    /// Show the nodes, the Raft groups and where each project lives
    Status(cluster::Status),
    /// Succeed if the nodes in HUBBUB_URL, or the local one, can serve. It needs no token
    Ready,
    /// Move every replica off a node, and wait until that is done
    Drain(cluster::OnNode),
    /// Let a drained node hold replicas again
    Resume(cluster::OnNode),
    /// Drain a node, live or dead, and end its membership
    Remove(cluster::OnNode),
    /// Run a cluster of three nodes on this machine
    Local(local_cluster::Arguments),
}

impl Cli {
    /// Parses the process's arguments, or exits with help or a usage error.
    pub fn read() -> Self {
        // It stays resident beside an agent, and so would the code of every command's options.
        if std::env::args_os().skip(1).eq(["stdio"]) {
            return Self { command: Command::Stdio };
        }
        let mut command = without_blank_variables(Self::command());
        let matches = command.try_get_matches_from_mut(std::env::args_os());
        let matches = matches.unwrap_or_else(|error| naming_the_variable(error, &command).exit());
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

/// clap names only the option, even if the wrong value came from its variable.
fn naming_the_variable(mut error: clap::Error, command: &clap::Command) -> clap::Error {
    let Some(ContextValue::String(shown)) = error.get(ContextKind::InvalidArg) else {
        return error;
    };
    let long = shown.split(' ').next().and_then(|word| word.strip_prefix("--"));
    let options = command.get_subcommands().flat_map(clap::Command::get_arguments);
    let mut variables = options.filter(|it| it.get_long() == long).filter_map(Arg::get_env);
    if let Some(variable) = variables.find(|name| std::env::var_os(name).is_some()) {
        let both = format!("{shown} or {}", variable.display());
        error.insert(ContextKind::InvalidArg, ContextValue::String(both));
    }
    error
}

/// Deployment templates write `NAME=` for a setting that is left out.
fn without_blank_variables(command: clap::Command) -> clap::Command {
    let unless_blank = |option: Arg| match option.get_env().and_then(std::env::var_os) {
        Some(value) if value.to_string_lossy().trim().is_empty() => option.env(None),
        _ => option,
    };
    command.mut_args(unless_blank).mut_subcommands(without_blank_variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_well_formed() {
        Cli::command().debug_assert();
    }

    /// The calls of hubbub in a command's examples, without pipes, redirections and remarks.
    fn examples(command: &clap::Command) -> Vec<Vec<String>> {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let lines = help.split_once("Example").unwrap_or_default().1.replace("\\\n", "");
        let call = |line: &str| {
            let call = line[line.find("hubbub ")?..].trim_end_matches(")\"");
            let call = call
                .split_once("  ")
                .filter(|it| !it.1.trim().starts_with('-'))
                .map_or(call, |it| it.0);
            let is_shell = |word: &String| ["|", "<", ">", "&&"].contains(&word.as_str());
            Some(shlex::split(call).unwrap().into_iter().take_while(|it| !is_shell(it)).collect())
        };
        lines.lines().filter(|line| line.starts_with("  ")).filter_map(call).collect()
    }

    #[test]
    fn every_command_has_an_example_and_every_example_parses() {
        let root = Cli::command();
        let mut commands = vec![&root];
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(!examples(command).is_empty(), "{} has no example", command.get_name());
            commands.extend(command.get_subcommands().chain([command]));
        }
        for words in commands.into_iter().flat_map(examples) {
            if let Err(error) = Cli::try_parse_from(&words) {
                panic!("{words:?}: {error}");
            }
        }
    }

    #[test]
    fn every_option_of_serve_is_also_a_variable() {
        for option in Cli::command().find_subcommand("serve").unwrap().get_arguments() {
            let name = option.get_long().unwrap().replace('-', "_").to_uppercase();
            assert_eq!(option.get_env().unwrap().to_string_lossy(), format!("HUBBUB_{name}"));
        }
    }
}
