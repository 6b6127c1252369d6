//! `GET /log`: `read_log` as a page that needs no JavaScript. Its query is that tool's arguments,
//! and `seq` for one row.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use http::request::Parts;
use hubbub_bus::Caller;
use hubbub_model::ops::{Common, ListRooms, LogPage, Operation, ReadLog, Whoami};
use hubbub_model::schema::Object;
use hubbub_model::task::Act;
use hubbub_model::{Code, Error, Name, Result, arguments};
use maud::{Markup, html};

use super::{frame, log_table};
use crate::http::{Shared, reply, request, rest};
use crate::table;

const PLACES: [&str; 3] = ["before", "after", "seq"];

/// The filters in force, from which the page's links are made.
pub struct Filters {
    pub project: Name,
    typed: Object,
}

impl Filters {
    fn get(&self, name: &str) -> &str {
        self.typed.get(name).and_then(|value| value.as_str()).unwrap_or_default()
    }

    fn url<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("project", self.project.as_str());
        query.extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()));
        format!("/log?{}", query.finish())
    }

    /// These filters and one more, from the newest row on unless that one says otherwise.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let kept = self.typed.keys().filter(|it| *it != name && !PLACES.contains(&it.as_str()));
        self.url(kept.map(|it| (it.as_str(), self.get(it))).chain([(name, &*value.to_string())]))
    }

    pub fn only(&self, name: &str, value: impl ToString) -> String {
        self.url([(name, &*value.to_string())])
    }
}

pub async fn page(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    frame::or_refusal(&head, log(&shared, &head).await)
}

async fn log(shared: &Shared, head: &Parts) -> Result<Response> {
    let (caller, typed) = rest::from_query(shared, head).await?;
    let project = match request::defaults(head, |_, _| Ok(()))?.project {
        Some(named) => named,
        None => {
            match &shared.bus.call(&caller, Common::default(), Whoami::default()).await?.projects[..]
            {
                [only] => only.clone(),
                several => return Ok(choice(several)),
            }
        }
    };
    let common = Common { project: Some(project.clone()), ..Common::default() };
    let all = ListRooms { limit: Some(shared.bus.limits().page_rows_max), cursor: None };
    let filters = Filters { project, typed };
    let (rooms, rows) = tokio::join!(
        shared.bus.call(&caller, common.clone(), all),
        read(shared, &caller, common, &filters)
    );
    let rooms: Vec<Name> = rooms?.rooms.into_iter().map(|it| it.room).collect();
    let body = html! {
        body.log {
            header.bar {
                (frame::brand())
                h1 { "Log of " (filters.project) }
                a.button href={ "/?project=" (filters.project) } { "Dashboard" }
            }
            main {
                (form(&filters, &rooms))
                @match &rows {
                    Ok(page) => { (log_table::table(page, &filters)) (paging(page, &filters)) }
                    Err(error) => (frame::problem(error)),
                }
            }
        }
    };
    let page = frame::page(&format!("Log of {} · hubbub", filters.project), html! {}, body);
    Ok(match rows {
        Ok(_) => page,
        Err(error) => reply::refusing(error.code, page),
    })
}

async fn read(shared: &Shared, caller: &Caller, at: Common, filters: &Filters) -> Result<LogPage> {
    let mut typed = filters.typed.clone();
    typed.remove("seq");
    let (_, asked) = arguments::parse::<ReadLog>(&table::find(ReadLog::NAME)?.input_schema, typed)?;
    if filters.get("seq").is_empty() {
        return shared.bus.call(caller, at, asked).await;
    }
    let no_row = |code| Error { code, message: "No row that you can read has that `seq`.".into() };
    let seq: u64 = filters.get("seq").parse().map_err(|_| no_row(Code::InvalidArgument))?;
    let (after, before) = (Some(seq.saturating_sub(1)), Some(seq.saturating_add(1)));
    let page = shared.bus.call(caller, at, ReadLog { after, before, ..asked }).await?;
    if page.messages.is_empty() { Err(no_row(Code::NotFound)) } else { Ok(page) }
}

fn choice(projects: &[Name]) -> Response {
    let content = html! {
        @if projects.is_empty() { p { "This token reaches no project." } }
        div.stack {
            @for project in projects { a.button href={ "/log?project=" (project) } { (project) } }
        }
    };
    frame::card("Choose a project", content)
}

fn form(filters: &Filters, rooms: &[Name]) -> Markup {
    let select = |label: &str, name: &str, options: Vec<String>| {
        html! {
            label { (label) select name=(name) {
                option value="" { "Any" }
                @for option in options { option selected[option == filters.get(name)] { (option) } }
            } }
        }
    };
    let texts = [
        ("From", "from", "reviewer"),
        ("Task", "task", "t42"),
        ("Tag", "tag", ""),
        ("Subject ref", "subject_ref", "#46"),
        ("Since", "since", "2h, or a date"),
        ("Text", "text", ""),
    ];
    html! {
        form.filters action="/log" role="search" {
            input type="hidden" name="project" value=(filters.project);
            (select("Room", "room", rooms.iter().map(Name::to_string).collect()))
            (select("Act", "act", Act::ALL.iter().map(Act::to_string).collect()))
            @for (label, name, example) in texts {
                label { (label) input name=(name) value=(filters.get(name)) placeholder=(example); }
            }
            button.primary { "Filter" }
            a.button href=(filters.url([])) { "Clear" }
        }
    }
}

fn paging(page: &LogPage, filters: &Filters) -> Markup {
    let place = |name| filters.get(name).parse::<u64>().ok();
    let (first, last) = (page.messages.first(), page.messages.last());
    let (newer, older) = match (place("seq"), place("after")) {
        (Some(seq), _) => (Some(seq), Some(seq)),
        (None, Some(after)) => {
            (page.next, Some(first.map_or(after.saturating_add(1), |row| row.seq)))
        }
        (None, None) => {
            let newer = |before: u64| last.map_or(before.saturating_sub(1), |row| row.seq);
            (place("before").map(newer), page.next)
        }
    };
    html! {
        nav.paging aria-label="Pages" {
            a.button href=(filters.with("before", "")) { "Newest" }
            @if let Some(seq) = newer {
                a.button rel="prev" href=(filters.with("after", seq)) { "Newer" }
            }
            @if let Some(seq) = older {
                a.button rel="next" href=(filters.with("before", seq)) { "Older" }
            }
            a.button href=(filters.with("after", 0)) { "Oldest" }
        }
    }
}
