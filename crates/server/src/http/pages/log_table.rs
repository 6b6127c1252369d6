//! The rows of `/log`. A cell links to the filter that it suggests.

use hubbub_model::ops::LogPage;
use hubbub_model::{Handle, Row};
use maud::{Markup, html};

use super::log::Filters;

const HEADINGS: [&str; 12] = [
    "Row",
    "Time (UTC)",
    "Room",
    "From",
    "Act",
    "Task",
    "Audience",
    "Subject",
    "Body",
    "Tags",
    "Files",
    "Unread by",
];
/// Among other rows, a longer body is cut, and links to its row.
const BODY_CHARS_MAX: usize = 2000;

pub fn table(page: &LogPage, filters: &Filters) -> Markup {
    let is_alone = page.messages.len() == 1;
    html! {
        div.scrolls tabindex="0" role="region" aria-label="Rows, newest first" {
            table {
                thead { tr { @for heading in HEADINGS { th scope="col" { (heading) } } } }
                tbody { @for row in page.messages.iter().rev() { (line(row, filters, is_alone)) } }
            }
        }
        @match (page.messages.is_empty(), page.next) {
            (true, None) => p.nothing { "No rows." },
            (true, Some(_)) => p.nothing {
                "No match in this stretch of the log. The next page reads on."
            },
            _ => {},
        }
    }
}

fn line(row: &Row, filters: &Filters, is_whole: bool) -> Markup {
    let (link, time) = (filters.only("seq", row.seq), row.at.to_string());
    let cut = row.body.char_indices().nth(BODY_CHARS_MAX).filter(|_| !is_whole);
    let body = cut.map_or(&*row.body, |(end, _)| &row.body[..end]);
    let names = |handles: &[String]| {
        html! {
            @for it in handles { span.name { (Handle::without_project(it)) } " " }
        }
    };
    html! {
        tr id={ "row-" (row.seq) } {
            th scope="row" { a href=(link) { (row.seq) } }
            td { time datetime=(time) { (time.get(..19).unwrap_or(&time).replace('T', " ")) } }
            td { a href=(filters.with("room", &row.room)) { (row.room) } }
            td { a.name href=(filters.with("from", &row.from)) title=(row.from) {
                (Handle::without_project(&row.from))
            } }
            td { @if let Some(act) = row.act {
                a.pill data-tone=(act) href=(filters.with("act", act)) { (act) }
            } }
            td {
                @if let Some(task) = &row.task_id { a href=(filters.with("task", task)) { (task) } }
            }
            td.audience { (names(&row.audience)) }
            td.subject {
                @if let Some(subject) = &row.subject { bdi { (in_order(subject)) } " " }
                @if let Some(it) = &row.subject_ref {
                    a href=(filters.with("subject_ref", it)) { bdi { (it) } }
                }
            }
            td.text {
                @if let Some(seq) = row.reply_to {
                    a.muted href=(filters.only("seq", seq)) { "Reply to " (seq) }
                }
                div dir="auto" { (in_order(body)) }
                @if cut.is_some() { a href=(link) { "Show all" } }
            }
            td {
                @for tag in &row.tags {
                    a.tag href=(filters.with("tag", tag)) { bdi { (tag) } } " "
                }
            }
            td { @for file in &row.files {
                a.tag href={ "/api/files/" (file.id) "?project=" (filters.project) } {
                    bdi { (file.name) }
                } " "
            } }
            td.unread.muted { (names(row.unread_by.as_deref().unwrap_or_default())) }
        }
    }
}

/// An override of direction would show a person other words than an agent reads.
fn in_order(text: &str) -> String {
    text.replace(['\u{202d}', '\u{202e}'], "\u{fffd}")
}
