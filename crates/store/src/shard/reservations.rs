//! Advisory reservations of paths. One lasts until its time is up, whatever becomes of its agent.

use std::collections::BTreeMap;
use std::time::Duration;

use hubbub_model::glob::Glob;
use hubbub_model::ops::{self, Released, Reservations};
use hubbub_model::suggest::{listed, quoted};
use hubbub_model::{AgentId, Error, Limits, Moment, Result, RoomId, Seat};
use serde::{Deserialize, Serialize};

use super::sending::Announcement;
use super::{Notice, Project, Purpose, Role, Voice};

/// Bounds the work of one command, which holds each new path against each of these.
const PER_PROJECT_MAX: usize = 10_000;

/// Paths in a repository. With none named, they are in any.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paths {
    pub globs: Vec<Glob>,
    pub repo: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms {
    pub ttl: Duration,
    pub shared: bool,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reservation {
    pub agent: AgentId,
    glob: Glob,
    repo: Option<String>,
    shared: bool,
    reason: Option<String>,
    expires_at: Moment,
}

impl Paths {
    fn any(&self, held: &Reservation, test: impl Fn(&Glob) -> bool) -> bool {
        let is_elsewhere = self.repo.is_some() && held.repo.is_some() && self.repo != held.repo;
        !is_elsewhere && self.globs.iter().any(test)
    }
}

impl Project {
    fn live_reservations(&self, now: Moment) -> impl Iterator<Item = (u64, &Reservation)> {
        self.reservations.from(0).filter(move |(_, held)| held.expires_at > now)
    }

    pub(super) fn reserve(
        &mut self,
        voice: &Voice,
        paths: Paths,
        terms: Terms,
        at: Moment,
    ) -> Result<Reservations> {
        let party = self.speaking_party(voice, Purpose::Act)?;
        let (own, others): (Vec<_>, Vec<_>) =
            self.live_reservations(at).partition(|(_, held)| Some(held.agent) == party.id());
        let clashes = others.iter().map(|(_, held)| held).filter(|held| {
            !(held.shared && terms.shared) && paths.any(held, |glob| glob.overlaps(&held.glob))
        });
        let clashes = listed(clashes.map(|held| self.describe(held)));
        if !clashes.is_empty() {
            return Err(Error::conflict(format!(
                "Nothing was reserved: {clashes}. Work on something else, \
                 or send the holder a message."
            )));
        }
        let in_repo = own.iter().filter(|(_, held)| held.repo == paths.repo);
        let renewed: BTreeMap<&str, u64> =
            in_repo.map(|(id, held)| (held.glob.as_str(), *id)).collect();
        let ids: Vec<_> =
            paths.globs.iter().map(|glob| renewed.get(glob.as_str()).copied()).collect();
        let count = own.len() + ids.iter().filter(|id| id.is_none()).count();
        Limits::check(
            "paths",
            count,
            "reservations of one agent",
            Limits::RESERVATIONS_PER_AGENT_MAX,
        )?;
        Limits::check(
            "paths",
            count + others.len(),
            "reservations in one project",
            PER_PROJECT_MAX,
        )?;

        let agent = self.realize_caller(&party, at);
        self.reservations.retain(|held| held.expires_at > at);
        let (Terms { ttl, shared, reason }, mut reservations) = (terms, Vec::new());
        for (glob, id) in paths.globs.into_iter().zip(ids) {
            let earlier = id.and_then(|id| self.reservations.get(id)?.reason.clone());
            let (repo, reason) = (paths.repo.clone(), reason.clone().or(earlier));
            let held = Reservation { agent, glob, repo, shared, reason, expires_at: at.after(ttl) };
            reservations.push(self.show_reservation(&held));
            self.reservations.insert(id.unwrap_or_else(|| self.reservations.next_id()), held);
        }
        Ok(Reservations { reservations })
    }

    pub(super) fn release(
        &mut self,
        voice: &Voice,
        paths: Paths,
        force: bool,
        at: Moment,
        notices: &mut Vec<Notice>,
    ) -> Result<Released> {
        let party = self.speaking_party(voice, Purpose::Act)?;
        if force && voice.role != Role::Human {
            return Err(Error::permission_denied(
                "Only a person may force a release, with the human scope. Ask the holder instead.",
            ));
        }
        let is_meant = |held: &Reservation| match force {
            true => paths.any(held, |glob| glob.overlaps(&held.glob)),
            false => {
                Some(held.agent) == party.id()
                    && (paths.globs.is_empty() || paths.any(held, |glob| held.glob.is_within(glob)))
            }
        };
        let meant: Vec<u64> =
            self.live_reservations(at).filter(|(_, held)| is_meant(held)).map(|it| it.0).collect();
        let gone: Vec<_> =
            meant.into_iter().filter_map(|id| self.reservations.remove(id)).collect();

        let by = self.realize_caller(&party, at);
        let mut lost = BTreeMap::<AgentId, Vec<String>>::new();
        for held in gone.iter().filter(|held| held.agent != by) {
            lost.entry(held.agent).or_default().push(quoted(held.glob.as_str()));
        }
        for (agent, globs) in lost {
            let body =
                format!("{} has released your reservation of {}.", self.handle(by), listed(globs));
            let news = Announcement {
                room: RoomId::MAIN,
                audience: vec![agent],
                task: None,
                concerned: Vec::new(),
                body,
            };
            self.announce(news, at, notices);
        }
        Ok(Released { released: gone.iter().map(|held| self.show_reservation(held)).collect() })
    }

    /// The reservations that cover one of these files, but for the caller's and those from its
    /// seat.
    pub fn held_elsewhere(
        &self,
        voice: &Voice,
        files: &Paths,
        seat: &Seat,
        now: Moment,
    ) -> Result<Reservations> {
        let caller = self.caller(voice)?;
        let is_here = |agent| {
            let theirs = &self.agent(agent).seat;
            Some(agent) == caller
                || (theirs.path.is_some() && seat.path.is_some() && !theirs.differs_from(seat))
        };
        let held = self.live_reservations(now).map(|(_, held)| held);
        let held = held.filter(|held| {
            !is_here(held.agent)
                && files.any(held, |file| held.glob.overlaps(file) && held.glob.reaches(file))
        });
        Ok(Reservations { reservations: held.map(|held| self.show_reservation(held)).collect() })
    }

    pub(super) fn reserved_paths(&self, now: Moment) -> BTreeMap<AgentId, Vec<String>> {
        let mut by_agent = BTreeMap::<_, Vec<_>>::new();
        for (_, held) in self.live_reservations(now) {
            by_agent.entry(held.agent).or_default().push(held.glob.as_str().to_owned());
        }
        by_agent
    }

    fn describe(&self, held: &Reservation) -> String {
        let reason = held.reason.as_deref().map(|reason| format!(" for {}", quoted(reason)));
        let (agent, path) = (self.handle(held.agent), quoted(held.glob.as_str()));
        format!("{agent} holds {path} until {}{}", held.expires_at, reason.unwrap_or_default())
    }

    fn show_reservation(&self, held: &Reservation) -> ops::Reservation {
        let Reservation { agent, glob, repo, shared, reason, expires_at } = held.clone();
        let (path, agent) = (glob.as_str().to_owned(), self.handle(agent));
        ops::Reservation { path, agent, repo, shared, reason, expires_at }
    }
}
