//! The reads behind the pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use hubbub_model::ops::LogPage;
use hubbub_model::{Name, Row};
use hubbub_store::shard::{LogQuery, ProjectRef, Since, Voice};
use hubbub_store::{Reach, ReadError, Replica, Shard};
use serde::{Deserialize, Serialize};

use super::{Answer, Served, Site, read};
use crate::now;

#[derive(Debug, Serialize, Deserialize)]
pub enum OverviewAsk {
    Log(Box<LogQuery>),
    Unseen(BTreeMap<Name, u64>),
    Traffic(Since),
}

pub(super) fn serve(site: Arc<Site>, voice: Voice, ask: OverviewAsk) -> Answer {
    match ask {
        OverviewAsk::Log(query) => read(site, move |site| log_page(site, voice, query)),
        OverviewAsk::Unseen(seen) => {
            read_blocking(site, move |shard, project| shard.unseen(project, &voice, &seen))
        }
        OverviewAsk::Traffic(since) => {
            read_blocking(site, move |shard, project| shard.traffic(project, &voice, since, now()))
        }
    }
}

async fn log_page(site: Arc<Site>, voice: Voice, query: Box<LogQuery>) -> Served<LogPage> {
    let (rows, next) =
        site.read_rows(move |shard, it, reach| shard.log_page(it, &voice, &query, reach)).await?;
    // The shard is locked for one row at a time, so that sends get their turn.
    let mut messages = Vec::with_capacity(rows.len());
    for stored in rows {
        let unread_by = site.look_with_presence(|it, overlay| it.unread_by(&stored, overlay));
        messages.push(Row { unread_by: Some(unread_by), ..stored.row });
        tokio::task::consume_budget().await;
    }
    Ok(LogPage { messages, next })
}

/// A sum can take long even when its rows are in memory.
fn read_blocking<T: Serialize + Send + 'static>(
    site: Arc<Site>,
    sum: impl Fn(&Replica<Shard>, &ProjectRef) -> Result<T, ReadError> + Send + 'static,
) -> Answer {
    read(site, async move |site| {
        site.read_rows(move |shard, project, reach| match reach {
            Reach::Memory => Err(ReadError::NeedsDisk),
            Reach::Disk => sum(shard, project),
        })
        .await
    })
}
