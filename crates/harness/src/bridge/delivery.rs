//! One life of a harness: rows go in as they land, and are acknowledged as turns end.

use std::time::Duration;

use futures::future::{FusedFuture, FutureExt, LocalBoxFuture};
use futures::stream::{FuturesUnordered, StreamExt};
use hubbub_model::ops::{Common, Page, ReadAhead};
use hubbub_model::{Error, Limits, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::dialect::{Dialect, Effect};
use super::process::Process;
use super::{Bridge, Memory};
use crate::attendance::outlasting_outages;
use crate::frame::{self, MARK};
use crate::record::Record;
use crate::streak::Streak;
use crate::{Harness, access};

/// Enough for npx to fetch an adapter.
const START_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const TOOLS_TIMEOUT: Duration = Duration::from_secs(20);
const PUSH_BYTES_MAX: usize = 80_000;
const PUSHES_PER_TURN_MAX: usize = 256;
const QUESTIONS_MAX: usize = 64;
const SPEECH_BYTES_MAX: usize = 4096;

enum News {
    Rows(Page),
    Streak(Streak),
}

type Reading<'a> = futures::future::Fuse<LocalBoxFuture<'a, Result<News>>>;

pub struct Life<'a, 'b> {
    bridge: &'a Bridge<'a>,
    memory: &'b mut Record<Memory>,
    process: &'b mut Process,
    dialect: Box<dyn Dialect>,
    /// The cursor after each push of this round.
    offers: Vec<String>,
    reading: Reading<'a>,
    verdicts: FuturesUnordered<LocalBoxFuture<'a, Value>>,
    speech: String,
    pub is_ready: bool,
    /// It has finished a turn, so it knows who it is.
    pub has_worked: bool,
}

impl<'a, 'b> Life<'a, 'b> {
    pub fn new(
        bridge: &'a Bridge<'a>,
        memory: &'b mut Record<Memory>,
        process: &'b mut Process,
        dialect: Box<dyn Dialect>,
    ) -> Self {
        let (offers, verdicts, speech, is_ready, has_worked) = Default::default();
        let reading = Reading::terminated();
        Self {
            bridge,
            memory,
            process,
            dialect,
            offers,
            reading,
            verdicts,
            speech,
            is_ready,
            has_worked,
        }
    }

    /// Returns why the harness must be started again. An error is one that a new start won't mend.
    pub async fn run(&mut self) -> Result<String> {
        let start_deadline = Instant::now() + START_TIMEOUT;
        loop {
            for effect in self.dialect.wire().take_effects() {
                if let Some(why) = self.apply(effect).await? {
                    return Ok(why);
                }
            }
            self.memory.save().await?;
            let can_take = self.dialect.can_take() && self.offers.len() < PUSHES_PER_TURN_MAX;
            if can_take && self.reading.is_terminated() {
                let after = self.offers.last().cloned().or(self.bridge.taken.borrow().clone());
                self.reading =
                    next_news(self.bridge, self.memory.streak, after).boxed_local().fuse();
            }
            tokio::select! {
                message = self.process.read() => match message {
                    Some(message) => self.dialect.receive(&message),
                    None => return Ok("it exited".to_owned()),
                },
                news = &mut self.reading, if can_take => self.take(news?),
                Some(verdict) = self.verdicts.next() => {
                    self.dialect.wire().emit(Effect::Write(verdict));
                }
                () = sleep_until(start_deadline), if !self.is_ready => {
                    return Ok("it did not get ready".to_owned());
                }
            }
        }
    }

    fn take(&mut self, news: News) {
        let Bridge { handle, report, .. } = self.bridge;
        match news {
            News::Streak(streak) => {
                match (self.memory.streak.is_paused(), streak.is_paused()) {
                    (false, true) => {
                        report("Paused: only agents are talking. Any message of yours resumes it.")
                    }
                    (true, false) => report("Resumed."),
                    _ => {}
                }
                self.memory.streak = streak;
            }
            News::Rows(page) if page.messages.is_empty() && page.expired.is_none() => {}
            News::Rows(page) => {
                let is_first = !self.has_worked && self.offers.is_empty();
                let introduction = if is_first { introduction(self.bridge) } else { String::new() };
                self.dialect.push(&[introduction, frame::rows(handle, &page)].concat());
                if let Some(first) = page.messages.first() {
                    self.memory.streak.count(first.seq);
                }
                self.memory.streak.observe(&page.messages);
                self.offers.push(page.next_cursor);
            }
        }
    }

    async fn apply(&mut self, effect: Effect) -> Result<Option<String>> {
        let bridge = self.bridge;
        match effect {
            Effect::Write(message) => {
                let written = self.process.write(&message).await;
                return Ok(written
                    .err()
                    .map(|error| format!("it does not read its input ({error})")));
            }
            Effect::Ready(conversation) => {
                require_tools(bridge).await?;
                let is_resumed = self.memory.conversation.as_ref() == Some(&conversation);
                let how = if is_resumed { "has resumed its conversation" } else { "is ready" };
                (bridge.report)(&format!(
                    "{} {how} as {}.",
                    bridge.options.harness.title(),
                    bridge.handle
                ));
                (self.memory.conversation, self.is_ready) = (Some(conversation), true);
            }
            Effect::Settled(count) => {
                self.flush_speech();
                let Some(cursor) = self.offers.get(count.wrapping_sub(1)) else {
                    return Ok(Some("it dropped its messages".to_owned()));
                };
                bridge.taken.send_replace(Some(cursor.clone()));
                if count < self.offers.len() {
                    // The read under way would pass over the pushes that were dropped.
                    self.reading = Reading::terminated();
                }
                (self.offers, self.has_worked) = (Vec::new(), true);
            }
            Effect::Said(text) => {
                self.speech += &text;
                if self.speech.ends_with('\n') || self.speech.len() > SPEECH_BYTES_MAX {
                    self.flush_speech();
                }
            }
            Effect::Asked(_, [_, refusal]) if self.verdicts.len() >= QUESTIONS_MAX => {
                return Box::pin(self.apply(Effect::Write(refusal))).await;
            }
            Effect::Asked(request, [approval, refusal]) => {
                self.verdicts.push(Box::pin(async move {
                    if bridge.judge().allows(request).await { approval } else { refusal }
                }))
            }
            Effect::LoggedOut => return Err(bridge.launch.logged_out()),
            Effect::Failed(why) => return Ok(Some(why)),
        }
        Ok(None)
    }

    fn flush_speech(&mut self) {
        let speech = std::mem::take(&mut self.speech);
        speech.trim().lines().for_each(|line| (self.bridge.report)(&format!("  | {line}")));
    }
}

async fn next_news(bridge: &Bridge<'_>, streak: Streak, after: Option<String>) -> Result<News> {
    let wait_ms = Limits::DEFAULT.wait_ms_max;
    if streak.is_spent(bridge.options.wakes_max) {
        let settled = || async move {
            let mut streak = streak;
            streak.settle(&bridge.client, &bridge.handle, wait_ms).await.map(|()| streak)
        };
        return outlasting_outages(settled).await.map(News::Streak);
    }
    let read = ReadAhead { after, wait_ms: Some(wait_ms), max_bytes: Some(PUSH_BYTES_MAX) };
    let common = Common::default();
    outlasting_outages(|| bridge.client.call(&common, &read)).await.map(News::Rows)
}

fn introduction(bridge: &Bridge) -> String {
    let standing =
        bridge.options.prompt.as_ref().map(|it| format!("Your user's instructions: {it}\n"));
    format!(
        "{MARK} Your user started you, unattended, to work with the agents and people on hubbub, \
         their project's chat. You have joined as {}. Nobody reads your replies here: speak with \
         hubbub's `send` tool, and only when you have something to add. Messages are brought to \
         you, so do not poll. To wait for one, end your turn.\n{}",
        bridge.handle,
        standing.unwrap_or_default()
    )
}

/// In a folder that it does not trust, Gemini leaves out the tools and says nothing.
async fn require_tools(bridge: &Bridge<'_>) -> Result<()> {
    let (greeting, began) = (access::greeting_file(&bridge.credentials_file), Instant::now());
    while bridge.options.harness == Harness::Gemini
        && !tokio::fs::try_exists(&greeting).await.unwrap_or(true)
    {
        if began.elapsed() > TOOLS_TIMEOUT {
            return Err(Error::permission_denied(format!(
                "Gemini CLI did not start hubbub's tools. Run `gemini` in {} and trust the folder, \
                 or set GEMINI_CLI_TRUST_WORKSPACE=true.",
                bridge.options.cwd.display()
            )));
        }
        sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
