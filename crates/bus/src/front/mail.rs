//! Looking at an agent's mail without taking it.

use hubbub_model::ops::{Mail, PeekMail, ReadAhead};
use hubbub_model::{Limits, Result};

use super::pages::{EncodedPage, ReadPage};
use super::{Call, Perform};
use crate::request::Ask;

impl Perform for PeekMail {
    async fn perform(self, call: Call<'_>) -> Result<Mail> {
        Limits::check_label("cursor", self.cursor.as_deref())?;
        let ask = Ask::PeekMail(self.cursor, call.caller.connection.process);
        call.wait(call.target().await?, ask, self.wait_ms).await
    }
}

impl ReadPage for ReadAhead {
    async fn read(self, call: Call<'_>) -> Result<EncodedPage> {
        Limits::check_label("after", self.after.as_deref())?;
        let size = call.node.limits.page_size(None, self.max_bytes)?;
        let ask = Ask::ReadAhead(self.after, size, call.caller.connection.process);
        call.receive(call.target().await?, (ask, self.wait_ms), |it: &EncodedPage| &it.messages)
            .await
    }
}
