//! How a command ends: a line on stderr, and a code that tells a script what to do.

use std::process::ExitCode;

use hubbub_model::{Code, Error};

use crate::terminal::{self, ReaderGone};

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let error = match outcome {
        Err(error) if !error.is::<ReaderGone>() => error,
        _ => return ExitCode::SUCCESS,
    };
    if crate::logging::is_json() && tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{error:#}");
    } else {
        terminal::note(format!("error: {error:#}"));
    }
    ExitCode::from(error.downcast_ref::<Error>().map_or(1, |error| match error.code {
        // 2 is also what clap gives for a wrong option.
        Code::InvalidArgument | Code::TooLarge => 2,
        Code::Unauthenticated | Code::PermissionDenied => 3,
        Code::NotFound => 4,
        Code::Conflict => 5,
        Code::Unavailable | Code::RateLimited => 6,
        Code::OutcomeUnknown => 7,
    }))
}
