//! What a scripted agent does between its steps: it reads its mail, and answers the person.

use hubbub_bus::{Bus, Caller};
use hubbub_model::ops::{Common, PullMessages, SendMessage, Whoami};
use hubbub_model::task::Act;
use hubbub_model::{Result, Row};

pub async fn listen(bus: Bus, agent: Caller) -> Result<()> {
    let me = bus.call(&agent, Common::default(), Whoami::default()).await?.here.render;
    let mut pull = PullMessages { wait_ms: Some(u64::MAX), ..PullMessages::default() };
    loop {
        let page = bus.call(&agent, Common::default(), pull.clone()).await?;
        for reply in page.messages.iter().filter_map(|row| answer(row, me.as_ref()?)) {
            // Every agent that hears a verdict tries to close its task, and only a party may.
            let _ = bus.call(&agent, Common::default(), reply).await;
        }
        pull.cursor = Some(page.next_cursor);
    }
}

fn answer(row: &Row, me: &String) -> Option<SendMessage> {
    let is_from_person = hubbub_model::Handle::is_person(&row.from);
    let is_to_me = row.audience.contains(me) || row.assignee.as_ref() == Some(me);
    let (act, body) = match row.act {
        _ if !is_from_person => return None,
        Some(Act::Approve) => (Some(Act::Done), "Thank you. Merged."),
        Some(Act::Deny) => (Some(Act::Fail), "Understood. I have dropped the branch."),
        _ if is_to_me => (None, "Got it. I only follow a script; a real agent would start here."),
        _ => return None,
    };
    Some(SendMessage { body: body.into(), act, reply_to: Some(row.seq), ..SendMessage::default() })
}
