//! Projects and rooms, beside the log.

use hubbub_model::ops::RoomInfo;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{List, ListState};

use super::text::clipped;
use super::{pane, room_name};
use crate::commands::dashboard::app::App;

pub const COLUMNS: u16 = 22;
const NAME_COLUMNS: usize = COLUMNS as usize - 4;
const PROJECT_LINES_MAX: usize = 5;

pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let projects = app.projects.as_deref().unwrap_or_default();
    let height = Constraint::Length(projects.len().clamp(1, PROJECT_LINES_MAX) as u16 + 2);
    let [top, rest] = Layout::vertical([height, Constraint::Fill(1)]).areas(area);
    let current = projects.iter().position(|it| Some(it) == app.place.project.as_ref());
    let names = projects.iter().map(|name| clipped(name.as_str(), NAME_COLUMNS).into());
    list(frame, top, "Projects", names.collect(), current);

    let rooms = &app.project.rooms;
    let room = |RoomInfo { room, last_seq, .. }: &RoomInfo| {
        let is_shown = app.place.room.as_ref().is_none_or(|shown| shown == room);
        let has_news = !is_shown && *last_seq > app.project.seen.get(room).copied().unwrap_or(0);
        let name = clipped(&room_name(Some(room)), NAME_COLUMNS - 2);
        if has_news { Line::from(vec![name.bold(), " ●".yellow()]) } else { name.into() }
    };
    let current = match &app.place.room {
        None => Some(0),
        Some(name) => rooms.iter().position(|it| it.room == *name).map(|index| index + 1),
    };
    let names = [room_name(None).into()].into_iter().chain(rooms.iter().map(room));
    list(frame, rest, "Rooms", names.collect(), current);
}

fn list(frame: &mut Frame, area: Rect, title: &str, lines: Vec<Line>, current: Option<usize>) {
    let list = List::new(lines).block(pane(title, area)).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(current));
}
