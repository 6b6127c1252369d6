//! Agents that write and read at every node, whatever happens to it, and note all they are told.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use super::history::*;
use crate::support::*;

/// How long a caller waits after a refusal.
const BACK_OFF: Duration = Duration::from_millis(25);
/// How long an agent rests between calls.
const PACE: Duration = Duration::from_millis(50);
const ATTEMPTS_PER_KEY: usize = 3;
const PULLERS: [&str; 2] = ["bob", "eve"];

/// The load on one project.
pub struct Workload {
    shared: Arc<Shared>,
    writers: Vec<JoinHandle<()>>,
    readers: Vec<JoinHandle<()>>,
    /// The human of the account that all writers belong to, who may read every row.
    auditor: Caller,
}

struct Shared {
    project: String,
    epoch: Instant,
    history: Mutex<History>,
    acknowledged: AtomicU64,
    /// When the newest send that was acknowledged began, in microseconds since the epoch.
    served_us: AtomicU64,
    is_writing: AtomicBool,
    is_reading: AtomicBool,
}

/// One agent, with a way to each node.
struct Agent {
    shared: Arc<Shared>,
    handle: String,
    at_node: Vec<Caller>,
    home: usize,
    random: StdRng,
}

impl Workload {
    pub fn start(
        nodes: &[Node],
        project: &str,
        writers_per_node: usize,
        random: &mut StdRng,
    ) -> Self {
        nodes[0].admin().ok("project_create", json!({"slug": project}));
        let token = |account| nodes[0].token(json!({"account": account, "projects": [project]}));
        let shared = Arc::new(Shared {
            project: project.to_owned(),
            epoch: Instant::now(),
            history: Mutex::default(),
            acknowledged: 0.into(),
            served_us: 0.into(),
            is_writing: true.into(),
            is_reading: true.into(),
        });
        let mut join = |account, persona: String, home| {
            let caller = nodes[0].mcp(&token(account)).with("agent", &persona);
            let handle = text(&caller.ok("join", json!({}))["agent"]).to_owned();
            let at_node = nodes.iter().map(|node| caller.via(node)).collect();
            Agent {
                shared: shared.clone(),
                handle,
                at_node,
                home,
                random: StdRng::from_rng(random),
            }
        };

        let (mut writers, mut readers) = (Vec::new(), Vec::new());
        for (home, account) in PULLERS.into_iter().enumerate() {
            let puller = join(account, "puller".into(), home);
            readers.push(std::thread::spawn(|| puller.pull()));
        }
        for home in 0..nodes.len() {
            let watcher = join("bob", format!("watcher-{home}"), home);
            readers.push(std::thread::spawn(|| watcher.watch()));
            for index in 0..writers_per_node {
                let writer = join("kim", format!("writer-{}", writers.len()), home);
                writers.push(std::thread::spawn(move || writer.write(index % 2 == 1, index >= 2)));
            }
        }
        Self { shared, writers, readers, auditor: nodes[0].rest(&token("kim")) }
    }

    pub fn project(&self) -> &str {
        &self.shared.project
    }

    pub fn acknowledged(&self) -> u64 {
        self.shared.acknowledged.load(SeqCst)
    }

    /// Whether a send that began after `moment` has been acknowledged.
    pub fn has_served_since(&self, moment: Instant) -> bool {
        let mut agents = self.writers.iter().chain(&self.readers);
        assert!(!agents.any(JoinHandle::is_finished), "an agent gave up");
        self.shared.epoch + Duration::from_micros(self.shared.served_us.load(SeqCst)) > moment
    }

    /// Stops the writers, and lets the pullers read to the end. The cluster must be serving.
    pub fn finish(&mut self, node: &Node) -> History {
        self.shared.is_writing.store(false, SeqCst);
        self.writers.drain(..).for_each(|writer| writer.join().unwrap());
        self.shared.is_reading.store(false, SeqCst);
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        let history = std::mem::take(&mut *self.shared.history.lock().unwrap());
        History { log: self.log(node), ..history }
    }

    pub fn log(&self, node: &Node) -> Vec<Row> {
        let (auditor, mut log) = (self.auditor.via(node), Vec::<Row>::new());
        loop {
            let since = log.last().map_or(0, |row| row.seq);
            let query = json!({"since": since, "limit": 1000, "max_bytes": 1 << 20});
            let ask = || passing(auditor.call("check_messages", query.clone())).ok();
            let page = until_some("the log is read", ask);
            log.extend(rows(&page));
            if page["truncated"] == false {
                return log;
            }
        }
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        self.shared.is_writing.store(false, SeqCst);
        self.shared.is_reading.store(false, SeqCst);
    }
}

