//! Agents, tasks and choices. A narrow screen loses the least needed columns first.

use hubbub_model::ops::{Peer, Task};
use hubbub_model::task::TaskState;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Span;
use ratatui::widgets::{Row, Table, TableState};

use super::text::{age, clipped, colour_of, short, state_colour};
use crate::commands::dashboard::app::{App, Choice};
use crate::commands::dashboard::listing::Listing;
use crate::terminal::{one_line, or_dash};

const GAP: usize = 2;

/// A heading, the column's widest, and the narrowest table that has it. The last takes the rest.
type Column = (&'static str, usize, u16);

const AGENTS: [Column; 8] = [
    ("  AGENT", 26, 0),
    ("SEEN", 4, 60),
    ("HARNESS", 12, 74),
    ("ROLE", 18, 110),
    ("UNREAD", 7, 50),
    ("TASKS", 12, 70),
    ("PATHS", 22, 130),
    ("STATUS", 0, 0),
];
const TASKS: [Column; 7] = [
    ("TASK", 10, 0),
    ("STATE", 9, 0),
    ("AGE", 4, 70),
    ("ROOM", 14, 110),
    ("ASKER", 20, 84),
    ("HOLDER", 20, 56),
    ("SUBJECT", 0, 0),
];

pub fn agents(frame: &mut Frame, area: Rect, app: &mut App) {
    let cells = |peer: &Peer| {
        let held: Vec<_> = app.held_by(peer).map(|task| task.task_id.as_str()).collect();
        let name = short(&peer.agent);
        let list = |list: String| or_dash(Some(list).filter(|list| !list.is_empty())).into();
        [
            match peer.online {
                true => format!("● {name}").fg(colour_of(name)),
                false => format!("○ {name}").dim(),
            },
            if peer.online { "now".into() } else { age(peer.last_seen).into() },
            or_dash(peer.harness.as_ref()).into(),
            or_dash(peer.role.as_ref()).into(),
            if peer.unread > 0 { peer.unread.to_string().yellow() } else { "0".dim() },
            list(held.join(" ")),
            list(peer.reserved.join(" ")),
            or_dash(peer.status.as_ref()).into(),
        ]
    };
    let rows = app.project.peers.items.iter().map(cells).collect();
    draw(frame, area, AGENTS, rows, &mut app.project.peers);
}

pub fn tasks(frame: &mut Frame, area: Rect, tasks: &mut Listing<Task>) {
    let agent = |handle: &str| short(handle).to_owned().fg(colour_of(handle));
    let cells = |task: &Task| {
        let awaited = match (task.state, &task.reviewer) {
            (TaskState::Blocked, _) => format!("(after {}) ", task.after.join(" ")),
            (TaskState::Review, Some(reviewer)) => format!("(awaits {}) ", short(reviewer)),
            _ => String::new(),
        };
        let subject = Span::from(awaited + task.subject.as_str());
        [
            task.task_id.clone().into(),
            task.state.to_string().fg(state_colour(task.state)),
            age(task.updated_at).into(),
            format!("#{}", task.room).into(),
            agent(&task.asker),
            task.holder.as_deref().map_or("-".into(), agent),
            if task.state.is_closed() { subject.dim() } else { subject },
        ]
    };
    let rows = tasks.items.iter().map(cells).collect();
    draw(frame, area, TASKS, rows, tasks);
}

pub fn choices(frame: &mut Frame, area: Rect, choices: &mut Listing<Choice>) {
    let cells = |choice: &Choice| match choice {
        Choice::Project(project) => [project.to_string().into(), "".into()],
        Choice::Room(room, topic) => [super::room_name(room.as_ref()).into(), topic.clone().dim()],
        Choice::Harness(harness, state) => [harness.title().into(), Span::from(*state).dim()],
    };
    let rows = choices.items.iter().map(cells).collect();
    draw(frame, area, [("", 65, 0), ("", 0, 0)], rows, choices);
}

fn draw<T, const N: usize>(
    frame: &mut Frame,
    area: Rect,
    columns: [Column; N],
    rows: Vec<[Span<'static>; N]>,
    listing: &mut Listing<T>,
) {
    let mut left = usize::from(area.width);
    let mut shown = Vec::new();
    for (index, (heading, widest, from_width)) in columns.into_iter().enumerate() {
        if area.width >= from_width {
            let cells = rows.iter().map(|row| Span::from(one_line(&row[index].content)).width());
            let needed = || cells.max().unwrap_or(0).min(widest).max(heading.len());
            let width = if index + 1 == N { left } else { needed().min(left) };
            left = left.saturating_sub(width + GAP);
            shown.push((index, width));
        }
    }
    let row = |(position, cells): (usize, &[Span<'static>; N])| {
        // Colours in reverse video would make a striped bar.
        let is_selected = position == listing.selected;
        Row::new(shown.iter().map(|&(index, width)| {
            let style = if is_selected { Style::new() } else { cells[index].style };
            Span::styled(clipped(&cells[index].content, width), style)
        }))
    };
    let widths = shown.iter().map(|&(_, width)| width as u16);
    let mut table = Table::new(rows.iter().enumerate().map(row), widths)
        .column_spacing(GAP as u16)
        .row_highlight_style(Style::new().reversed());
    if !columns[0].0.is_empty() {
        table = table.header(Row::new(shown.iter().map(|&(index, _)| columns[index].0)).dim());
    }
    let mut state = TableState::new().with_offset(listing.top).with_selected(listing.selected);
    frame.render_stateful_widget(table, area, &mut state);
    listing.top = state.offset();
}
