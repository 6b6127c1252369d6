//! The catalog: writes to the control group, and reads of this node's copy.

use std::fmt::Write;

use hubbub_cluster::GroupId;
use hubbub_model::catalog::{CONTENT_BYTES_MAX, ItemKind, one_line};
use hubbub_model::ops::{
    Item, ItemInfo, Items, SystemList, SystemPublish, SystemRead, SystemRetire, Tombstone,
};
use hubbub_model::{CursorKind, Error, Limits, PageSize, Position, Result, suggest};
use hubbub_store::control::{Action, Catalog, Command, Draft};
use serde_json::value::RawValue;

use super::control::NO_PROJECT;
use super::{Call, Json, Perform, unwritable};
use crate::built_in::DRAFTS;
use crate::now;
use crate::request::Request;

/// With this, a default page of the digest is one that no harness cuts.
const SUMMARY_CHARS_MAX: usize = 100;

impl Call<'_> {
    /// Reads the catalog, with every earlier write and this release's built-in items in it.
    pub(super) async fn catalog<T>(&self, read: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
        self.node.be_current().await?;
        let control = &self.node.replicas.control;
        if !DRAFTS.iter().all(|draft| control.state().catalog().has_shipped(draft)) {
            // Should it fail, as on a full disk, the rest is served and the next call tries again.
            let _ = Box::pin(self.ship()).await;
        }
        let control = control.state();
        control.grant(self.caller.token, now())?;
        read(control.catalog())
    }

    async fn ship(&self) -> Result<()> {
        let (once, _in_flight) = self.node.once(GroupId::CONTROL, None, None);
        let request = Request::Control(once, Command::Ship(DRAFTS.to_vec()));
        self.node.write::<()>(GroupId::CONTROL, &request).await?;
        self.node.catch_up().await
    }
}

impl Perform for SystemPublish {
    async fn perform(self, call: Call<'_>) -> Result<ItemInfo> {
        Limits::check("content", self.content.len(), "bytes", CONTENT_BYTES_MAX)?;
        Limits::check_label("provenance", Some(&self.provenance))?;
        if self.provenance.trim().is_empty() {
            return Err(Error::invalid_argument(
                "`provenance` is blank. Say where this version comes from; hubbub never guesses.",
            ));
        }
        let key = call.key((), &self);
        let draft = Draft::new(self.name, &self.content, self.provenance)?;
        call.catalog(|_| Ok(())).await?;
        call.act(call.client_request(), key, Action::Publish(draft)).await
    }
}

impl Perform for SystemRetire {
    async fn perform(self, call: Call<'_>) -> Result<ItemInfo> {
        Limits::check_label("reason", self.reason.as_deref())?;
        call.catalog(|_| Ok(())).await?;
        call.act(call.client_request(), call.key((), &self), Action::Retire(self)).await
    }
}

impl Perform for SystemRead {
    async fn perform(self, call: Call<'_>) -> Result<Item> {
        call.catalog(|catalog| catalog.read(&self.name, self.version)).await
    }
}

impl Perform for SystemList {
    async fn perform(self, call: Call<'_>) -> Result<Items> {
        Limits::check_label("prefix", self.prefix.as_deref())?;
        let prefix = self.prefix.unwrap_or_default().trim().to_ascii_lowercase();
        let size = call.node.limits.page_size_by_limit(self.limit)?;
        let seal = call.node.seal(NO_PROJECT, CursorKind::Catalog);
        let first = self.cursor.map(|cursor| seal.read_list(Some(&cursor))).transpose()?;
        call.catalog(|catalog| {
            let listed = catalog.list(&prefix, first).filter(|it| self.retired || it.2.is_none());
            let listed: Vec<_> = listed.take(size.rows + 1).collect();
            let (count, digest, items) = if self.verbose || self.pretty {
                let items = page(&listed, size, |info, tombstone| ItemInfo {
                    tombstone: tombstone.cloned(),
                    ..info.clone()
                });
                (items.len(), None, Some(items))
            } else {
                let lines = page(&listed, size, line);
                (lines.len(), Some(lines.join("\n")), None)
            };
            let more = seal.more(listed.get(count).map(|it| Position { seq: it.0, count: 0 }));
            let hint = (count == 0 && !prefix.is_empty()).then(|| {
                format!(
                    "No name starts with that. Names start with their kind: {}.",
                    suggest::listed(ItemKind::ALL)
                )
            });
            Ok(Items { digest, items, count, hint, more })
        })
        .await
    }

    async fn perform_as_json(self, call: Call<'_>) -> Result<Json> {
        let write = if self.pretty { serde_json::to_string_pretty } else { serde_json::to_string };
        write(&self.perform(call).await?).and_then(RawValue::from_string).map_err(unwritable)
    }
}

fn page<T: serde::Serialize>(
    listed: &[(u64, &ItemInfo, Option<&Tombstone>)],
    size: PageSize,
    show: impl Fn(&ItemInfo, Option<&Tombstone>) -> T,
) -> Vec<T> {
    let mut shown: Vec<_> =
        listed.iter().map(|(_, info, tombstone)| show(info, *tombstone)).collect();
    shown.truncate(size.fitting(&shown));
    shown
}

fn line(info: &ItemInfo, tombstone: Option<&Tombstone>) -> String {
    let mut line = format!("{} v{}", info.name, info.version);
    if tombstone.is_some() {
        line += " (retired)";
    }
    let _ = write!(line, ": {}", one_line(&info.description, SUMMARY_CHARS_MAX));
    line
}
