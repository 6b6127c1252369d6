//! Logs go to stderr, so that stdout carries only data.

use std::io::{IsTerminal, stderr};

use hubbub_model::{Error, Result};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// These report routine events, such as an election or a peer that is down, as warnings or errors.
const QUIET_LIBRARIES: &str = "openraft=off,chitchat=error,raft_engine=warn,rmcp=error,ractor=warn";

/// `chosen` is a level, `TARGET=LEVEL` pairs, or both, with commas between them.
pub fn start(default_level: &str, chosen: Option<&str>) -> Result<()> {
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
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal() && crate::terminal::allows_colour())
        // The subscriber would report a closed stderr on stderr, and panic.
        .log_internal_errors(false)
        .init();
    Ok(())
}
