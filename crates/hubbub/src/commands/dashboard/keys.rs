//! What each key does.

use crossterm::event::{Event as Input, KeyCode, KeyEventKind, KeyModifiers};
use hubbub_model::ops::{Peer, Selection, SendMessage};
use hubbub_model::task::Act;
use hubbub_model::{Name, join_prompt};

use super::app::{App, Choice, Dialog, Effect, Tab};
use super::form::{Form, Kind, Verdict};
use super::job::Job;
use super::listing::{Listing, moved};
use super::view::short;
use crate::terminal::{local_time, one_line, or_dash};

const TYPED_AHEAD_MAX: usize = 4096;

const HELP: &str = "\
1 2 3, Tab    The log, the agents, the tasks
↑ ↓, k j      Select. Also PgUp, PgDn, Home and End
Enter         Open a message with who has yet to read it, an agent, a task
Esc           Go back, or follow the log again
← →, #        The next room; choose a room
p             Choose a project
f             Show all tasks, the open ones, or yours

m             Write to the room
r             Reply to the selected message or task
d             Write a direct message
t             Ask for a task
A D X         Approve, deny or cancel the selected task

n             Create a room
c             Copy the prompt that makes an agent join the room
a             Add hubbub to a harness
L             Log in with another URL or token
Ctrl-L        Paint the screen again
q, Ctrl-C     Quit";

impl App {
    pub fn input(&mut self, input: Input) {
        let key = match &input {
            Input::Key(key) if key.kind != KeyEventKind::Release => Some(*key),
            Input::Paste(_) => None,
            _ => return,
        };
        match key.filter(|key| key.modifiers == KeyModifiers::CONTROL).map(|key| key.code) {
            Some(KeyCode::Char('c')) => return self.effects.push(Effect::Quit),
            Some(KeyCode::Char('l')) => return self.effects.push(Effect::Repaint),
            _ => {}
        }
        if let Some(waiting) = &mut self.typed_ahead {
            return waiting.extend((waiting.len() < TYPED_AHEAD_MAX).then_some(input));
        }
        self.notice = None;
        if let Some(Dialog::Form(form)) = &mut self.dialog {
            match form.input(&input) {
                Verdict::Stay => {}
                Verdict::Close if self.login.is_none() => self.effects.push(Effect::Quit),
                Verdict::Close => self.dialog = None,
                Verdict::Run(job) => self.start(job),
            }
        } else if let Some(key) = key.filter(|it| (it.modifiers - KeyModifiers::SHIFT).is_empty()) {
            self.key(key.code);
        }
    }

