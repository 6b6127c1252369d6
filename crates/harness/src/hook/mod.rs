//! Hooks: short runs that a harness makes around its model's steps, which bring it its rows.
//!
//! A hook learns who its context is from the result of that context's own `join`. Rows that it
//! prints are only offered. They are acknowledged when a later hook shows that the model went on.

mod event;
mod memory;
mod watch;

use std::time::{Duration, SystemTime};

use hubbub_client::{Client, Speaker};
use hubbub_model::ops::{Common, PeekMail, PullMessages};
use hubbub_model::{Code, Result};
use serde_json::Value;

use self::event::{Call, Event};
pub(crate) use self::event::{Moment, events};
pub(crate) use self::memory::note_holder;
use self::memory::{Context, Membership};
pub use self::watch::{WATCH_MAX, watch};
use crate::frame::{self, MARK};
use crate::install::Scope;
use crate::record::Record;
use crate::streak::{Streak, WAKES_MAX};
use crate::{Harness, access};

const DEADLINE: Duration = Duration::from_millis(1500);
const SILENCE: Duration = Duration::from_secs(15);
/// Claude cuts a hook's text at 10,000 characters, and Codex at about as many bytes.
const TEXT_BYTES_MAX: usize = 8500;
/// The second is small enough even if every character of it must be escaped.
const PAGE_BYTES: [usize; 2] = [7000, 1300];

/// The hook's output for the harness's `input`, if it has anything to say.
pub async fn run(harness: Harness, scope: Scope, input: &str) -> Result<Option<Value>> {
    let Some(event) = own_event(harness, input) else { return Ok(None) };
    let call = event.call();
    let record = match call {
        Some(Call::Joined(_)) => Some(Record::<Context>::open(&event.context()).await?),
        _ => Record::find(&event.context()).await?,
    };
    let Some(mut context) = record else {
        return Ok(greet_stranger(&event).await?.map(|text| event.answer(&text)));
    };
    if !context.is_served_by(scope, &event) {
        return context.save().await.map(|()| None);
    }
    // Gemini feeds the rows of a held stop back in as a prompt.
    if event.moment == Moment::Prompt && !event.is_from_person() && context.offered.is_some() {
        return Ok(None);
    }
    context.keep_own(&event).await?;
    // After a prompt or a start, the last offer may have been lost with an interrupted turn.
    match event.moment {
        Moment::Start | Moment::Prompt | Moment::End => context.offered = None,
        Moment::AfterTool | Moment::Stop => {}
    }
    if event.is_from_person() {
        context.streak = Streak::default();
    }
    let has_pulled = matches!(call, Some(Call::Pulled(_)));
    match call {
        Some(Call::Joined(handle)) => context.join(&event, handle).await?,
        Some(Call::Left(handle)) => context.leave(&handle),
        Some(Call::Pulled(cursor)) => context.offered = Some(cursor),
        None => {}
    }

    let mut texts = Vec::new();
    if event.moment == Moment::Start {
        texts.extend(context.agents.iter().map(remind));
    }
    let is_silent = context.silent_until.is_some_and(|until| SystemTime::now() < until);
    if !(has_pulled || is_silent || event.moment == Moment::End || event.is_aborted()) {
        let delivery = deliver(&event, &mut context, &mut texts);
        if tokio::time::timeout(DEADLINE, delivery).await.is_err() {
            context.silent_until = Some(SystemTime::now() + SILENCE);
        }
    }
    context.is_idle = event.moment == Moment::Stop && texts.is_empty();
    if event.moment == Moment::End {
        context.watcher = None;
    }
    context.save().await?;
    if harness == Harness::Codex && context.is_idle && !context.agents.is_empty() {
        watch::in_background(&event).await?;
    }
    Ok((!texts.is_empty()).then(|| event.answer(&texts.join("\n"))))
}

