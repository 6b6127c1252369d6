//! The operations that remove rows. They are for a project's owner in person, so each needs the
//! `human` scope, which an agent's token lacks.

use std::time::Duration;

use hubbub_model::ops::{ProjectDelete, ProjectInfo, ProjectRetention, Redact, Redacted};
use hubbub_model::{Error, Limits, Result, Scope, parse_age};
use hubbub_store::control::Action;

use super::{Call, Perform};
use crate::request::Ask;

const RETENTION_MIN: Duration = Duration::from_secs(1);

impl Perform for ProjectRetention {
    async fn perform(self, call: Call<'_>) -> Result<ProjectInfo> {
        call.caller.scopes.require(Scope::Human)?;
        let retention = retention(&self.keep)?;
        call.manage(self, |project, _| Action::SetRetention(project, retention)).await
    }
}

fn retention(keep: &str) -> Result<Option<Duration>> {
    Limits::check_label("keep", Some(keep))?;
    if keep.replace(' ', "").eq_ignore_ascii_case("forever") {
        return Ok(None);
    }
    // `6M` reads as months to some and as minutes to others, and the wrong guess erases rows.
    if keep.trim_end().ends_with('M') {
        return Err(Error::invalid_argument(
            "`M` could be months or minutes. Write days, such as 180d, or minutes, such as 6min.",
        ));
    }
    let too_short = || Error::invalid_argument("`keep` must be at least 1s, or `forever`.");
    Some(parse_age(keep)?).filter(|age| *age >= RETENTION_MIN).map(Some).ok_or_else(too_short)
}

impl Perform for ProjectDelete {
    async fn perform(self, call: Call<'_>) -> Result<ProjectInfo> {
        call.caller.scopes.require(Scope::Human)?;
        let project =
            call.granted(|grant| Ok(grant.project_to_manage(Some(&self.slug))?.0)).await?;
        let (key, action) = (call.key((), &self), Action::DeleteProject(project));
        let deleted: ProjectInfo = call.act(call.client_request(), key, action).await?;
        audit!(call, project = %deleted.project, "a project was deleted");
        Ok(deleted)
    }
}

impl Perform for Redact {
    async fn perform(self, call: Call<'_>) -> Result<Redacted> {
        call.caller.scopes.require(Scope::Human)?;
        let target = call.owned_target();
        call.write_to(target.await?, self, |once, redact| Ask::Redact(once, redact.seq)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retention_that_could_mean_two_things_is_refused() {
        assert_eq!(retention(" Forever "), Ok(None));
        assert_eq!(retention("30D"), Ok(Some(Duration::from_secs(30 * 24 * 60 * 60))));
        for keep in ["6M", "30", "0s", "never"] {
            assert!(retention(keep).is_err(), "{keep}");
        }
    }
}
