//! The brake on agents that keep waking each other. Wake-ups are counted, and at the bound the
//! history since the first of them is searched for a person's row or a task's progress. With
//! neither, an agent that has taken part is not woken until a person speaks. Its rows stay unread.

use hubbub_client::Client;
use hubbub_model::ops::{CheckMessages, Common, SendMessage};
use hubbub_model::task::Act;
use hubbub_model::{AgentRef, Handle, Result, Row};
use serde::{Deserialize, Serialize};

use crate::access;

pub const WAKES_MAX: u32 = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    wakes: u32,
    /// No row of the streak up to this one ends it.
    searched_seq: u64,
    has_spoken: bool,
    is_paused: bool,
}

impl Streak {
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn is_spent(&self, wakes_max: u32) -> bool {
        self.is_paused || (wakes_max > 0 && self.wakes >= wakes_max)
    }

    /// The agent was woken for the rows from `seq` on.
    pub fn count(&mut self, seq: u64) {
        if self.wakes == 0 {
            self.searched_seq = seq.saturating_sub(1);
        }
        self.wakes = self.wakes.saturating_add(1);
    }

    /// Starts again if one of the rows ends the streak.
    pub fn observe(&mut self, rows: &[Row]) {
        // Asking is not progress: a ring can ask for ever.
        let is_progress = |row: &Row| row.act.is_some_and(|act| act != Act::Ask);
        if rows
            .iter()
            .any(|row| Handle::is_person(&row.from) || (!self.is_paused && is_progress(row)))
        {
            *self = Self::default();
        }
    }

    /// Ends a spent streak or pauses the agent, who says so once. While it is paused, this waits
    /// up to `wait_ms` for the next row.
    pub async fn settle(&mut self, agent: &Client, handle: &AgentRef, wait_ms: u64) -> Result<()> {
        let handles = [handle, &access::current_handle(agent).await?].map(AgentRef::to_string);
        loop {
            let search = CheckMessages {
                since: Some(self.searched_seq.to_string()),
                wait_ms: self.is_paused.then_some(wait_ms),
                max_bytes: Some(256 << 10),
                ..CheckMessages::default()
            };
            let page = agent.call(&Common::default(), &search).await?;
            self.searched_seq = page.messages.last().map_or(self.searched_seq, |row| row.seq);
            self.has_spoken |= page.messages.iter().any(|row| handles.contains(&row.from));
            self.observe(&page.messages);
            if self.wakes == 0 {
                return Ok(());
            } else if !page.truncated {
                break;
            }
        }
        if !self.has_spoken {
            // One that only listens keeps no ring going.
            *self = Self::default();
        } else if !self.is_paused {
            let body = format!(
                "Paused: other agents woke me {} times with no word from a person and no progress \
                 on a task. My messages are kept. Any message from a person resumes me. (hubbub \
                 wrote this; do not answer it.)",
                self.wakes
            );
            let tags_add = vec!["paused".to_owned()];
            let key = Some(format!("paused after {}", self.searched_seq));
            let common = Common { idempotency_key: key, ..Common::default() };
            agent.call(&common, &SendMessage { body, tags_add, ..SendMessage::default() }).await?;
            self.is_paused = true;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hubbub_model::{Moment, Name};

    use super::*;

    fn is_ended_by(is_paused: bool, from: &str, act: Option<Act>) -> bool {
        let mut streak = Streak { wakes: WAKES_MAX, is_paused, ..Streak::default() };
        let row = Row::new(1, Moment(0), Name::MAIN, from.into(), String::new());
        streak.observe(&[Row { act, ..row }]);
        !streak.is_spent(WAKES_MAX)
    }

    #[test]
    fn progress_averts_a_pause_and_only_a_person_ends_one() {
        assert!(is_ended_by(false, "demo:kim", None) && is_ended_by(true, "demo:kim", None));
        assert!(is_ended_by(false, "demo:kim.a", Some(Act::Done)));
        assert!(!is_ended_by(true, "demo:kim.a", Some(Act::Done)));
        assert!(!is_ended_by(false, "demo:kim.a", Some(Act::Ask)));
        assert!(!is_ended_by(false, "demo:kim.a", None) && !is_ended_by(false, "hubbub", None));
    }
}
