//! Waking an idle agent. After a stop, a watcher waits for a row addressed to it. It announces
//! that row and acknowledges nothing, since a harness does not say whether a wake-up arrived.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use futures::future::select_all;
use hubbub_model::ops::{Common, Mail, PeekMail};
use hubbub_model::{Limits, Result};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};

use super::event::Event;
use super::memory::{Context, Membership};
use super::{DEADLINE, client_of, may_wake, own_event};
use crate::attendance::outlasting_outages;
use crate::local_node::apart;
use crate::record::Record;
use crate::{Harness, cannot, frame, own_program};

/// A watcher whose harness crashed ends by itself after this.
pub const WATCH_MAX: Duration = Duration::from_secs(24 * 3600);
/// Claude starts the watcher beside the hook that decides whether the agent stops.
const STOP_DECIDED: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);
const PAUSED_POLL: Duration = Duration::from_secs(2);

/// Starts a watcher for Codex, which has no hooks that wake.
pub(super) async fn in_background(event: &Event) -> Result<()> {
    let program = own_program()?;
    let mut command = Command::new(&program);
    command.args(["hook", "codex", "--wait"]);
    apart(command.as_std_mut()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let input = json!({"hook_event_name": "Stop", "session_id": event.conversation}).to_string();
    let start = async {
        let stdin = command.spawn()?.stdin.take();
        stdin.ok_or(std::io::ErrorKind::BrokenPipe)?.write_all(input.as_bytes()).await
    };
    start.await.map_err(cannot("run", &program))
}

/// Wakes Codex itself. For Claude, it returns the text that does.
pub async fn watch(harness: Harness, input: &str) -> Result<Option<String>> {
    let Some(event) = own_event(harness, input) else { return Ok(None) };
    // `claude -p` would wait for the watcher before it exits.
    let entry_point = std::env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default();
    if harness == Harness::Claude && entry_point == "sdk-cli" {
        return Ok(None);
    }
    let Ok(text) = timeout(WATCH_MAX, wake_up(&event)).await else { return Ok(None) };
    match text? {
        Some(text) if harness == Harness::Codex => {
            let mut queue = Command::new(which::which("codex").unwrap_or("codex".into()));
            queue.arg("queue").arg(format!("--thread={}", event.conversation));
            let queued = queue.args(["--message", &text]).output().await;
            queued.map(|_| None).map_err(cannot("run", Path::new("codex queue")))
        }
        text => Ok(text),
    }
}

async fn wake_up(event: &Event) -> Result<Option<String>> {
    let Some(mut context) = Record::<Context>::find(&event.context()).await? else {
        return Ok(None);
    };
    let id = Some(rand::random());
    context.watcher = id;
    context.save().await?;
    drop(context);
    // The context, unless this watcher's time is over.
    let own = async || -> Result<Option<Record<Context>>> {
        let Some(mut context) = Record::<Context>::find(&event.context()).await? else {
            return Ok(None);
        };
        context.keep_own(event).await?;
        Ok(Some(context).filter(|it| it.watcher == id && !it.agents.is_empty()))
    };
    let began = Instant::now();
    let agents = loop {
        match own().await? {
            Some(context) if context.is_idle => break context.agents.clone(),
            Some(_) if began.elapsed() < STOP_DECIDED => {}
            _ => return Ok(None),
        }
        sleep(POLL).await;
    };
    loop {
        let mut waits = select_all(agents.iter().map(|agent| Box::pin(addressed_mail(agent))));
        let (found, mut context) = loop {
            let found = timeout(POLL * 4, &mut waits).await;
            match (found, own().await?.filter(|context| context.is_idle)) {
                (_, None) => return Ok(None),
                (Ok(found), Some(context)) => break (found, context),
                (Err(_), Some(_)) => {}
            }
        };
        let (mail, agent) = (found.0?, &agents[found.1]);
        let client = client_of(agent).await?;
        let may_wake = timeout(DEADLINE, may_wake(&mut context.streak, &client, agent)).await;
        if let (Ok(Ok(true)), Some(seq)) = (may_wake, mail.addressed_seq) {
            context.streak.count(seq);
            context.is_idle = false;
            let woken = context.agents.iter_mut().filter(|it| it.handle == agent.handle);
            woken.for_each(|it| it.called_for_seq = Some(seq));
            context.save().await?;
            return Ok(Some(frame::announcement(&agent.handle, mail.unread)));
        }
        context.save().await?;
        drop(context);
        sleep(PAUSED_POLL).await;
    }
}

/// Waits for an addressed row that the agent has not been called for yet.
async fn addressed_mail(agent: &Membership) -> Result<Mail> {
    let (client, common) = (client_of(agent).await?, Common::default());
    let peek = PeekMail { cursor: None, wait_ms: Some(Limits::DEFAULT.wait_ms_max) };
    loop {
        let mail = outlasting_outages(|| client.call(&common, &peek)).await?;
        if mail.addressed_seq > agent.called_for_seq {
            return Ok(mail);
        }
        sleep(if mail.addressed_seq.is_some() { PAUSED_POLL } else { POLL }).await;
    }
}
