//! `hubbub dashboard`.
//!
//! One thread owns the [`App`] and the screen. Keys, the [`feed`]'s news and the ends of [`job`]s
//! reach it through one short queue, so a slow terminal slows the reading and piles nothing up. The
//! app does no I/O: it asks for [`Effect`]s, and the [`view`] draws it.

mod app;
mod feed;
mod form;
mod job;
mod keys;
mod listing;
mod log;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use hubbub_client::{Credentials, NodeUrls, local};
use hubbub_model::{Code, Name};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::{JoinHandle, spawn_blocking};

use self::app::{App, Effect, Event};
use self::job::Login;
use self::screen::Screen;
use super::InProject;
use crate::signals;

/// An event holds at most one page of rows.
const EVENTS_MAX: usize = 4;
/// So that a flood of rows cannot hold a frame back.
const EVENTS_PER_FRAME_MAX: usize = 64;

#[derive(clap::Args)]
#[command(after_help = "\
Inside, ? lists the keys and q quits. With no token it first asks for one.

Examples:
  hubbub dashboard
  hubbub dashboard --project demo --room review")]
pub struct Arguments {
    /// The room to start in [default: all]
    #[arg(long)]
    room: Option<Name>,
    #[command(flatten)]
    place: InProject,
}

pub async fn run(Arguments { room, place }: Arguments) -> anyhow::Result<()> {
    screen::require_terminal()?;
    let project = place.or_default()?;
    let nodes: NodeUrls = local::variable("HUBBUB_URL")?.unwrap_or_default();
    let login = match Credentials::find() {
        Err(error) if error.code == Code::Unauthenticated => None,
        found => Some(Login::new(found?, false)?),
    };
    let (events, inbox) = mpsc::channel(EVENTS_MAX);
    let (stop, stopper) = (signals::stop_requested()?, events.clone());
    tokio::spawn(async move {
        stop.await;
        let _ = stopper.send(Event::Stop).await;
    });
    let runtime = Handle::current();
    spawn_blocking(move || show(App::new(login, nodes, project, room), &runtime, events, inbox))
        .await?
}

fn show(
    mut app: App,
    runtime: &Handle,
    events: Sender<Event>,
    mut inbox: Receiver<Event>,
) -> anyhow::Result<()> {
    let mut screen = Screen::take(events.clone())?;
    let mut feed: Option<JoinHandle<()>> = None;
    let mut undrawn = 0;
    loop {
        for effect in std::mem::take(&mut app.effects) {
            match effect {
                Effect::Watch(login, place, epoch) => {
                    feed.iter().for_each(JoinHandle::abort);
                    let session = login.session(place.project.clone());
                    feed = Some(runtime.spawn(feed::run(session, place, epoch, events.clone())));
                }
                Effect::Run(job) => {
                    let (login, project) = (app.login.clone(), app.place.project.clone());
                    let events = events.clone();
                    runtime.spawn(async move {
                        let _ = events.send(Event::Finished(job.run(login, project).await)).await;
                    });
                }
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Repaint => screen.forget()?,
                Effect::Quit => return Ok(()),
            }
        }
        if inbox.is_empty() || undrawn == EVENTS_PER_FRAME_MAX {
            screen.draw(|frame| view::draw(frame, &mut app))?;
            undrawn = 0;
        }
        app.update(inbox.blocking_recv().unwrap_or(Event::Stop));
        undrawn += 1;
    }
}
