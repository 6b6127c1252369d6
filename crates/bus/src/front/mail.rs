//! Looking at an agent's mail without taking it.

use hubbub_model::ops::{Mail, Page, PeekMail, ReadAhead};
use hubbub_model::{Limits, Result};

use super::{Call, Perform};
use crate::request::Ask;

impl Perform for PeekMail {
    async fn perform(self, call: Call<'_>) -> Result<Mail> {
        Limits::check_label("cursor", self.cursor.as_deref())?;
        let ask = Ask::PeekMail(self.cursor, call.caller.connection.process);
        call.wait(call.target().await?, ask, self.wait_ms).await
    }
}

impl Perform for ReadAhead {
    async fn perform(self, call: Call<'_>) -> Result<Page> {
        Limits::check_label("after", self.after.as_deref())?;
        let size = call.node.limits.page_size(None, self.max_bytes)?;
        let ask = Ask::ReadAhead(self.after, size, call.caller.connection.process);
        call.receive(call.target().await?, (ask, self.wait_ms), |it: &Page| &it.messages).await
    }
}
