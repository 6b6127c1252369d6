//! `hubbub recall`.

use hubbub_model::memory::{Kind, Mode};
use hubbub_model::ops::{Memory, RecallProjectMemory};

use super::{AsAgent, Format};
use crate::terminal::{self, local_time};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub recall what did we decide about the ORM
  hubbub recall --kind decision --as-of 30d deploy freeze
  hubbub call remember '{\"text\": \"We deploy on Tuesdays.\", \"kind\": \"decision\"}'")]
pub struct Arguments {
    /// A question, or some words
    #[arg(required = true, value_name = "QUESTION")]
    words: Vec<String>,
    /// Only a decision, preference, convention or note
    #[arg(long)]
    kind: Option<Kind>,
    /// What held at an instant, a date, or an age such as 2d
    #[arg(long, value_name = "WHEN")]
    as_of: Option<String>,
    /// The most entries to print [default: 10]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { words, kind, as_of, limit, speaker, format } = arguments;
    let question = RecallProjectMemory { query: words.join(" "), kind, as_of, limit };
    let recalled = speaker.connect()?.call(question).await?;
    if format.json {
        return terminal::print_json(&recalled);
    }
    if recalled.results.is_empty() {
        terminal::note(recalled.hint.as_deref().unwrap_or("This project remembers nothing yet."));
    }
    if recalled.mode == Mode::Lexical {
        terminal::note("This went by words alone, not by meaning.");
    }
    recalled.results.iter().try_for_each(|entry| terminal::print(lines(entry)))
}

/// Only the first line starts at the margin, and the author writes nothing in it.
fn lines(entry: &Memory) -> String {
    let Memory { id, kind, from, .. } = entry;
    let successor = entry.superseded_by.as_ref().map(|id| format!(" (superseded by {id})"));
    let excerpt = if entry.excerpt { " (excerpt)" } else { "" };
    let at = local_time(entry.at);
    let heading = format!("{id} {at} {kind} {from}{}{excerpt}", successor.unwrap_or_default());
    let key = entry.key.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
    let text = key + entry.text.as_deref().unwrap_or_default();
    text.lines().fold(heading, |lines, line| format!("{lines}\n  | {line}"))
}
