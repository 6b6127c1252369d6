//! The bus's instruments. No label names a project, a room or an agent: their number has no bound,
//! and whoever scrapes may not be one to know of them.

use std::path::Path;
use std::sync::{Arc, Weak};

use hubbub_cluster::{GroupId, GroupVitals};
use hubbub_model::Moment;
use hubbub_telemetry::latency;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{AsyncInstrument, Counter, Histogram, Meter};

use crate::leader::Leader;
use crate::now;

/// What is measured as it happens.
pub struct Instruments {
    pub commit_duration: Histogram<f64>,
    pub actor_restarts: Counter<u64>,
    delivery_duration: Histogram<f64>,
}

impl Instruments {
    pub fn new(meter: &Meter) -> Self {
        let restarts = meter.u64_counter("hubbub.actor.restarts");
        let actor_restarts = restarts.with_description("Actors that failed.").build();
        // A rise shows only in a series that was there before.
        actor_restarts.add(0, &[]);
        let commit =
            "From a room's proposal of a send until it is synced on a majority and applied.";
        let delivery = "From a row's send until a reader is first handed it.";
        Self {
            commit_duration: latency(meter, "hubbub.commit.duration", commit),
            delivery_duration: latency(meter, "hubbub.delivery.duration", delivery),
            actor_restarts,
        }
    }

    /// Only for a reader that was waiting is the time all the bus's own.
    pub fn delivered(&self, sent_at: impl Iterator<Item = Moment>, was_waiting: bool) {
        let reader = [KeyValue::new("reader", if was_waiting { "waiting" } else { "away" })];
        let now = now();
        sent_at.for_each(|at| self.delivery_duration.record(now.since(at).as_secs_f64(), &reader));
    }
}

type Out<'a> = &'a dyn AsyncInstrument<u64>;

/// Registers what is read only when metrics are collected.
pub fn observe(leader: &Arc<Leader>, data_dir: &Path) {
    let meter = leader.node.telemetry.meter();
    let gauges = Gauges { meter: &meter, leader: Arc::downgrade(leader) };
    gauges.of_node(data_dir);
    gauges.of_groups();
    gauges.of_readers();
    let elections = meter.u64_observable_counter("hubbub.elections");
    let won = gauges.while_running(each_group(|group| Some(group.elections_won)));
    elections.with_description("Leaderships that this node has won.").with_callback(won).build();
}

struct Gauges<'a> {
    meter: &'a Meter,
    leader: Weak<Leader>,
}

impl Gauges<'_> {
    fn of_node(&self, data_dir: &Path) {
        self.add("hubbub.ready", "1 while the node can serve reads and writes.", |leader, out| {
            out.observe(leader.node.readiness().is_ok().into(), &[]);
        });
        self.add("hubbub.nodes", "The cluster's nodes, as this one sees them.", |leader, out| {
            let vitals = leader.node.cluster.vitals();
            out.observe(vitals.nodes_live as u64, &[KeyValue::new("state", "live")]);
            out.observe(vitals.nodes_down as u64, &[KeyValue::new("state", "down")]);
        });
        self.add("hubbub.disk.full", "1 while writes are refused for room.", |leader, out| {
            out.observe(leader.node.cluster.is_disk_full().into(), &[]);
        });
        let folder = data_dir.to_owned();
        let space = self.while_running(move |_, out| {
            let Ok(disk) = fs2::statvfs(&folder) else { return };
            let used = disk.total_space().saturating_sub(disk.free_space());
            out.observe(disk.available_space(), &[KeyValue::new("state", "free")]);
            out.observe(used, &[KeyValue::new("state", "used")]);
        });
        let disk = self.meter.u64_observable_gauge("hubbub.disk").with_unit("By");
        disk.with_description("The disk of the data folder.").with_callback(space).build();
    }

    fn of_groups(&self) {
        let leads = each_group(|group| Some(group.replication.is_some().into()));
        self.add("hubbub.leader", "1 for each group that this node leads.", leads);
        let queued = each_group(|group| Some(group.queued as u64));
        self.add("hubbub.commit.backlog", "Writes that wait for the log.", queued);
        let missing = each_group(|group| Some(group.replication.as_ref()?.voters_missing as u64));
        self.add("hubbub.replicas.missing", "Voters that are silent or behind.", missing);
        self.add("hubbub.replica.lag", "Log entries that a replica lacks.", |leader, out| {
            for GroupVitals { group, replication, .. } in leader.node.cluster.vitals().groups {
                for (replica, lag) in replication.into_iter().flat_map(|it| it.lags) {
                    out.observe(lag, &[label(group), KeyValue::new("replica", replica)]);
                }
            }
        });
    }

    fn of_readers(&self) {
        self.add("hubbub.waiting.pulls", "Open pulls at this leader.", |leader, out| {
            out.observe(leader.open_pulls() as u64, &[]);
        });
        let unread = "Rows that agents have yet to acknowledge, in the projects led here.";
        self.add("hubbub.unread.rows", unread, |leader, out| {
            let (online, offline) = leader.unread_rows();
            out.observe(online, &[KeyValue::new("agents", "online")]);
            out.observe(offline, &[KeyValue::new("agents", "offline")]);
        });
    }

    fn add(
        &self,
        name: &'static str,
        description: &'static str,
        read: impl Fn(&Leader, Out<'_>) + Send + Sync + 'static,
    ) {
        let gauge = self.meter.u64_observable_gauge(name).with_description(description);
        gauge.with_callback(self.while_running(read)).build();
    }

    /// A meter keeps its callbacks for good, and may outlive this run of the node.
    fn while_running<F: Fn(&Leader, Out<'_>) + Send + Sync + 'static>(
        &self,
        read: F,
    ) -> impl Fn(Out<'_>) + Send + Sync + use<F> {
        let leader = self.leader.clone();
        move |out| {
            if let Some(leader) = leader.upgrade().filter(|it| !it.node.stopping.is_cancelled()) {
                read(&leader, out);
            }
        }
    }
}

fn each_group(value: fn(&GroupVitals) -> Option<u64>) -> impl Fn(&Leader, Out<'_>) {
    move |leader, out| {
        for group in leader.node.cluster.vitals().groups {
            value(&group).inspect(|value| out.observe(*value, &[label(group.group)]));
        }
    }
}

fn label(group: GroupId) -> KeyValue {
    KeyValue::new("group", group.to_string())
}
