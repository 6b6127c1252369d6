//! Every agent gets exactly the rows meant for it, in order, whatever happens in between.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use hubbub_model::ops::{Leave, Left, Redacted, SendMessage, Sent};
use hubbub_model::{AgentId, Moment, Name, PageSize, Position, Row};
use hubbub_store::Reach;
use hubbub_store::shard::{Action, HistoryQuery, Presence, Progress, Since};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fixture::{EVERYTHING, Fixture, PROJECT, name, voice};

const AGENTS: [&str; 4] = ["a", "b", "c", "d"];
const ROOMS: [&str; 3] = ["main", "x", "y"];

struct ModelRow {
    at: Moment,
    room: Name,
    audience: BTreeSet<usize>,
    body: String,
}

struct ModelAgent {
    id: AgentId,
    rooms: BTreeSet<Name>,
    unread: VecDeque<u64>,
    position: Position,
}

struct Run {
    fixture: Fixture,
    random: Xoshiro256PlusPlus,
    agents: Vec<ModelAgent>,
    rows: Vec<ModelRow>,
    expired_seq: u64,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut fixture = Fixture::new();
        let rooms = BTreeSet::from(ROOMS.map(name));
        let agents = AGENTS.map(|persona| ModelAgent {
            id: fixture.join(persona, rooms.iter().cloned().collect()),
            rooms: rooms.clone(),
            unread: VecDeque::new(),
            position: Position::default(),
        });
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { fixture, random, agents: agents.into(), rows: Vec::new(), expired_seq: 0 }
    }

    fn step(&mut self) {
        let agent = self.random.random_range(0..AGENTS.len());
        let room = name(ROOMS.choose(&mut self.random).unwrap());
        let seq = self.random.random_range(1..self.rows.len() as u64 + 2);
        self.fixture.now =
            self.fixture.now.after(Duration::from_millis(self.random.random_range(0..3)));
        match self.random.random_range(0..200) {
            0..90 => self.send(agent, room, None),
            90..105 => self.send(agent, room, Some(seq)),
            105..135 => self.pull(agent),
            135..155 => self.check_history(agent, room, seq),
            155..162 => {
                self.fixture.join(AGENTS[agent], vec![room.clone()]);
                self.agents[agent].rooms.extend([room, Name::MAIN]);
            }
            162..169 => {
                let leave = Action::Leave(voice(AGENTS[agent]), Leave { room: Some(room.clone()) });
                self.fixture.apply::<Left>(leave).unwrap();
                self.agents[agent].rooms.remove(&room);
            }
            169..173 => {
                let redacted = self.fixture.apply::<Redacted>(Action::Redact(seq));
                assert_eq!(redacted.is_ok(), self.row(seq).is_some());
                redacted
                    .iter()
                    .for_each(|_| self.rows[seq as usize - 1].body = "[redacted]".into());
            }
            173..175 => self.expire(),
            175..191 => self.fixture.replica().checkpoint().unwrap(),
            191..194 => drop(self.fixture.replica().take_snapshot().unwrap()),
            194..196 => _ = self.fixture.replica().scrub(Moment(0)).unwrap(),
            196..198 => self.fixture.restart(|_| {}).unwrap(),
            _ => self.fixture.move_by_snapshot(),
        }
    }

    fn row(&self, seq: u64) -> Option<&ModelRow> {
        self.rows.get(seq as usize - 1).filter(|_| seq > self.expired_seq)
    }

    fn may_read(&self, agent: usize, seq: u64) -> bool {
        self.row(seq).is_some_and(|row| row.audience.is_empty() || row.audience.contains(&agent))
    }

    fn send(&mut self, sender: usize, room: Name, reply_to: Option<u64>) {
        let is_direct = reply_to.is_none() && self.random.random_bool(0.3);
        let to: BTreeSet<usize> =
            (0..AGENTS.len()).filter(|_| is_direct && self.random.random_bool(0.4)).collect();
        let padding = "x".repeat(*[0, 0, 300, 6000].choose(&mut self.random).unwrap());
        let body = format!("{}{padding}", self.rows.len());
        let arguments = SendMessage {
            body: body.clone(),
            room: reply_to.is_none().then(|| room.clone()),
            audience: to.iter().map(|agent| name(AGENTS[*agent]).into()).collect(),
            reply_to,
            ..SendMessage::default()
        };
        let send = Action::Send {
            voice: voice(AGENTS[sender]),
            arguments,
            members: Default::default(),
            trace: None,
        };
        let sent = self.fixture.apply::<Sent>(send);
        assert_eq!(sent.is_ok(), reply_to.is_none_or(|seq| self.may_read(sender, seq)));
        let Ok(Sent { seq, at, .. }) = sent else { return };
        let (room, mut audience) = match reply_to.and_then(|seq| self.row(seq)) {
            Some(answered) => (answered.room.clone(), answered.audience.clone()),
            None => (room, to),
        };
        audience.extend((!audience.is_empty()).then_some(sender));
        for (index, agent) in self.agents.iter_mut().enumerate().filter(|(it, _)| *it != sender) {
            if audience.contains(&index) || (audience.is_empty() && agent.rooms.contains(&room)) {
                agent.unread.push_back(seq);
            }
        }
        self.rows.push(ModelRow { at, room, audience, body });
        assert_eq!(seq, self.rows.len() as u64);
    }

    fn pull(&mut self, index: usize) {
        let size = PageSize { rows: self.random.random_range(1..12), ..EVERYTHING };
        let ModelAgent { id, position, ref unread, .. } = self.agents[index];
        let replica = self.fixture.replica();
        let counted =
            replica.state().with_project(&PROJECT, |it| it.unread(id, Presence::default()));
        assert_eq!(counted, unread.len() as u64);

        let pulled = replica.pull(&PROJECT, id, position, size, Reach::Disk).unwrap();
        let missed = unread.partition_point(|seq| *seq <= self.expired_seq);
        assert_eq!(pulled.expired.and_then(|it| it.rows), (missed > 0).then_some(missed as u64));
        let expected: Vec<u64> = unread.iter().copied().skip(missed).take(size.rows).collect();
        self.assert_rows(&pulled.rows.parse().unwrap(), &expected);
        assert_eq!(pulled.truncated, missed + expected.len() < unread.len());
        if self.random.random_bool(0.8) {
            let progress = Progress { acknowledged: pulled.next, ..Progress::default() };
            self.fixture.apply::<()>(Action::Advance(id, progress)).unwrap();
            self.agents[index].position = pulled.next;
            self.agents[index].unread.drain(..missed + expected.len());
        }
    }

    fn check_history(&mut self, agent: usize, room: Name, seq: u64) {
        let room = self.random.random_bool(0.5).then_some(room);
        let last = self.random.random_bool(0.3).then(|| self.random.random_range(1..20));
        let instant = self.rows.get(seq as usize - 1).filter(|_| self.random.random_bool(0.5));
        let since = instant.map_or(Since::Seq(seq - 1), |row| Since::Instant(row.at));
        let is_since = |(number, row): &(u64, &ModelRow)| match since {
            Since::Seq(after) => *number > after,
            Since::Instant(at) => row.at >= at,
        };
        let is_shown = |(seq, row): &(u64, &ModelRow)| {
            self.may_read(agent, *seq) && room.iter().all(|room| *room == row.room)
        };
        let rows = || (1..).zip(&self.rows).filter(is_since);
        let mut expected: Vec<u64> = rows().filter(is_shown).map(|(seq, _)| seq).collect();
        expected.drain(..expected.len().saturating_sub(last.unwrap_or(usize::MAX)));

        let query = HistoryQuery {
            labels: Default::default(),
            room: room.clone(),
            since,
            last,
            size: EVERYTHING,
        };
        let (replica, voice) = (self.fixture.replica(), voice(AGENTS[agent]));
        let history = replica.history(&PROJECT, &voice, &query, Reach::Disk).unwrap();
        self.assert_rows(&history.rows.parse().unwrap(), &expected);
        let reaches_expired = rows().any(|(seq, _)| seq <= self.expired_seq);
        assert_eq!(history.expired.is_some(), reaches_expired && last != Some(expected.len()));
        let one = replica.row(&PROJECT, &voice, None, seq, Reach::Disk);
        assert_eq!(one.is_ok(), self.may_read(agent, seq));
    }

    fn expire(&mut self) {
        let before = Moment(self.fixture.now.0 - self.random.random_range(0..150));
        let older = self.rows.partition_point(|row| row.at < before) as u64;
        let expiring = self.fixture.replica().expiring(&PROJECT, before).unwrap();
        assert_eq!(expiring, (older > self.expired_seq).then_some(older));
        if let Some(seq) = expiring {
            self.fixture.apply::<()>(Action::Expire(seq, before)).unwrap();
            self.expired_seq = seq;
        }
    }

    fn assert_rows(&self, rows: &[Row], seqs: &[u64]) {
        assert_eq!(rows.iter().map(|row| row.seq).collect::<Vec<_>>(), seqs);
        for row in rows {
            let model = self.row(row.seq).unwrap();
            assert!(row.body == model.body && row.room == model.room, "row {} differs", row.seq);
        }
    }
}

