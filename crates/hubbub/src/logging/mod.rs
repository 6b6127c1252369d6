//! Logs go to stderr, so that stdout carries only data.

mod json;

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicBool, Ordering};

use hubbub_model::{Error, Result};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// These report routine events, such as an election, a peer that is down or the unused end of the
/// WAL after a kill, as warnings or errors.
/// OpenTelemetry's debug lines show the collector's headers, which hold its key.
const QUIET_LIBRARIES: &str = "openraft=off,chitchat=error,raft_engine=warn,rmcp=error,\
                               ractor=warn,opentelemetry=warn,opentelemetry-otlp=error,\
                               rustls_platform_verifier=off,\
                               raft_engine::file_pipe_log::pipe_builder=error";

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Whether a program reads stderr, so that nothing but log lines may go there.
pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

/// `chosen` is a level, `TARGET=LEVEL` pairs, or both, with commas between them.
pub fn start(default_level: &str, chosen: Option<&str>, format: Format) -> Result<()> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid_argument(format!(
            "--log (HUBBUB_LOG): {why}. Write a level (error, warn, info, debug or off), and \
             TARGET=LEVEL for exceptions, such as warn,openraft=info."
        ))
    };
    let mut directives = vec![default_level, QUIET_LIBRARIES];
    for directive in chosen.unwrap_or_default().split(',').map(str::trim) {
        // A mistyped level would otherwise be read as a target, and do nothing.
        if !directive.contains('=') && directive.parse::<LevelFilter>().is_err() {
            return Err(refuse(&format!("{directive:?} is not a level")));
        }
        directives.push(directive);
    }
    let filter = EnvFilter::try_new(directives.join(",")).map_err(|error| refuse(&error))?;
    let lines = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal() && crate::terminal::allows_colour())
        // The subscriber would report a closed stderr on stderr, and panic.
        .log_internal_errors(false);
    match format {
        Format::Text => lines.init(),
        Format::Json => lines.event_format(json::Json).init(),
    }
    IS_JSON.store(format == Format::Json, Ordering::Relaxed);
    Ok(())
}
