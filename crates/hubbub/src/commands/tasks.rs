//! `hubbub tasks`.

use hubbub_model::ops::{More, Selection, Task, TaskFeed, Tasks};

use super::{AsAgent, Format, LONG_PAGE};
use crate::terminal::{local_time, or_dash};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub tasks
  hubbub tasks --state all --since 1d
  hubbub send --act ask Fix the parser")]
pub struct Arguments {
    /// open (unclaimed), unclosed, mine (unclosed, with you or your agents in a role) or all
    #[arg(long, default_value_t = Selection::Open)]
    state: Selection,
    /// Only those changed after a row's number, a date, or an age such as 2d
    #[arg(long)]
    since: Option<String>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub(super) fn split(Tasks { tasks, next_cursor, truncated }: Tasks) -> (Vec<Task>, More) {
    (tasks, More { next_cursor: Some(next_cursor), truncated })
}

pub async fn run(Arguments { state, since, speaker, format }: Arguments) -> anyhow::Result<()> {
    let page =
        |cursor| TaskFeed { state: Some(state), since: since.clone(), limit: LONG_PAGE, cursor };
    let tasks = speaker.connect()?.list(page, split).await?;
    let headings = ["TASK", "STATE", "UPDATED", "ASKER", "HOLDER", "SUBJECT"];
    format.print_list(("tasks", &tasks), headings, |task| {
        let (id, state, updated) =
            (task.task_id.clone(), task.state.to_string(), local_time(task.updated_at));
        [
            id,
            state,
            updated,
            task.asker.clone(),
            or_dash(task.holder.as_ref()),
            task.subject.clone(),
        ]
    })
}