fn rows(page: &Value) -> Vec<Row> {
    Vec::deserialize(&page["messages"]).unwrap()
}

/// A fault may only cause trouble that passes. Any other refusal fails the test.
fn passing(reply: Result<Value, Refusal>) -> Result<Value, Outcome> {
    reply.map_err(|refusal| {
        sleep(BACK_OFF);
        match refusal.code.as_str() {
            "unavailable" | "rate_limited" => Outcome::Refused,
            "outcome_unknown" | "no_answer" => Outcome::Unknown,
            _ => panic!("a fault led to {refusal:?}"),
        }
    })
}

impl Agent {
    fn now(&self) -> Duration {
        self.shared.epoch.elapsed()
    }

    /// A keyed writer retries at the next nodes. The other kind relies on the node's own retries.
    /// Those in step send at the same instants, which makes large entries.
    fn write(mut self, is_keyed: bool, is_in_step: bool) {
        for number in (0u64..).take_while(|_| self.shared.is_writing.load(SeqCst)) {
            let body = format!("{} {number} {:x}", self.handle, self.random.random::<u128>());
            let audience = match PULLERS.get(self.random.random_range(0..8)) {
                Some(account) => {
                    vec![format!("{}:{account}.puller", self.shared.project), self.handle.clone()]
                }
                None => Vec::new(),
            };
            let key = is_keyed.then_some(number);
            let send = json!({"body": body, "audience": audience, "idempotency_key": key});
            let (began, mut outcome) = (self.now(), Outcome::Refused);
            let nodes = self.at_node.iter().cycle().skip(self.home);
            for node in nodes.take(if is_keyed { ATTEMPTS_PER_KEY } else { 1 }) {
                match passing(node.call("send", send.clone())) {
                    Ok(sent) => {
                        outcome =
                            Outcome::Acknowledged { seq: crate::support::number(&sent["seq"]) };
                        self.shared.acknowledged.fetch_add(1, SeqCst);
                        self.shared.served_us.fetch_max(began.as_micros() as u64, SeqCst);
                        break;
                    }
                    Err(Outcome::Refused) => {}
                    Err(unknown) => outcome = unknown,
                }
            }
            let span = Span { began, ended: self.now() };
            let content = Content { from: self.handle.clone(), audience, body };
            self.shared.history.lock().unwrap().sends.push(Send { span, content, outcome });
            let since_step =
                Duration::from_micros((self.now().as_micros() % PACE.as_micros()) as u64);
            sleep(if is_in_step { PACE - since_step } else { PACE });
        }
    }

    /// Follows its mail from node to node, and now and then loses a reply or its cursor.
    fn pull(mut self) {
        let (mut cursor, mut furthest, mut give_up_at) = (Value::Null, 0, None);
        loop {
            let is_ending = !self.shared.is_reading.load(SeqCst);
            if is_ending && Instant::now() > *give_up_at.get_or_insert(Instant::now() + PATIENCE) {
                return;
            }
            if self.random.random_ratio(1, 50) {
                cursor = Value::Null;
            }
            let pull = json!({"cursor": cursor, "wait_ms": 200});
            let Some((read, mut page)) = self.read("pull_messages", pull, Some(furthest)) else {
                self.home = self.random.random_range(0..self.at_node.len());
                continue;
            };
            if self.random.random_ratio(1, 50) {
                self.home = self.random.random_range(0..self.at_node.len());
                continue;
            }
            cursor = page["next_cursor"].take();
            furthest = read.rows.last().map_or(0, |seen| seen.seq).max(furthest);
            self.shared.history.lock().unwrap().reads.push(read);
            if is_ending && page["truncated"] == false {
                return;
            }
            if page["truncated"] == false {
                sleep(PACE);
            }
        }
    }

    /// Keeps asking one node for the newest rows, which is where a stale read would show.
    fn watch(self) {
        while self.shared.is_reading.load(SeqCst) {
            let read = self.read("check_messages", json!({"last": 3}), None);
            self.shared.history.lock().unwrap().reads.extend(read.map(|(read, _)| read));
            sleep(PACE);
        }
    }

    fn read(&self, tool: &str, mut arguments: Value, after: Option<u64>) -> Option<(Read, Value)> {
        (arguments["limit"], arguments["max_bytes"]) = (PAGE_ROWS.into(), (1 << 20).into());
        let began = self.now();
        let page = passing(self.at_node[self.home].call(tool, arguments)).ok()?;
        let (span, reader) = (Span { began, ended: self.now() }, self.handle.clone());
        let rows = rows(&page).iter().map(Row::seen).collect();
        Some((Read { span, reader, after, rows, truncated: page["truncated"] == true }, page))
    }
}
