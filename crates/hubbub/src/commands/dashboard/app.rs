//! All that the dashboard knows, and how news and finished jobs change it.

use std::collections::HashMap;

use crossterm::event::Event as Input;
use hubbub_client::NodeUrls;
use hubbub_harness::Harness;
use hubbub_model::ops::{Peer, RoomInfo, Selection, Task};
use hubbub_model::{Code, Error, Name, Row};
use ratatui::text::Line;

use super::feed::{News, Place};
use super::form::Form;
use super::job::{Done, Job, Login};
use super::listing::Listing;
use super::log::Log;

pub enum Event {
    Input(Input),
    /// From the feed of this epoch.
    News(u64, News),
    Finished(anyhow::Result<Done>),
    Stop,
}

pub enum Effect {
    /// Replaces the feed.
    Watch(Box<Login>, Place, u64),
    Run(Job),
    Copy(String),
    Repaint,
    Quit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Log,
    Agents,
    Tasks,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Log, Self::Agents, Self::Tasks];
}

pub enum Dialog {
    Form(Form),
    /// A title, and what can be chosen.
    Picker(&'static str, Listing<Choice>),
    Pager(Pager),
}

#[derive(Clone)]
pub enum Choice {
    Project(Name),
    /// With its topic.
    Room(Option<Name>, String),
    /// With its state on this machine.
    Harness(Harness, &'static str),
}

pub struct Pager {
    pub title: String,
    pub rows: Vec<Row>,
    pub text: String,
    pub top: usize,
    /// The lines as last wrapped, and for what width.
    pub wrapped: Option<(u16, Vec<Line<'static>>)>,
}

impl Dialog {
    pub fn pager(title: impl Into<String>, rows: Vec<Row>, text: String) -> Self {
        Self::Pager(Pager { title: title.into(), rows, text, top: 0, wrapped: None })
    }
}

pub enum Link {
    Connecting,
    Live,
    Broken(Error),
}

/// What is known of the chosen project.
#[derive(Default)]
pub struct Project {
    pub is_loaded: bool,
    pub rooms: Vec<RoomInfo>,
    pub peers: Listing<Peer>,
    pub tasks: Listing<Task>,
    /// Each room's newest row that was shown here, or that was there at the start.
    pub seen: HashMap<Name, u64>,
}

pub struct App {
    pub login: Option<Login>,
    pub account: Option<Name>,
    pub link: Link,
    /// `None` until the node has answered.
    pub projects: Option<Vec<Name>>,
    pub place: Place,
    pub project: Project,
    pub log: Log,
    pub tab: Tab,
    pub dialog: Option<Dialog>,
    /// Shown until the next key. An `Err` is a failure.
    pub notice: Option<Result<String, String>>,
    /// While a job runs, what is typed waits here.
    pub typed_ahead: Option<Vec<Input>>,
    /// The lines of the main pane, as last drawn.
    pub page_lines: u16,
    pub effects: Vec<Effect>,
    /// Counts the feeds, so that the last news of an old one is dropped.
    epoch: u64,
}

impl App {
    /// With no login it asks for one, at `nodes`.
    pub fn new(
        login: Option<Login>,
        nodes: NodeUrls,
        project: Option<Name>,
        room: Option<Name>,
    ) -> Self {
        let mut app = Self {
            dialog: login.is_none().then(|| Dialog::Form(Form::login(&nodes))),
            login,
            account: None,
            link: Link::Connecting,
            projects: None,
            place: Place { project, room, tasks: Selection::All },
            project: Project::default(),
            log: Log::default(),
            tab: Tab::Log,
            notice: None,
            typed_ahead: None,
            page_lines: 0,
            effects: Vec::new(),
            epoch: 0,
        };
        app.watch();
        app
    }

    pub fn update(&mut self, event: Event) {
        match event {
            Event::Input(input) => self.input(input),
            Event::News(epoch, news) if epoch == self.epoch => self.learn(news),
            Event::News(..) => {}
            Event::Finished(outcome) => self.finish(outcome),
            Event::Stop => self.effects.push(Effect::Quit),
        }
    }

    pub fn watch(&mut self) {
        self.epoch += 1;
        let watch = |login| Effect::Watch(Box::new(login), self.place.clone(), self.epoch);
        self.effects.extend(self.login.clone().map(watch));
    }

    pub fn enter_project(&mut self, project: Option<Name>, room: Option<Name>) {
        (self.place.project, self.project) = (project, Project::default());
        self.enter_room(room);
    }

