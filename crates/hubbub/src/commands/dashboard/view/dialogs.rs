//! Forms and the pager.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Padding};

use super::text::{clipped, folded, wrapped};
use super::{pane, rows};
use crate::commands::dashboard::app::Pager;
use crate::commands::dashboard::form::{Form, Kind};

const FIELD_LINES_MAX: usize = 6;
const ERROR_LINES_MAX: usize = 4;
const LABEL_COLUMNS: usize = 7;

/// A field's label, and what it shows while it is empty.
fn words(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Url => ("URL", "one or more nodes, with commas between them"),
        Kind::Token => ("Token", "type or paste it"),
        Kind::Room => ("Name", "letters, digits, - and _"),
        Kind::Topic => ("Topic", "optional"),
        Kind::To => ("To", "agents, such as reviewer or kim.reviewer"),
        Kind::Assignee => ("For", "an agent, or empty for whoever claims it"),
        Kind::Body => ("Text", ""),
    }
}

/// Draws the form at the foot of `area`, and returns what is left above it.
pub fn form(frame: &mut Frame, area: Rect, form: &Form) -> Rect {
    let block = pane(&form.title, area).border_style(Color::Cyan);
    let width = usize::from(block.inner(area).width);
    let (mut lines, mut cursor) = (Vec::new(), (0, 0));
    for (index, field) in form.fields.iter().enumerate() {
        let (label, hint) = words(field.kind);
        let text = match field.kind {
            Kind::Token => "•".repeat(field.input.value().chars().count()),
            _ => field.input.value().to_owned(),
        };
        let (all, (line, column)) =
            folded(&text, field.input.cursor(), width.saturating_sub(LABEL_COLUMNS));
        let top = (line + 1).saturating_sub(FIELD_LINES_MAX);
        if index == form.focus {
            cursor = (lines.len() + line - top, LABEL_COLUMNS + column);
        }
        for (number, line) in all.into_iter().skip(top).take(FIELD_LINES_MAX).enumerate() {
            let label = format!("{:LABEL_COLUMNS$}", if number == 0 { label } else { "" });
            let label = if index == form.focus { label.bold() } else { label.dim() };
            let content = if text.is_empty() { hint.dim() } else { line.into() };
            lines.push(Line::from(vec![label, content]));
        }
    }
    let error = wrapped(form.error.as_deref().unwrap_or_default(), width).take(ERROR_LINES_MAX);
    lines.extend(error.map(|line| Line::from(line).red()));
    let height = Constraint::Length(lines.len() as u16 + 2);
    let [above, own] = Layout::vertical([Constraint::Fill(1), height]).areas(area);
    let inner = block.inner(own);
    let hidden = (cursor.0 + 1).saturating_sub(usize::from(inner.height));
    frame.render_widget(block, own);
    frame.render_widget(Text::from_iter(lines.into_iter().skip(hidden)), inner);
    let (line, column) = (cursor.0.saturating_sub(hidden) as u16, cursor.1 as u16);
    frame.set_cursor_position((inner.x + column.min(inner.width), inner.y + line));
    above
}

/// It has no sides, so that its text can be selected with a mouse.
pub fn pager(frame: &mut Frame, area: Rect, pager: &mut Pager) {
    let title = clipped(&pager.title, usize::from(area.width.saturating_sub(4)));
    let block =
        Block::new().borders(Borders::TOP | Borders::BOTTOM).padding(Padding::horizontal(1));
    let block = block.border_style(Style::new().dim());
    let block = block.title(format!(" {title} ").bold().not_dim());
    let inner = block.inner(area);
    let (width, height) = (usize::from(inner.width), usize::from(inner.height));
    pager.wrapped.take_if(|(wrapped_for, _)| *wrapped_for != inner.width);
    let (_, lines) = pager.wrapped.get_or_insert_with(|| {
        let rows = pager.rows.iter().flat_map(|row| rows::lines(row, width, usize::MAX, true));
        let gap = (!pager.rows.is_empty()).then(Line::default);
        (inner.width, rows.chain(gap).chain(wrapped(&pager.text, width).map(Line::from)).collect())
    });
    pager.top = pager.top.min(lines.len().saturating_sub(height));
    let below = lines.len().saturating_sub(pager.top + height);
    let more = if below > 0 { format!(" ↓ {below} more ") } else { String::new() };
    frame.render_widget(block.title_bottom(Line::from(more).right_aligned()), area);
    frame.render_widget(Text::from_iter(lines.iter().skip(pager.top).take(height).cloned()), inner);
}
