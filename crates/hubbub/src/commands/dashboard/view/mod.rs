//! Draws the app: a header, a pane for the tab or a dialog, and a footer of keys. It uses the
//! terminal's own colours, and nothing is told by colour alone.

mod dialogs;
mod rows;
mod sidebar;
mod tables;
pub(super) mod text;

use hubbub_model::ops::Selection;
use hubbub_model::{Code, Name};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, BorderType, Padding};

pub use self::text::short;
use self::text::{clipped, wrapped};
use super::app::{App, Dialog, Link, Tab};
use super::feed::{ITEMS_MAX, TASKS_MAX};
use super::form::Purpose;

const SIDEBAR_FROM_COLUMNS: u16 = 76;
const MESSAGE_LINES_MAX: usize = 3;

const WELCOME: &str = "\
Give a node's URL and your token. They are tested, and saved only if they work.

A token comes from your admin:  hubbub token create --account YOU
With no node yet, press Esc and run one:  hubbub serve";
const NO_PROJECT: &str = "\
This token reaches no project.

Ask an owner to add you, or make one:  hubbub project create NAME";
const GETTING_AN_AGENT: &str = "\
a  adds hubbub to Claude Code, Codex or another harness
c  copies a prompt that makes an agent join";

pub fn draw(frame: &mut Frame, app: &mut App) {
    let width = usize::from(frame.area().width);
    let (banner, footer) = (banner(app, width), footer(app, width));
    let lines = |text: &Text| Constraint::Length(text.height() as u16);
    let heights = [Constraint::Length(1), lines(&banner), Constraint::Fill(1), lines(&footer)];
    let [top, below_top, mut main, foot] = Layout::vertical(heights).areas(frame.area());
    header(frame, top, app);
    frame.render_widget(banner, below_top);
    frame.render_widget(footer, foot);
    app.page_lines = main.height.saturating_sub(2);
    match &mut app.dialog {
        Some(Dialog::Pager(pager)) => return dialogs::pager(frame, main, pager),
        Some(Dialog::Picker(title, choices)) => {
            let inner = boxed(frame, main, pane(title, main));
            return tables::choices(frame, inner, choices);
        }
        Some(Dialog::Form(form)) if matches!(form.purpose, Purpose::LogIn) => {
            let [card] = Layout::vertical([Constraint::Max(13)]).areas(main);
            let above = dialogs::form(frame, card, form);
            let inner = boxed(frame, above, pane("Connect to hubbub", above));
            return advice(frame, inner, WELCOME);
        }
        Some(Dialog::Form(form)) => main = dialogs::form(frame, main, form),
        None => {}
    }
    if app.place.project.is_none() && app.projects.is_some() {
        let inner = boxed(frame, main, pane("Projects", main));
        return advice(frame, inner, NO_PROJECT);
    }
    match app.tab {
        Tab::Log => log(frame, main, app),
        Tab::Agents => agents(frame, main, app),
        Tab::Tasks => tasks(frame, main, app),
    }
}

fn pane(title: &str, area: Rect) -> Block<'static> {
    let title = clipped(title, usize::from(area.width.saturating_sub(4)));
    let block = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1));
    block.border_style(Style::new().dim()).title(format!(" {title} ").bold().not_dim())
}

/// Draws the pane, and returns its inside.
fn boxed(frame: &mut Frame, area: Rect, pane: Block) -> Rect {
    frame.render_widget(&pane, area);
    pane.inner(area)
}

fn advice(frame: &mut Frame, area: Rect, text: &str) {
    let lines = [String::new()].into_iter().chain(wrapped(text, usize::from(area.width)));
    frame.render_widget(Text::from_iter(lines), area);
}

fn room_name(room: Option<&Name>) -> String {
    room.map_or_else(|| "All rooms".to_owned(), |room| format!("#{room}"))
}

fn log(frame: &mut Frame, mut area: Rect, app: &mut App) {
    if area.width >= SIDEBAR_FROM_COLUMNS {
        let widths = [Constraint::Length(sidebar::COLUMNS), Constraint::Fill(1)];
        let [side, rest] = Layout::horizontal(widths).areas(area);
        sidebar::draw(frame, side, app);
        area = rest;
    }
    let room = app.place.room.as_ref();
    let about = app.project.rooms.iter().find(|it| Some(&it.room) == room);
    let topic = about.and_then(|it| it.topic.as_ref()).map(|topic| format!(" · {topic}"));
    let mut block = pane(&(room_name(room) + topic.unwrap_or_default().as_str()), area);
    if let Some(held) = &app.log.held {
        let newer = if held.newer > 0 { format!("{} new · ", held.newer) } else { String::new() };
        let paused = format!(" paused · {newer}Esc follows ").yellow().not_dim();
        block = block.title_bottom(Line::from(paused).right_aligned());
    }
    let inner = boxed(frame, area, block);
    if app.log.is_loaded && app.log.rows.is_empty() && app.log.held.is_none() {
        let empty = format!("No messages yet.\n\n{GETTING_AN_AGENT}\nm  writes the first message");
        advice(frame, inner, &empty);
    } else {
        rows::draw(frame, inner, &mut app.log, room.is_none());
    }
}

fn agents(frame: &mut Frame, area: Rect, app: &mut App) {
    let count = app.project.peers.items.len();
    let cut = if count == ITEMS_MAX { format!(" · the first {count}") } else { String::new() };
    let inner = boxed(frame, area, pane(&format!("Agents{cut}"), area));
    if count > 0 {
        tables::agents(frame, inner, app);
    } else if app.project.is_loaded {
        advice(frame, inner, &format!("No agent has joined yet.\n\n{GETTING_AN_AGENT}"));
    }
}