    pub fn enter_room(&mut self, room: Option<Name>) {
        (self.place.room, self.log) = (room, Log::default());
        self.watch();
    }

    pub fn start(&mut self, job: Job) {
        self.typed_ahead = Some(Vec::new());
        self.effects.push(Effect::Run(job));
    }

    pub fn ask_to_log_in(&mut self, error: Option<String>) {
        if let Some(login) = &self.login {
            let mut form = Form::login(&login.nodes);
            form.error = error;
            self.dialog = Some(Dialog::Form(form));
        }
    }

    /// The unclosed tasks of an agent, among those that are listed.
    pub fn held_by<'a>(&'a self, peer: &'a Peer) -> impl Iterator<Item = &'a Task> {
        let tasks = self.project.tasks.items.iter();
        tasks.filter(|task| !task.state.is_closed() && task.holder.as_ref() == Some(&peer.agent))
    }

    fn learn(&mut self, news: News) {
        match news {
            News::Account(account) => self.account = Some(account),
            News::Projects(projects) => {
                match (&self.place.project, projects.first()) {
                    (None, Some(first)) => {
                        self.enter_project(Some(first.clone()), self.place.room.clone());
                    }
                    (None, None) => self.link = Link::Live,
                    _ => {}
                }
                self.projects = Some(projects);
            }
            News::Survey { rooms, mut peers, mut tasks } => {
                let project = &mut self.project;
                if !std::mem::replace(&mut project.is_loaded, true) {
                    project.seen.extend(rooms.iter().map(|it| (it.room.clone(), it.last_seq)));
                }
                project.rooms = rooms;
                peers.sort_by(|a, b| b.online.cmp(&a.online).then_with(|| a.agent.cmp(&b.agent)));
                project.peers.replace(peers, |peer| &peer.agent);
                tasks.sort_by_key(|task| task.state.is_closed());
                project.tasks.replace(tasks, |task| &task.task_id);
            }
            News::Rows { rows, are_fresh } => {
                self.project.seen.extend(rows.iter().map(|row| (row.room.clone(), row.seq)));
                self.log.add(rows, are_fresh);
                self.link = Link::Live;
            }
            News::Trouble(error) => {
                let is_first_answer =
                    matches!(self.link, Link::Connecting) && self.dialog.is_none();
                if is_first_answer && error.code == Code::Unauthenticated {
                    self.ask_to_log_in(Some(error.message.clone()));
                }
                self.link = Link::Broken(error);
            }
        }
    }

    /// After a failure the form stays, and what was typed ahead no longer means what it did.
    fn finish(&mut self, outcome: anyhow::Result<Done>) {
        let typed_ahead = self.typed_ahead.take().unwrap_or_default();
        match (outcome, &mut self.dialog) {
            (Err(error), Some(Dialog::Form(form))) => form.error = Some(format!("{error:#}")),
            (Err(error), _) => self.notice = Some(Err(format!("{error:#}"))),
            (Ok(done), _) => {
                self.dialog = None;
                self.take_in(done);
                typed_ahead.into_iter().for_each(|input| self.input(input));
            }
        }
    }

    fn take_in(&mut self, done: Done) {
        match done {
            Done::LoggedIn(login, notice) => {
                // Another account or cluster has other projects.
                let had_projects = self.projects.take().is_some();
                let Place { project, room, .. } = self.place.clone();
                (self.login, self.account, self.link) = (Some(login), None, Link::Connecting);
                self.enter_project(
                    project.filter(|_| !had_projects),
                    room.filter(|_| !had_projects),
                );
                self.notice = Some(Ok(notice));
            }
            Done::Sent(sent) => {
                let task = sent.task_id.map(|id| format!(", in task {id}")).unwrap_or_default();
                self.notice = Some(Ok(format!("Sent {} to #{}{task}.", sent.seq, sent.room)));
                self.log.held = None;
            }
            Done::Room(room) => {
                self.notice = Some(Ok(format!("#{room} is ready. c copies its join prompt.")));
                self.tab = Tab::Log;
                self.enter_room(Some(room));
            }
            Done::Read(title, rows, text) => self.dialog = Some(Dialog::pager(title, rows, text)),
            Done::Harnesses(all) => {
                let all = all.into_iter().map(|(harness, state)| Choice::Harness(harness, state));
                self.dialog = Some(Dialog::Picker("Add hubbub to", Listing::new(all.collect(), 0)));
            }
        }
    }
}
