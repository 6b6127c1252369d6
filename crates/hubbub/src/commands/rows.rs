//! Reading rows for a person: whole, and with word of any that have expired.

use std::time::Duration;

use hubbub_model::ops::{CheckMessages, Page};
use hubbub_model::{Code, Result, Row};

use super::Session;
use crate::terminal;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Reader {
    pub session: Session,
    pub outlasts_outages: bool,
}

impl Reader {
    pub async fn read(&self, request: CheckMessages) -> Result<Page> {
        let mut reported = false;
        loop {
            match self.session.call(request.clone()).await {
                Err(error) if self.outlasts_outages && error.code == Code::Unavailable => {
                    if !std::mem::replace(&mut reported, true) {
                        terminal::note(format!("Still trying. {error}"));
                    }
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
                Ok(page @ Page { expired: Some(expired), .. }) => {
                    let seq = expired.through_seq;
                    terminal::note(format!(
                        "The rows up to {seq} are past the project's retention."
                    ));
                    return Ok(page);
                }
                answer => return answer,
            }
        }
    }

    /// The row with all of its body, which a page may have cut.
    pub async fn whole(&self, mut row: Row) -> Result<Row> {
        while let Some(request) = row.rest() {
            row.go_on(self.read(request).await?);
        }
        Ok(row)
    }
}
