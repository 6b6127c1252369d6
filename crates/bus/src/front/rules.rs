//! A project's own rules, which its owners change and its members read.

use hubbub_model::catalog::{self, CONTENT_BYTES_MAX, ItemName, ProjectFile, Stamp};
use hubbub_model::ops::{
    CheckInitialized, Decorated, DecorationDeclare, DecorationRetire, Delta, Initialized,
    Operation, Override, OverrideDeclare, OverrideList, OverrideRetire, Overrides, ProjectRecord,
    ProjectSeed,
};
use hubbub_model::{CursorKind, Error, Limits, Position, Result};
use hubbub_store::shard::{
    Departure, History, HistoryQuery, Labels, SetupChange, SetupSince, Since,
};

use super::{Call, Perform, Target, messages};
use crate::leader::SetupQuery;
use crate::now;
use crate::request::Ask;

const WAYPOINT_TAG: &str = "waypoint";

impl Call<'_> {
    /// The project of a call that only its owners and admins may make.
    pub(super) async fn owned_target(&self) -> Result<Target> {
        let id = self.project_to_manage().await?;
        self.node.catch_up().await?;
        let target = self.node.look_up(|control| {
            control.require_owner(control.grant(self.caller.token, now())?.token, id)?;
            self.target_in((id, control.existing(id)?))
        });
        target.await
    }

    pub(super) async fn set_up<O: Operation>(
        &self,
        target: Target,
        operation: O,
        change: SetupChange,
    ) -> Result<O::Output> {
        self.write_to(target, operation, |once, _| Ask::SetUp(once, change)).await
    }
}

impl Perform for ProjectSeed {
    async fn perform(self, call: Call<'_>) -> Result<ProjectRecord> {
        let target = call.owned_target().await?;
        let ProjectFile { role, remote } = ProjectFile::read(&self.content)?;
        call.set_up(target, self, SetupChange::Seed { role, remote }).await
    }
}

impl Perform for OverrideDeclare {
    async fn perform(self, call: Call<'_>) -> Result<Override> {
        let target = call.owned_target().await?;
        Limits::check_label("reason", self.reason.as_deref())?;
        let (stamp, content) = Stamp::take_off(&self.content)?;
        Limits::check("content", content.len(), "bytes", CONTENT_BYTES_MAX)?;
        let name = overridden(self.name.as_ref(), stamp.as_ref())?;
        catalog::describe(&content)?;
        let base = call.catalog(|it| it.read(&name, stamp.map(|stamp| stamp.version))).await?;
        let (sha256, reason) = (catalog::sha256(&content), self.reason.clone());
        let departure =
            Departure { name, base_version: base.info.version, sha256, content, reason };
        call.set_up(target, self, SetupChange::Override(departure)).await
    }
}

fn overridden(named: Option<&ItemName>, stamp: Option<&Stamp>) -> Result<ItemName> {
    let stamped = stamp.map(|stamp| &stamp.item);
    let refusal = match (named.or(stamped), stamped) {
        (None, _) => "The content has no stamp, so say which item it overrides with `name`.".into(),
        (Some(name), Some(stamped)) if name != stamped => {
            format!("`name` is {name}, but the content is stamped as {stamped}. Leave out `name`.")
        }
        (Some(name), _) if name.kind().is_overridable() => return Ok(name.clone()),
        (Some(name), _) => format!(
            "Only skills and agents can be overridden, so a difference in {name} is drift. Undo \
             it, or have an admin publish it as a new version."
        ),
    };
    Err(Error::invalid_argument(refusal))
}

impl Perform for OverrideRetire {
    async fn perform(self, call: Call<'_>) -> Result<Override> {
        Limits::check_label("reason", self.reason.as_deref())?;
        let change = SetupChange::RetireOverride(self.name.clone(), self.reason.clone());
        call.set_up(call.owned_target().await?, self, change).await
    }
}

impl Perform for OverrideList {
    async fn perform(self, call: Call<'_>) -> Result<Overrides> {
        let target = call.target().await?;
        let list = (target.project.id, CursorKind::Overrides);
        let (first, limit) = call.list_page(list, self.cursor.as_deref(), self.limit)?;
        let page = SetupQuery::Overrides { first: self.cursor.map(|_| first), limit };
        call.read(target, Ask::Setup(self.name.map_or(page, SetupQuery::Override))).await
    }
}

impl Perform for DecorationDeclare {
    async fn perform(self, call: Call<'_>) -> Result<Decorated> {
        let target = call.owned_target().await?;
        let change =
            SetupChange::Decorate(self.slot.clone(), Some(catalog::decoration(&self.value)?));
        call.set_up(target, self, change).await
    }
}

impl Perform for DecorationRetire {
    async fn perform(self, call: Call<'_>) -> Result<Decorated> {
        let change = SetupChange::Decorate(self.slot.clone(), None);
        call.set_up(call.owned_target().await?, self, change).await
    }
}

impl Perform for CheckInitialized {
    async fn perform(self, call: Call<'_>) -> Result<Initialized> {
        let target = call.target().await?;
        let seal = |kind| call.node.seal(target.project.id, kind);
        let (own, of_history) = (seal(CursorKind::Setup), seal(CursorKind::History));
        let text = self.cursor.as_deref().or(self.since.as_deref()).unwrap_or("0");
        let since = match (own.read(text), messages::since(text, of_history, now())) {
            (Some(seen), _) => SetupSince { rows: Since::Seq(seen.seq), facts: Some(seen.count) },
            (None, Ok(rows)) => SetupSince { rows, facts: None },
            (None, Err(_)) if looks_like_a_cursor(text) => {
                let next_cursor = own.write(Position::default());
                return Ok(Initialized { changed: false, delta: None, stale: true, next_cursor });
            }
            (None, Err(refusal)) => return Err(refusal),
        };

        // The cursor is taken before the rows are read, so that it passes over no waypoint.
        let (mut delta, mut seen): (Delta, Position) =
            call.read(target.clone(), Ask::Setup(SetupQuery::Since(since))).await?;
        let query = HistoryQuery {
            room: None,
            labels: Labels { tag: Some(WAYPOINT_TAG.into()), ..Labels::default() },
            since: since.rows,
            last: Some(1),
            size: call.node.limits.page_size(Some(1), None)?,
        };
        delta.waypoint =
            call.read::<History>(target, Ask::History(query)).await?.rows.parse()?.pop();
        seen.seq = seen.seq.max(delta.waypoint.as_ref().map_or(0, |row| row.seq));
        let (changed, next_cursor) = (delta != Delta::default(), own.write(seen));
        Ok(Initialized { changed, delta: changed.then_some(delta), stale: false, next_cursor })
    }
}

fn looks_like_a_cursor(text: &str) -> bool {
    text.trim().starts_with(char::is_alphabetic) && text.matches('-').count() == 2
}