fn tasks(frame: &mut Frame, area: Rect, app: &mut App) {
    let title = match app.place.tasks {
        Selection::All => "All tasks",
        Selection::Open => "Open tasks",
        Selection::Mine => "Your tasks",
        Selection::Unclosed => "Unclosed tasks",
    };
    let count = app.project.tasks.items.len();
    let cut = if count == TASKS_MAX { format!(" · the latest {count}") } else { String::new() };
    let inner = boxed(frame, area, pane(&format!("{title}{cut}"), area));
    if count > 0 {
        tables::tasks(frame, inner, &mut app.project.tasks);
    } else if app.project.is_loaded {
        advice(frame, inner, "No tasks here.\n\nt  asks for one\nf  changes which are shown");
    }
}

fn header(frame: &mut Frame, area: Rect, app: &App) {
    let mut left = Line::from(" hubbub ".bold());
    let Some(login) = &app.login else { return frame.render_widget(left, area) };
    if let Some(project) = &app.place.project {
        left.push_span(format!("{} ", clipped(project.as_str(), 20)).cyan().bold());
    }
    let (peers, tasks) = (&app.project.peers.items, &app.project.tasks.items);
    let online = peers.iter().filter(|peer| peer.online).count();
    let unclosed = tasks.iter().filter(|task| !task.state.is_closed()).count();
    let names = [
        "1 Log".into(),
        format!("2 Agents {online}/{}", peers.len()),
        format!("3 Tasks {unclosed}"),
    ];
    let state = match &app.link {
        Link::Connecting => " ○ connecting ".yellow(),
        Link::Live => " ● live ".green(),
        Link::Broken(_) => " ○ not live ".red(),
    };
    let tabs_columns: usize = names.iter().map(|name: &String| name.len() + 2).sum();
    let has_room = left.width() + tabs_columns + state.width() <= usize::from(area.width);
    for (tab, name) in Tab::ALL.into_iter().zip(names).filter(|_| has_room) {
        let name = Span::from(format!(" {name} "));
        left.push_span(if tab == app.tab { name.reversed().bold() } else { name });
    }
    let room = usize::from(area.width).saturating_sub(left.width() + state.width() + 1);
    let account = app.account.as_ref().map(Name::to_string).unwrap_or_default();
    let who = [format!("{account} at {}", login.nodes), account].into_iter();
    let who = who.filter(|_| app.account.is_some()).find(|who| who.len() <= room);
    frame.render_widget(left, area);
    let right = Line::from(vec![who.unwrap_or_default().dim(), state]);
    frame.render_widget(right.right_aligned(), area);
}

fn message(text: &str, width: usize) -> Text<'static> {
    let lines = wrapped(text, width.saturating_sub(2)).take(MESSAGE_LINES_MAX);
    lines.map(|line| format!(" {line}")).collect()
}

fn banner(app: &App, width: usize) -> Text<'static> {
    let is_logging_in =
        matches!(&app.dialog, Some(Dialog::Form(form)) if matches!(form.purpose, Purpose::LogIn));
    let (Link::Broken(error), false) = (&app.link, is_logging_in) else { return Text::default() };
    let lead = match error.code {
        Code::Unavailable => "No connection. Trying again.",
        Code::Unauthenticated | Code::PermissionDenied => "Refused. L logs in again.",
        _ => "Cannot show this. p and # choose another project or room.",
    };
    message(&format!("{lead} {error}"), width).red()
}

fn footer(app: &App, width: usize) -> Text<'static> {
    match &app.notice {
        _ if app.typed_ahead.is_some() => return message("Working…", width).dim(),
        Some(Ok(news)) => return message(news, width).green(),
        Some(Err(failure)) => return message(failure, width).red(),
        None => {}
    }
    let keys = match (&app.dialog, app.tab) {
        (Some(Dialog::Form(form)), _) => match form.purpose {
            Purpose::LogIn if app.login.is_none() => {
                "Enter test and save, Tab next field, Esc quit"
            }
            Purpose::LogIn => "Enter test and save, Tab next field, Esc cancel",
            Purpose::Room => "Enter go on, Esc cancel",
            Purpose::Message(_) if form.focus + 1 < form.fields.len() => "Enter next, Esc discard",
            Purpose::Message(_) => "Enter send, Alt-Enter new line, Esc discard",
        },
        (Some(Dialog::Picker(..)), _) => "↑↓ select, Enter choose, Esc cancel",
        (Some(Dialog::Pager(_)), _) => "↑↓ scroll, Esc close",
        (None, Tab::Log) if app.log.held.is_some() => {
            "? keys, q quit, Enter open, r reply, d direct message, Esc follow"
        }
        (None, Tab::Log) => {
            "? keys, q quit, m write, ↑ select, ←→ room, p project, n new room, c join prompt, \
             a add to harness"
        }
        (None, Tab::Agents) => "? keys, q quit, Enter open, d direct message, t give a task",
        (None, Tab::Tasks) => {
            "? keys, q quit, Enter open, t new, A approve, D deny, X cancel, f filter, r reply"
        }
    };
    let mut line = Line::default();
    for (key, what) in keys.split(", ").filter_map(|hint| hint.split_once(' ')) {
        let hint = [format!(" {key}").bold(), format!(" {what} ").dim()];
        if line.width() + hint.iter().map(Span::width).sum::<usize>() > width {
            break;
        }
        line.extend(hint);
    }
    line.into()
}
