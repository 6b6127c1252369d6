//! `hubbub call`: any operation of the table, with JSON in and out.

use hubbub_model::schema::Object;
use hubbub_model::{Error, arguments};
use hubbub_server::table;
use serde_json::Value;

use super::{AsAgent, Format, Session, read_stdin};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  hubbub call whoami
  hubbub call create_room '{"room": "review", "topic": "Pull requests"}'
  hubbub call pull_messages --agent reviewer '{"wait_ms": 30000}'"#)]
pub struct Arguments {
    /// The tool's name
    tool: String,
    /// Its arguments as a JSON object, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn run(Arguments { tool, arguments, speaker, format }: Arguments) -> anyhow::Result<()> {
    let entry = table::find(&tool)?;
    let text = if arguments == "-" { read_stdin().await? } else { arguments };
    let typed: Object = serde_json::from_str(&text).map_err(|error| {
        Error::invalid_argument(format!(
            r#"The arguments must be a JSON object, such as '{{"room": "main"}}': {error}."#
        ))
    })?;
    let arguments = arguments::tidy(&entry.input_schema, typed)?;
    // The options go as defaults: not every tool takes them, and the JSON may name its own.
    let client = Session::new()?.client.speaking_as(speaker.defaults()?);
    let result: Value = client.call_named(entry.name, entry.writes, arguments).await?;
    format.print(&result, || format!("{result:#}"))
}