    fn key(&mut self, key: KeyCode) {
        if let Some(by) = self.distance(key) {
            return match (&mut self.dialog, self.tab) {
                (Some(Dialog::Picker(_, choices)), _) => choices.step(by),
                (Some(Dialog::Pager(pager)), _) => pager.top = pager.top.saturating_add_signed(by),
                (_, Tab::Log) => self.log.step(by),
                (_, Tab::Agents) => self.project.peers.step(by),
                (_, Tab::Tasks) => self.project.tasks.step(by),
            };
        }
        match (&self.dialog, key) {
            (Some(Dialog::Picker(_, choices)), KeyCode::Enter) => {
                let choice = choices.current().cloned();
                self.dialog = None;
                choice.into_iter().for_each(|choice| self.choose(choice));
            }
            (Some(_), KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')) => self.dialog = None,
            (Some(_), _) => {}
            (None, _) => self.command(key),
        }
    }

    /// How far a key moves the selection, if it does.
    fn distance(&self, key: KeyCode) -> Option<isize> {
        // A message takes two lines or more.
        let item_lines = if self.tab == Tab::Log && self.dialog.is_none() { 2 } else { 1 };
        let page = (self.page_lines.saturating_sub(1) / item_lines).max(1) as isize;
        Some(match key {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -page,
            KeyCode::PageDown | KeyCode::Char(' ') => page,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            _ => return None,
        })
    }

    fn command(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char('q') => self.effects.push(Effect::Quit),
            KeyCode::Char('?') => {
                self.dialog = Some(Dialog::pager("Keys", Vec::new(), HELP.into()))
            }
            KeyCode::Char('1') => self.tab = Tab::Log,
            KeyCode::Char('2') => self.tab = Tab::Agents,
            KeyCode::Char('3') => self.tab = Tab::Tasks,
            KeyCode::Tab => self.tab = next(&Tab::ALL, self.tab, 1),
            KeyCode::BackTab => self.tab = next(&Tab::ALL, self.tab, Tab::ALL.len() - 1),
            KeyCode::Esc => self.log.held = None,
            KeyCode::Enter => self.open(),
            KeyCode::Left | KeyCode::Char('h') if self.tab == Tab::Log => self.step_room(-1),
            KeyCode::Right | KeyCode::Char('l') if self.tab == Tab::Log => self.step_room(1),
            KeyCode::Char('#') => self.dialog = Some(Dialog::Picker("Rooms", self.room_choices())),
            KeyCode::Char('p') => {
                self.dialog = Some(Dialog::Picker("Projects", self.project_choices()))
            }
            KeyCode::Char('f') if self.tab == Tab::Tasks => {
                self.place.tasks = next(Selection::ALL, self.place.tasks, 1);
                self.watch();
            }
            KeyCode::Char('n') => self.dialog = Some(Dialog::Form(Form::room())),
            KeyCode::Char('c') => self.copy_prompt(),
            KeyCode::Char('a') => self.start(Job::ListHarnesses),
            KeyCode::Char('L') => self.ask_to_log_in(None),
            KeyCode::Char(letter) => match self.compose(letter) {
                Some(Ok(form)) => self.dialog = Some(Dialog::Form(form)),
                Some(Err(missing)) => self.notice = Some(Err(missing.to_owned())),
                None => {}
            },
            _ => {}
        }
    }

    /// The room that is written to.
    pub fn room(&self) -> Name {
        self.place.room.clone().unwrap_or(Name::MAIN)
    }

    fn room_choices(&self) -> Listing<Choice> {
        let rooms = &self.project.rooms;
        let current = rooms.iter().position(|it| Some(&it.room) == self.place.room.as_ref());
        let each = rooms.iter().map(|it| (Some(it.room.clone()), it.topic.clone()));
        let all = [(None, None)].into_iter().chain(each);
        let all = all.map(|(room, topic)| Choice::Room(room, topic.unwrap_or_default()));
        Listing::new(all.collect(), current.map_or(0, |index| index + 1))
    }

    fn project_choices(&self) -> Listing<Choice> {
        let projects = self.projects.as_deref().unwrap_or_default();
        let current = projects.iter().position(|it| Some(it) == self.place.project.as_ref());
        Listing::new(projects.iter().cloned().map(Choice::Project).collect(), current.unwrap_or(0))
    }

    fn step_room(&mut self, by: isize) {
        let Listing { mut items, selected, .. } = self.room_choices();
        let index = moved(selected, by, items.len());
        if let Choice::Room(room, _) = items.swap_remove(index)
            && room != self.place.room
        {
            self.enter_room(room);
        }
    }

    fn choose(&mut self, choice: Choice) {
        match choice {
            Choice::Project(project) => self.enter_project(Some(project), None),
            Choice::Room(room, _) => {
                self.tab = Tab::Log;
                self.enter_room(room);
            }
            Choice::Harness(harness, _) => self.start(Job::AddHarness(harness)),
        }
    }

    fn open(&mut self) {
        let job = match self.tab {
            Tab::Log => self.log.selected().map(|row| Job::ReadRow(row.seq)),
            Tab::Tasks => self.selected_task().map(Job::ReadTask),
            Tab::Agents => {
                let peer = self.project.peers.current();
                self.dialog = peer.map(|it| Dialog::pager(&it.agent, Vec::new(), self.about(it)));
                None
            }
        };
        job.into_iter().for_each(|job| self.start(job));
    }

