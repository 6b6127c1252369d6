//! The `hubbub` command: a node, the stdio front end, and the bus from a shell.

mod bench;
mod cli;
mod commands;
mod completions;
mod demo;
mod exit;
mod local_cluster;
mod logging;
mod progress;
mod serve;
mod signals;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use cli::{Cli, ClusterCommand, Command};
use commands::{
    agents, backup, call, cluster, files, login, members, messages, projects, recall, reservations,
    tasks,
};
use tokio::runtime::Builder;

const TASKS_END_WITHIN: Duration = Duration::from_millis(100);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    exit::report(start(Cli::read().command))
}

fn start(mut command: Command) -> anyhow::Result<()> {
    let mut export = None;
    let mut runtime = match &mut command {
        Command::Serve(settings) => {
            logging::start("info", settings.log.as_deref(), settings.log_format)?;
            export = Some(settings.start_export()?);
            // A core is left to the threads that sync the WAL and write sled.
            let cores = std::thread::available_parallelism()?.get();
            let mut runtime = Builder::new_multi_thread();
            runtime.worker_threads((cores - 1).max(1));
            runtime
        }
        Command::Harnesses(command) if command.is_hook() => Builder::new_current_thread(),
        _ => {
            logging::start(
                "warn",
                std::env::var("HUBBUB_LOG").ok().as_deref(),
                logging::Format::Text,
            )?;
            Builder::new_current_thread()
        }
    };
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(run(command));
    // A read of a terminal cannot be interrupted, so the exit waits only for a node's tasks to be
    // dropped, which ends their spans.
    runtime.shutdown_timeout(if export.is_some() { TASKS_END_WITHIN } else { Duration::ZERO });
    if let Some(export) = export {
        export.finish();
    }
    outcome
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(settings) => serve::run(*settings).await,
        Command::Stdio => Ok(hubbub_harness::stdio::run().await?),
        Command::Harnesses(command) => command.run().await,
        Command::Login(arguments) => login::run(arguments).await,
        Command::Open(arguments) => commands::open::run(arguments).await,
        Command::Demo(arguments) => demo::run(arguments).await,
        Command::Send(arguments) => messages::send(*arguments).await,
        Command::Tail(arguments) => messages::tail(arguments).await,
        Command::Dashboard(arguments) => commands::dashboard::run(arguments).await,
        Command::Search(arguments) => messages::search(arguments).await,
        Command::Recall(arguments) => recall::run(arguments).await,
        Command::Download(arguments) => files::download(arguments).await,
        Command::Tasks(arguments) => tasks::run(arguments).await,
        Command::Release(arguments) => reservations::release(arguments).await,
        Command::Guard(arguments) => reservations::guard(arguments).await,
        Command::Peers(arguments) => agents::peers(arguments).await,
        Command::Rooms(arguments) => agents::rooms(arguments).await,
        Command::Project(arguments) => projects::project(arguments).await,
        Command::Redact(arguments) => projects::redact(arguments).await,
        Command::Member(arguments) => members::member(arguments).await,
        Command::Account(arguments) => commands::accounts::run(arguments).await,
        Command::Token(arguments) => commands::tokens::run(arguments).await,
        Command::Catalog(arguments) => commands::catalog::run(arguments).await,
        Command::Call(arguments) => call::run(arguments).await,
        Command::Backup(arguments) => backup::backup(arguments).await,
        Command::Restore(arguments) => backup::restore(arguments).await,
        Command::Completions(arguments) => completions::run(arguments),
        Command::Bench(arguments) => bench::run(arguments).await,
        Command::Cluster(ClusterCommand::Status(format)) => cluster::status(format).await,
        Command::Cluster(ClusterCommand::Ready) => cluster::ready().await,
        Command::Cluster(ClusterCommand::Drain(node)) => cluster::drain(node).await,
        Command::Cluster(ClusterCommand::Resume(node)) => cluster::resume(node).await,
        Command::Cluster(ClusterCommand::Remove(node)) => cluster::remove(node).await,
        Command::Cluster(ClusterCommand::Local(arguments)) => local_cluster::run(arguments).await,
    }
}
