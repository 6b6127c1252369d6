//! Keeps the dashboard up to date: it waits for rows, looks at the rest each second, and starts
//! over after a failure.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use hubbub_model::ops::{
    CheckMessages, ListPeers, ListRooms, Page, Peer, ProjectList, RoomInfo, Selection, Task,
    TaskFeed, Whoami,
};
use hubbub_model::{Error, Limits, Name, Result, Row};
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;

use super::app::Event;
use super::log::ROWS_MAX;
use crate::commands::{LONG_PAGE, Session, tasks};

pub const ITEMS_MAX: usize = 1000;
pub const TASKS_MAX: usize = 200;
/// Short, so that a node that hangs is soon left.
const WAIT_MS: u64 = 5_000;
/// Under load, rows come in a few large pages.
const PAGE_PAUSE: Duration = Duration::from_millis(30);
const SURVEY_PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// A reader that is this far behind jumps to the newest rows.
const BACKLOG_ROWS_MAX: usize = 5 * ROWS_MAX;

/// What is being watched.
#[derive(Debug, Clone)]
pub struct Place {
    pub project: Option<Name>,
    /// `None` is all rooms.
    pub room: Option<Name>,
    pub tasks: Selection,
}

pub enum News {
    Account(Name),
    Projects(Vec<Name>),
    Survey {
        rooms: Vec<RoomInfo>,
        peers: Vec<Peer>,
        tasks: Vec<Task>,
    },
    /// Fresh rows replace those that came before.
    Rows {
        rows: Vec<Row>,
        are_fresh: bool,
    },
    Trouble(Error),
}

struct Feed {
    session: Session,
    place: Place,
    epoch: u64,
    events: Sender<Event>,
}

/// Never returns.
pub async fn run(session: Session, place: Place, epoch: u64, events: Sender<Event>) {
    let feed = Feed { session, place, epoch, events };
    loop {
        let Err(error) = feed.watch().await;
        feed.tell(News::Trouble(error)).await;
        sleep(RETRY_PAUSE).await;
    }
}

impl Feed {
    async fn tell(&self, news: News) {
        let _ = self.events.send(Event::News(self.epoch, news)).await;
    }

    async fn watch(&self) -> Result<Infallible> {
        self.survey().await?;
        self.tell(News::Account(self.session.call(Whoami::default()).await?.account)).await;
        tokio::select! {
            failed = self.keep_surveying() => failed,
            failed = self.follow(), if self.place.project.is_some() => failed,
        }
    }

    async fn keep_surveying(&self) -> Result<Infallible> {
        let mut took = Duration::ZERO;
        loop {
            // A node that is slow to answer is asked less often.
            sleep((2 * took).max(SURVEY_PAUSE)).await;
            let began = Instant::now();
            self.survey().await?;
            took = began.elapsed();
        }
    }

    async fn survey(&self) -> Result<()> {
        let session = &self.session;
        let page = |cursor| ProjectList { limit: LONG_PAGE, cursor };
        let projects = session.list_up_to(ITEMS_MAX, page, |it| (it.projects, it.more)).await?;
        self.tell(News::Projects(projects.into_iter().map(|it| it.project).collect())).await;
        if self.place.project.is_none() {
            return Ok(());
        }
        let rooms = |cursor| ListRooms { limit: LONG_PAGE, cursor };
        let peers = |cursor| ListPeers { cursor, ..Default::default() };
        let feed =
            |cursor| TaskFeed { state: Some(self.place.tasks), cursor, ..Default::default() };
        let (rooms, peers, tasks) = tokio::try_join!(
            session.list_up_to(ITEMS_MAX, rooms, |it| (it.rooms, it.more)),
            session.list_up_to(ITEMS_MAX, peers, |it| (it.peers, it.more)),
            session.list_up_to(TASKS_MAX, feed, tasks::split),
        )?;
        self.tell(News::Survey { rooms, peers, tasks }).await;
        Ok(())
    }

    async fn follow(&self) -> Result<Infallible> {
        let (mut cursor, mut backlog) = (None, 0);
        loop {
            let (room, are_fresh) = (self.place.room.clone(), cursor.is_none());
            let wait_ms = (!are_fresh).then_some(WAIT_MS);
            let page = read_page(
                &self.session,
                CheckMessages { room, cursor, wait_ms, ..Default::default() },
            );
            let Page { messages: rows, next_cursor, truncated, .. } = page.await?;
            backlog = if truncated && !are_fresh { backlog + rows.len() } else { 0 };
            cursor = Some(next_cursor).filter(|_| backlog < BACKLOG_ROWS_MAX);
            self.tell(News::Rows { rows, are_fresh }).await;
            if !truncated {
                sleep(PAGE_PAUSE).await;
            }
        }
    }
}

/// A full page. With no cursor, it has the newest rows.
pub async fn read_page(session: &Session, request: CheckMessages) -> Result<Page> {
    let last = request.cursor.is_none().then_some(ROWS_MAX);
    let (limit, max_bytes) = (Some(ROWS_MAX), Some(Limits::DEFAULT.page_bytes_max));
    session.call(CheckMessages { last, limit, max_bytes, ..request }).await
}