    fn about(&self, peer: &Peer) -> String {
        let presence = if peer.online { "online" } else { "offline" };
        let mut facts = vec![
            ("Seen", format!("{}, {presence}", local_time(peer.last_seen))),
            ("Harness", or_dash(peer.harness.as_ref())),
            ("Role", or_dash(peer.role.as_ref())),
            ("Status", or_dash(peer.status.as_ref())),
            ("Unread", peer.unread.to_string()),
        ];
        facts.extend(
            self.held_by(peer).map(|it| ("Holds", format!("{} {}", it.task_id, it.subject))),
        );
        facts.extend(peer.reserved.iter().map(|path| ("Reserved", path.clone())));
        facts.iter().map(|(name, fact)| format!("{name:10}{}\n", one_line(fact))).collect()
    }

    fn copy_prompt(&mut self) {
        let room = self.room();
        let prompt = join_prompt(self.place.project.as_ref(), &room, None);
        self.effects.push(Effect::Copy(prompt.clone()));
        self.dialog = Some(Dialog::pager(format!("Join prompt for #{room}"), Vec::new(), prompt));
        let copied = "Copied, if your terminal allows it. Paste it into an agent. Esc closes this.";
        self.notice = Some(Ok(copied.to_owned()));
    }

    fn selected_task(&self) -> Option<String> {
        match self.tab {
            Tab::Log => self.log.selected()?.task_id.clone(),
            Tab::Agents => None,
            Tab::Tasks => Some(self.project.tasks.current()?.task_id.clone()),
        }
    }

    fn selected_agent(&self) -> Option<&str> {
        match self.tab {
            Tab::Log => Some(&self.log.selected()?.from),
            Tab::Agents => Some(&self.project.peers.current()?.agent),
            Tab::Tasks => self.project.tasks.current()?.holder.as_deref(),
        }
    }

    /// The form that a letter opens, or what must be selected first.
    fn compose(&self, letter: char) -> Option<Result<Form, &'static str>> {
        let (room, body) = (self.room(), (Kind::Body, ""));
        let in_room = SendMessage { room: Some(room.clone()), ..Default::default() };
        let agent = self.selected_agent().map(short).unwrap_or_default();
        let on_task = |verb: &str, act, text| {
            let id = self.selected_task().ok_or("Select a task first.")?;
            // An answer to a private row stays among its readers.
            let row = self.log.selected().filter(|_| self.tab == Tab::Log);
            let reply_to = row.filter(|row| !row.audience.is_empty()).map(|row| row.seq);
            let title = format!("{verb} {id}{}", reply_to.map_or("", |_| ", privately"));
            let message = SendMessage { act, task_id: Some(id), reply_to, ..Default::default() };
            Ok(Form::message(title, message, &[(Kind::Body, text)]))
        };
        Some(match (letter, self.tab) {
            ('m', _) => Ok(Form::message(format!("To #{room}"), in_room, &[body])),
            ('d', _) | ('r', Tab::Agents) => {
                Ok(Form::message("Direct message".into(), in_room, &[(Kind::To, agent), body]))
            }
            ('t', _) => {
                let assignee = (Kind::Assignee, if self.tab == Tab::Agents { agent } else { "" });
                let ask = SendMessage { act: Some(Act::Ask), ..in_room };
                Ok(Form::message(format!("New task in #{room}"), ask, &[assignee, body]))
            }
            ('r', Tab::Log) => {
                self.log.selected().ok_or("Select a message with ↑ first.").map(|row| {
                    let reply = SendMessage { reply_to: Some(row.seq), ..Default::default() };
                    Form::message(format!("Reply to {} from {agent}", row.seq), reply, &[body])
                })
            }
            ('r', Tab::Tasks) => on_task("Write in", None, ""),
            ('A', _) => on_task("Approve", Some(Act::Approve), "Approved."),
            ('D', _) => on_task("Deny", Some(Act::Deny), ""),
            ('X', _) => on_task("Cancel", Some(Act::Cancel), ""),
            _ => return None,
        })
    }
}

/// The item `by` places on, round the end.
fn next<T: Copy + PartialEq>(all: &[T], current: T, by: usize) -> T {
    let from_current = all.iter().cycle().skip(all.iter().take_while(|it| **it != current).count());
    from_current.copied().nth(by).unwrap_or(current)
}
