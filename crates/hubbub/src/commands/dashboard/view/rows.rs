//! The log. Only a row's first line starts at the margin, so a body cannot pass for another row.

use std::collections::VecDeque;
use std::rc::Rc;

use hubbub_model::Row;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};

use super::text::{act_colour, clipped, clock, colour_of, short, wrapped};
use crate::commands::dashboard::log::Log;
use crate::progress::size;
use crate::terminal::one_line;

/// The most lines of one row in the log, its heading included.
const PREVIEW_LINES: usize = 8;
const MARGIN: &str = "  │ ";
const MARGIN_COLUMNS: usize = 4;

pub fn draw(frame: &mut Frame, area: Rect, log: &mut Log, names_rooms: bool) {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let preview = |row: &Row| lines(row, width, PREVIEW_LINES.min(height), names_rooms);
    let (rows, selected, bottom) = match &mut log.held {
        None => (&log.rows, None, log.rows.len().saturating_sub(1)),
        Some(held) => {
            // The view moves only as far as it must to show the selected row.
            let mut used = 0;
            let fitting = held.rows.range(held.selected..).take_while(|row| {
                used += preview(row).len();
                used <= height
            });
            let lowest = held.selected + fitting.count().saturating_sub(1);
            held.bottom = held.bottom.clamp(held.selected, lowest);
            (&held.rows, Some(held.selected), held.bottom)
        }
    };
    let shown = |(index, row): (usize, &Rc<Row>)| {
        let mut lines = preview(row);
        if Some(index) == selected {
            lines[0] = highlighted(&lines[0], width);
        }
        lines
    };
    let upwards = rows.iter().enumerate().take(bottom + 1).rev();
    let mut screen: VecDeque<_> =
        upwards.flat_map(|row| shown(row).into_iter().rev()).take(height).collect();
    screen.make_contiguous().reverse();
    let below = rows.iter().enumerate().skip(bottom + 1).flat_map(shown);
    screen.extend(below.take(height - screen.len()));
    frame.render_widget(Text::from(Vec::from(screen)), area);
}

fn highlighted(line: &Line, width: usize) -> Line<'static> {
    let padding = " ".repeat(width.saturating_sub(line.width()));
    Line::from(format!("{line}{padding}")).reversed()
}

/// A heading and what the row says, in at most `lines_max` lines, or else two.
pub fn lines(row: &Row, width: usize, lines_max: usize, names_room: bool) -> Vec<Line<'static>> {
    let width = width.saturating_sub(MARGIN_COLUMNS);
    // No more of a long body is wrapped than could be shown, even if it were all combining marks.
    let bytes_max = lines_max.saturating_mul(width.max(1)).saturating_mul(8);
    let body = &row.body[..row.body.floor_char_boundary(bytes_max)];
    let subject = row.subject.iter().map(|subject| clipped(subject, width).bold());
    let pointers = row.subject_ref.iter().chain(&row.refs).cloned();
    let labels: Vec<_> = pointers.chain(row.tags.iter().map(|tag| format!("#{tag}"))).collect();
    let labels = labels.join(" ");
    let files =
        row.files.iter().map(|it| format!("file {} {} ({})", it.id, it.name, size(it.size)));
    let mut content: Vec<Span> = (subject.chain(wrapped(body, width).map(Span::from)))
        .chain(wrapped(&labels, width).map(|line| line.dim()))
        .chain(files.map(|file| clipped(&file, width).dim()))
        .take(lines_max)
        .collect();
    if content.len() >= lines_max || body.len() < row.body.len() || row.next_offset.is_some() {
        content.truncate(lines_max.saturating_sub(2));
        content.push("… select it and press Enter for the rest".dim());
    }
    let content = content.into_iter().map(|span| Line::from(vec![MARGIN.dim(), span]));
    [heading(row, names_room)].into_iter().chain(content).collect()
}

fn heading(row: &Row, names_room: bool) -> Line<'static> {
    let name = |handle: &str| one_line(short(handle));
    let mut parts = vec![clock(row.at).dim()];
    parts.extend(names_room.then(|| format!("#{}", row.room).dim()));
    parts.push(name(&row.from).fg(colour_of(&row.from)).bold());
    if !row.audience.is_empty() {
        let others: Vec<_> =
            row.audience.iter().filter(|it| **it != row.from).map(|it| name(it)).collect();
        let to = if others.is_empty() { name(&row.from) } else { others.join(", ") };
        parts.push(format!("→ {to}").italic());
    }
    parts.extend(row.act.map(|act| format!("[{act}]").fg(act_colour(act))));
    parts.extend(row.task_id.as_deref().map(|id| one_line(id).into()));
    parts.extend(row.assignee.as_deref().map(|agent| format!("for {}", name(agent)).into()));
    parts.push(format!("· {}", row.seq).dim());
    parts.extend(row.reply_to.map(|seq| format!("re {seq}").dim()));
    parts.into_iter().flat_map(|part| [part, " ".into()]).collect()
}
