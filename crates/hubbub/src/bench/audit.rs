//! Checks that the project holds exactly the rows that were acknowledged.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{bail, ensure};
use hubbub_client::Client;
use hubbub_model::ops::{CheckMessages, Common};
use hubbub_model::{Limits, Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt {
    seq: u64,
    body_hash: u64,
}

impl Receipt {
    pub fn new(seq: u64, body: &str) -> Self {
        Self { seq, body_hash: BuildHasherDefault::<DefaultHasher>::new().hash_one(body) }
    }
}

pub async fn read_back(
    client: &Client,
    project: &Name,
    acknowledged: Vec<Receipt>,
) -> anyhow::Result<()> {
    let common = Common { project: Some(project.clone()), ..Common::default() };
    let mut read = CheckMessages {
        since: Some("0".to_owned()),
        limit: Some(Limits::DEFAULT.page_rows_max),
        max_bytes: Some(Limits::DEFAULT.page_bytes_max),
        ..CheckMessages::default()
    };
    let mut stored = Vec::with_capacity(acknowledged.len());
    loop {
        let page = client.call(&common, &read).await?;
        stored.extend(page.messages.iter().map(|row| Receipt::new(row.seq, &row.body)));
        if !page.truncated {
            return compare(acknowledged, &stored);
        }
        read.since = Some(page.next_cursor);
    }
}

/// `stored` is in the order in which it was read.
fn compare(mut acknowledged: Vec<Receipt>, stored: &[Receipt]) -> anyhow::Result<()> {
    ensure!(stored.is_sorted_by(|a, b| a.seq < b.seq), "Rows were read twice or out of order.");
    acknowledged.sort_unstable();
    if let Some(lost) = acknowledged.iter().find(|sent| stored.binary_search(sent).is_err()) {
        bail!("Row {} was acknowledged, and is missing or changed.", lost.seq);
    }
    if let Some(extra) = stored.iter().find(|row| acknowledged.binary_search(row).is_err()) {
        bail!(
            "Row {} was never acknowledged: a send was doubled, or a refused one kept.",
            extra.seq
        );
    }
    ensure!(acknowledged.len() == stored.len(), "Two sends were acknowledged with one seq.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_acknowledged_rows_in_order_pass() {
        let [a, b] = [Receipt::new(1, "a"), Receipt::new(2, "b")];
        assert!(compare(vec![b, a], &[a, b]).is_ok());
        let (changed, doubled) = (Receipt::new(2, "c"), Receipt::new(3, "b"));
        for stored in [&[a][..], &[b, a], &[a, b, b], &[a, changed], &[a, b, doubled]] {
            assert!(compare(vec![a, b], stored).is_err(), "{stored:?}");
        }
        assert!(compare(vec![a, a], &[a]).is_err());
    }
}
