//! A few fields at the foot of the screen, and the job that they make.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use hubbub_client::{Credentials, NodeUrls};
use hubbub_model::ops::{CreateRoom, SendMessage};
use hubbub_model::{AgentRef, Error, Result};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::job::Job;

pub struct Form {
    pub title: String,
    pub purpose: Purpose,
    pub fields: Vec<Field>,
    pub focus: usize,
    /// Why the last try failed.
    pub error: Option<String>,
    /// The same until the text changes, so that a second try cannot send it twice.
    key: u128,
}

pub enum Purpose {
    LogIn,
    Room,
    /// The fields complete this message.
    Message(Box<SendMessage>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Url,
    Token,
    Room,
    Topic,
    To,
    Assignee,
    Body,
}

pub struct Field {
    pub kind: Kind,
    pub input: Input,
}

pub enum Verdict {
    Stay,
    Close,
    Run(Job),
}

impl Form {
    /// The focus starts on the first empty field.
    fn new(title: String, purpose: Purpose, fields: &[(Kind, &str)]) -> Self {
        let focus = fields.iter().position(|(_, text)| text.is_empty()).unwrap_or_default();
        let fields = fields.iter().map(|&(kind, text)| Field { kind, input: text.into() });
        Self { title, purpose, fields: fields.collect(), focus, error: None, key: rand::random() }
    }

    pub fn login(nodes: &NodeUrls) -> Self {
        let url = nodes.to_string();
        Self::new("Log in".into(), Purpose::LogIn, &[(Kind::Url, &url), (Kind::Token, "")])
    }

    pub fn room() -> Self {
        Self::new("New room".into(), Purpose::Room, &[(Kind::Room, ""), (Kind::Topic, "")])
    }

    pub fn message(title: String, message: SendMessage, fields: &[(Kind, &str)]) -> Self {
        Self::new(title, Purpose::Message(Box::new(message)), fields)
    }

    pub fn input(&mut self, event: &Event) -> Verdict {
        let (last, is_body) = (self.fields.len() - 1, self.fields[self.focus].kind == Kind::Body);
        match event {
            Event::Paste(text) if is_body => {
                self.insert(&text.replace("\r\n", "\n").replace('\r', "\n"));
            }
            Event::Paste(text) => self.insert(&text.trim().replace(['\r', '\n'], " ")),
            Event::Key(key) if is_body && breaks_line(key) => self.insert("\n"),
            Event::Key(key) => match key.code {
                KeyCode::Esc => return Verdict::Close,
                KeyCode::Enter if self.focus == last => match self.job() {
                    Ok(job) => {
                        self.error = None;
                        return Verdict::Run(job);
                    }
                    Err(error) => self.error = Some(error.message),
                },
                KeyCode::Enter | KeyCode::Tab | KeyCode::Down => {
                    self.focus = (self.focus + 1) % (last + 1);
                }
                KeyCode::BackTab | KeyCode::Up => self.focus = (self.focus + last) % (last + 1),
                _ => {
                    let changed = self.fields[self.focus].input.handle_event(event);
                    if changed.is_some_and(|changed| changed.value) {
                        self.key = rand::random();
                    }
                }
            },
            _ => {}
        }
        Verdict::Stay
    }

    fn insert(&mut self, text: &str) {
        let input = &mut self.fields[self.focus].input;
        let (old, cursor) = (input.value().chars(), input.cursor());
        let new = old.clone().take(cursor).chain(text.chars()).chain(old.skip(cursor));
        *input = Input::new(new.collect()).with_cursor(cursor + text.chars().count());
        self.key = rand::random();
    }

    fn text(&self, kind: Kind) -> Option<&str> {
        self.fields.iter().find(|field| field.kind == kind).map(|field| field.input.value())
    }

    fn optional(&self, kind: Kind) -> Option<&str> {
        self.text(kind).filter(|text| !text.trim().is_empty())
    }

    fn required(&self, kind: Kind, what: &str) -> Result<&str> {
        self.optional(kind).ok_or_else(|| Error::invalid_argument(format!("Write {what} first.")))
    }

    fn job(&self) -> Result<Job> {
        Ok(match &self.purpose {
            Purpose::LogIn => Job::LogIn(Credentials {
                nodes: self.required(Kind::Url, "a URL")?.parse()?,
                token: self.required(Kind::Token, "a token")?.parse()?,
            }),
            Purpose::Room => Job::CreateRoom(CreateRoom {
                room: self.required(Kind::Room, "a name")?.parse()?,
                topic: self.optional(Kind::Topic).map(str::to_owned),
            }),
            Purpose::Message(message) => {
                let mut message = message.clone();
                message.audience = self.audience()?;
                message.assignee = self.optional(Kind::Assignee).map(str::parse).transpose()?;
                message.body = self.required(Kind::Body, "the message")?.to_owned();
                Job::Send(message, format!("{:032x}", self.key))
            }
        })
    }

    /// A direct message with no addressee would go to everyone.
    fn audience(&self) -> Result<Vec<AgentRef>> {
        let Some(names) = self.text(Kind::To) else { return Ok(Vec::new()) };
        let names = names.split(',').flat_map(str::split_whitespace);
        let audience: Vec<_> = names.map(str::parse).collect::<Result<_>>()?;
        if audience.is_empty() {
            return Err(Error::invalid_argument("Write whom it is for first."));
        }
        Ok(audience)
    }
}

fn breaks_line(key: &KeyEvent) -> bool {
    key.code == KeyCode::Enter && !key.modifiers.is_empty()
        || key.code == KeyCode::Char('j') && key.modifiers == KeyModifiers::CONTROL
}
