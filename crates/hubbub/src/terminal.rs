//! All that a command prints passes through here, where other people's text is made harmless: it
//! cannot move the cursor, reorder a line, or start a line of its own.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::path::Path;

use hubbub_model::catalog::is_active;
use hubbub_model::{Moment, Row};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Stdout was closed, as by `head`. That ends a command without a complaint.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct ReaderGone;

/// Writes each active character but those `kept` as `\uXXXX`, which is also how JSON spells it.
fn escaped(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) && !kept.contains(&character) {
            let _ = write!(shown, "\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn one_line(text: &str) -> String {
    escaped(text, &[])
}

fn lines(text: impl Display) -> String {
    escaped(&format!("{text}\n"), &['\n', '\t'])
}

/// By the `NO_COLOR` convention.
pub fn allows_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Prints data on stdout.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    match io::stdout().write_all(lines(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        written => Ok(written?),
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string(value)?)
}

/// Tells the person something on stderr.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(lines(text).as_bytes());
}

/// Aligned columns under their headings.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<_> = std::iter::once(headings.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            cell.clone() + " ".repeat(width + 2 - cell.width()).as_str()
        };
        let cells = row.iter().zip(widths).map(padded);
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub fn yes_no(flag: bool) -> String {
    if flag { "yes" } else { "no" }.to_owned()
}

pub fn commas(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

pub fn local_time(moment: Moment) -> String {
    let instant = i64::try_from(moment.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    or_dash(instant.map(|instant| instant.to_zoned_datetime(TimeZone::system()).strftime("%F %T")))
}

/// A path as one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if plain { path.into_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

/// A row. Only its first line starts at the margin, and the sender writes nothing before the colon.
pub fn row(row: &Row) -> String {
    let mut text = format!("{} {} #{} {}", row.seq, local_time(row.at), row.room, row.from);
    let others: Vec<_> = row.audience.iter().filter(|agent| **agent != row.from).collect();
    if !row.audience.is_empty() {
        let to = if others.is_empty() { row.from.clone() } else { commas(&others) };
        let _ = write!(text, " -> {to}");
    }
    if let Some(seq) = row.reply_to {
        let _ = write!(text, " (re {seq})");
    }
    if let Some(task) = &row.task_id {
        let act = row.act.map(|act| format!("{act} ")).unwrap_or_default();
        let assignee = row.assignee.as_ref().map(|it| format!(" to {it}")).unwrap_or_default();
        let _ = write!(text, " ({act}{task}{assignee})");
    }
    text.push_str(": ");
    if let Some(subject) = &row.subject {
        let _ = write!(text, "[{}] ", one_line(subject));
    }
    let body = row.snippet.as_ref().unwrap_or(&row.body);
    text += &body.lines().map(|line| escaped(line, &['\t'])).collect::<Vec<_>>().join("\n  | ");
    let pointers = row.subject_ref.iter().chain(&row.refs).cloned();
    let labels: Vec<_> = pointers.chain(row.tags.iter().map(|tag| format!("#{tag}"))).collect();
    let files = row
        .files
        .iter()
        .map(|file| format!("file {} {} ({} bytes)", file.id, file.name, file.size));
    for line in (!labels.is_empty()).then(|| labels.join(" ")).into_iter().chain(files) {
        let _ = write!(text, "\n  + {}", one_line(&line));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACTIVE: &str = "a\u{1b}[2J\u{9b}1m\u{7f}\u{8}\rb\u{202e}\u{2028}\u{85}";

    #[test]
    fn json_stays_the_same_value_without_an_active_character() {
        let printed = lines(serde_json::to_string(ACTIVE).unwrap());
        assert!(!printed.trim_end().contains(is_active), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), ACTIVE);
    }

    #[test]
    fn a_cell_stays_on_its_line() {
        let rows = [["kim".to_owned(), "a\nb".to_owned()]];
        assert_eq!(table(["AGENT", "ROLE"], rows), "AGENT  ROLE\nkim    a\\u000ab");
    }

    #[test]
    fn a_wide_character_takes_two_columns() {
        let rows = [["界界".to_owned(), "b".to_owned()]];
        assert_eq!(table(["A", "B"], rows), "A     B\n界界  b");
    }

    #[test]
    fn a_path_with_spaces_is_one_word() {
        assert_eq!(shell_word(Path::new("/a/b.token")), "/a/b.token");
        assert_eq!(shell_word(Path::new("/kim's files/t")), r"'/kim'\''s files/t'");
    }
}