/// Under a bridge, the bridge delivers.
fn own_event(harness: Harness, input: &str) -> Option<Event> {
    Event::parse(harness, input).filter(|_| access::bridge_process().is_none())
}

fn remind(agent: &Membership) -> String {
    format!(
        "{MARK} On hubbub you are {0}. Call its `join` tool with agent \"{0}\" before any other. \
         `whoami` then lists your tasks and reserved paths.",
        agent.handle
    )
}

/// A new conversation may or may not be the last one's successor, so it gets a hint and no rows.
async fn greet_stranger(event: &Event) -> Result<Option<String>> {
    if event.moment != Moment::Start {
        return Ok(None);
    }
    Ok(memory::last_agent_here(event).await?.map(|handle| {
        format!(
            "{MARK} An earlier conversation in this folder was {handle} on hubbub. If you are \
             asked to carry on its work, `join` with that `agent` to get its messages and tasks."
        )
    }))
}

async fn client_of(agent: &Membership) -> Result<Client> {
    let speaker = Speaker { project: None, agent: Some(agent.handle.clone()) };
    let client = Client::new(access::saved().await?)?.speaking_as(speaker);
    Ok(agent.process.into_iter().fold(client, Client::in_process))
}

async fn deliver(event: &Event, context: &mut Context, texts: &mut Vec<String>) {
    for index in (0..context.agents.len()).rev() {
        match mail_for(event, context, index).await {
            Ok(text) => texts.extend(text),
            // Another process has taken the name.
            Err(error) if error.code == Code::Conflict => drop(context.agents.remove(index)),
            Err(_) => {}
        }
    }
}

async fn mail_for(event: &Event, context: &mut Context, index: usize) -> Result<Option<String>> {
    let client = client_of(&context.agents[index]).await?.impatient();
    let (common, is_stop) = (Common::default(), event.moment == Moment::Stop);
    let peek = PeekMail { cursor: context.offered.clone(), wait_ms: None };
    let mail = client.call(&common, &peek).await?;
    // A cursor counts only for its own agent, so each gets it before it is dropped.
    if index == 0 {
        context.offered = None;
    }
    let may_push = event.is_sure() && context.agents.len() == 1;
    let agent = &mut context.agents[index];
    let is_news = match (is_stop, may_push) {
        (true, true) => mail.addressed_seq.is_some(),
        // A model that ignored an announcement is not told of the same row again.
        (true, false) => mail.addressed_seq > agent.called_for_seq,
        (false, true) => mail.unread > 0,
        (false, false) => mail.unread > 0 && mail.due > agent.announced,
    };
    if !is_news || (is_stop && !may_wake(&mut context.streak, &client, agent).await?) {
        return Ok(None);
    }
    if let Some(seq) = mail.addressed_seq.filter(|_| is_stop) {
        context.streak.count(seq);
    }
    if !may_push {
        agent.announced = mail.due;
        agent.called_for_seq = mail.addressed_seq.filter(|_| is_stop).or(agent.called_for_seq);
        return Ok(Some(frame::announcement(&agent.handle, mail.unread)));
    }
    let mut redelivered = None;
    for max_bytes in PAGE_BYTES.map(Some) {
        let pull = PullMessages { max_bytes, ..Default::default() };
        let mut page = client.call(&common, &pull).await?;
        // The model never saw the page that was too long.
        page.redelivered = *redelivered.get_or_insert(page.redelivered);
        let text = frame::rows(&agent.handle, &page);
        if text.len() <= TEXT_BYTES_MAX {
            context.streak.observe(&page.messages);
            context.offered = Some(page.next_cursor);
            return Ok(Some(text));
        }
    }
    Ok(Some(frame::announcement(&agent.handle, mail.unread)))
}

async fn may_wake(streak: &mut Streak, client: &Client, agent: &Membership) -> Result<bool> {
    if streak.is_spent(WAKES_MAX) {
        streak.settle(client, &agent.handle, 0).await?;
    }
    Ok(!streak.is_paused())
}
