//! Other people's text, made harmless and fitted to the screen. All of it passes through here.

use std::time::SystemTime;

use hubbub_model::Moment;
use hubbub_model::task::{Act, TaskState};
use ratatui::style::Color;
use textwrap::{Options, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::{local_time, one_line};

const TAB: &str = "    ";
const PALETTE: [Color; 5] =
    [Color::Cyan, Color::Green, Color::Magenta, Color::Yellow, Color::LightBlue];

/// One line of at most `width` columns.
pub fn clipped(text: &str, width: usize) -> String {
    let mut line = one_line(text);
    if line.width() <= width {
        return line;
    }
    let mut used = 0;
    let end = line.find(|character: char| {
        used += character.width().unwrap_or(0);
        used >= width
    });
    line.truncate(end.unwrap_or(line.len()));
    line + if width > 0 { "…" } else { "" }
}

/// Lines of at most `width` columns, broken between words where there are any.
pub fn wrapped(text: &str, width: usize) -> impl Iterator<Item = String> {
    text.lines().flat_map(move |line| {
        let line = one_line(&line.replace('\t', TAB));
        // A hyphen is more often in a path or an option than between words.
        let options = Options::new(width.max(2)).word_splitter(WordSplitter::NoHyphenation);
        let lines = textwrap::wrap(&line, options);
        lines.into_iter().map(String::from).collect::<Vec<_>>()
    })
}

/// A field's text, broken wherever a line is full, and the line and column of its cursor.
pub fn folded(text: &str, cursor: usize, width: usize) -> (Vec<String>, (usize, usize)) {
    let (mut lines, mut line, mut used, mut place) = (Vec::new(), String::new(), 0, (0, 0));
    // The space at the end makes room for the cursor.
    for (index, character) in text.chars().chain([' ']).enumerate() {
        let shown = match character {
            '\n' => " ".to_owned(),
            '\t' => TAB.to_owned(),
            _ => one_line(character.encode_utf8(&mut [0; 4])),
        };
        if used > 0 && used + shown.width() > width {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        if index == cursor {
            place = (lines.len(), used);
        }
        line += &shown;
        used += shown.width();
        if character == '\n' {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
    }
    lines.push(line);
    (lines, place)
}

/// A handle without its project.
pub fn short(handle: &str) -> &str {
    hubbub_model::Handle::without_project(handle)
}

/// The time of day, with the date unless that is today's.
pub fn clock(at: Moment) -> String {
    let (then, now) = (local_time(at), local_time(SystemTime::now().into()));
    match then.split_once(' ') {
        Some((date, time)) if now.starts_with(date) => time.to_owned(),
        _ => then,
    }
}

pub fn age(at: Moment) -> String {
    match Moment::from(SystemTime::now()).since(at).as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// An agent has the same colour everywhere.
pub fn colour_of(handle: &str) -> Color {
    PALETTE[short(handle).bytes().map(usize::from).sum::<usize>() % PALETTE.len()]
}

pub fn state_colour(state: TaskState) -> Color {
    match state {
        TaskState::Open => Color::Yellow,
        TaskState::Claimed => Color::Cyan,
        TaskState::Review => Color::Magenta,
        TaskState::Done => Color::Green,
        TaskState::Failed => Color::Red,
        TaskState::Blocked | TaskState::Cancelled => Color::Reset,
    }
}

pub fn act_colour(act: Act) -> Color {
    match act {
        Act::Ask => Color::Yellow,
        Act::Ack | Act::Delegate => Color::Cyan,
        Act::Review => Color::Magenta,
        Act::Approve | Act::Done => Color::Green,
        Act::Deny | Act::Fail | Act::Cancel => Color::Red,
    }
}
