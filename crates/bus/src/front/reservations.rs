//! Reserving and releasing paths.

use std::time::Duration;

use hubbub_model::glob::{Glob, repository};
use hubbub_model::ops::{CheckPaths, ReleasePaths, Released, Reservations, ReservePaths};
use hubbub_model::{Error, Limits, Result, Seat};
use hubbub_store::shard::{Paths, Terms};

use super::{Call, Perform};
use crate::request::Ask;

const TTL_S_DEFAULT: u64 = 30 * 60;
const TTL_S_MAX: usize = 24 * 60 * 60;

fn paths(typed: &[String], repo: Option<&str>) -> Result<Paths> {
    Limits::check("paths", typed.len(), "items", Limits::LIST_ITEMS_MAX)?;
    Limits::check_label("repo", repo)?;
    let mut globs = Vec::new();
    for glob in typed.iter().map(|path| Glob::new(path)) {
        let glob = glob?;
        if !globs.contains(&glob) {
            globs.push(glob);
        }
    }
    Ok(Paths { globs, repo: repo.map(repository).filter(|repo| !repo.is_empty()) })
}

impl Perform for ReservePaths {
    async fn perform(self, call: Call<'_>) -> Result<Reservations> {
        Limits::check_label("reason", self.reason.as_deref())?;
        let ttl_s = self.ttl_s.unwrap_or(TTL_S_DEFAULT);
        Limits::check("ttl_s", usize::try_from(ttl_s).unwrap_or(usize::MAX), "seconds", TTL_S_MAX)?;
        if ttl_s == 0 {
            return Err(Error::invalid_argument(
                "`ttl_s` must be 1 or more. release_paths ends a reservation.",
            ));
        }
        let paths = paths(&self.paths, self.repo.as_deref())?;
        call.write(self, |once, Self { shared, reason, .. }| {
            Ask::Reserve(once, paths, Terms { ttl: Duration::from_secs(ttl_s), shared, reason })
        })
        .await
    }
}

impl Perform for ReleasePaths {
    async fn perform(self, call: Call<'_>) -> Result<Released> {
        if self.force && self.paths.is_empty() {
            return Err(Error::invalid_argument(
                "`force` needs `paths`. For all of them, write **.",
            ));
        }
        let paths = paths(&self.paths, self.repo.as_deref())?;
        call.write(self, |once, Self { force, .. }| Ask::Release { once, paths, force }).await
    }
}

impl Perform for CheckPaths {
    async fn perform(self, call: Call<'_>) -> Result<Reservations> {
        let seat = Seat::new(self.host.as_deref(), self.path.as_deref());
        let ask = Ask::HeldElsewhere(paths(&self.paths, self.repo.as_deref())?, seat);
        call.read(call.target().await?, ask).await
    }
}