#[test]
fn pulls_and_history_match_a_naive_model() {
    for seed in 0..12 {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        (0..700).for_each(|_| run.step());
    }
}

#[test]
fn a_scrub_takes_erased_text_out_of_every_file_and_keeps_the_rest() {
    let mut fixture = Fixture::new();
    fixture.join("a", Vec::new());
    let old = fixture.say("a", "expired-text");
    fixture.replica().take_snapshot().unwrap();
    let secret = fixture.say("a", "secret-text");
    fixture.say("a", "kept-text");
    fixture.replica().take_snapshot().unwrap();
    fixture.apply::<()>(Action::Expire(old, fixture.now)).unwrap();
    fixture.apply::<Redacted>(Action::Redact(secret)).unwrap();
    assert!(fixture.files_hold("expired-text") && fixture.files_hold("secret-text"));

    fixture.replica().scrub(Moment(0)).unwrap();
    assert!(!fixture.files_hold("expired-text") && !fixture.files_hold("secret-text"));
    assert!(fixture.files_hold("kept-text"));

    fixture.apply::<()>(Action::Delete).unwrap();
    fixture.replica().scrub(Moment(0)).unwrap();
    assert!(!fixture.files_hold("kept-text") && !fixture.files_hold("kim"));
    fixture.restart(|_| {}).unwrap();
    assert!(fixture.apply::<Sent>(crate::fixture::say("a", "late")).is_err());
}
