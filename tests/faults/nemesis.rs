//! Does one thing after another to a cluster under load, undoes it, and waits for service.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::workload::Workload;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Role),
    Pause(Role),
    Isolate(Role),
    /// A leader hears the others but is not heard, or the other way round.
    OneWay,
    /// Two nodes lose each other, and the rest see both.
    Bridge,
    KillAll,
    /// Every node is killed while a leader is cut off or paused.
    KillAllInTrouble,
    RollingRestart,
    NewAddress,
    Wipe,
    Damage(Part, Damage),
    FullDisk,
    /// Adds a node while a leader is killed or cut off.
    Grow,
    /// Drains and removes the newest node, likewise.
    Shrink,
}

/// In one of the projects under load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Leader,
    Follower,
}

impl Fault {
    /// Every fault, with its share of a long run. Those that rebuild a node take longest.
    pub fn weighted() -> Vec<(Self, u32)> {
        let mut all = vec![(Self::OneWay, 10), (Self::Bridge, 8), (Self::KillAll, 5)];
        for (role, weight) in [(Role::Leader, 12), (Role::Follower, 6)] {
            all.extend([Self::Kill, Self::Pause, Self::Isolate].map(|fault| (fault(role), weight)));
        }
        all.extend([(Self::KillAllInTrouble, 3), (Self::RollingRestart, 2), (Self::NewAddress, 2)]);
        for part in [Part::Wal, Part::Sled, Part::Snapshot] {
            all.extend(
                [Damage::FlippedBit, Damage::Truncated].map(|how| (Self::Damage(part, how), 1)),
            );
        }
        all.extend([(Self::Wipe, 2), (Self::FullDisk, 2), (Self::Grow, 1), (Self::Shrink, 2)]);
        all
    }
}

pub struct Nemesis {
    pub workloads: Vec<Workload>,
    pub cluster: Cluster,
    /// Under the first node.
    disk: Option<SmallDisk>,
    random: StdRng,
    /// Nodes that were removed, and can be added again.
    spares: Vec<Node>,
    is_first_of_its_kind: bool,
    pub done: BTreeMap<Fault, u64>,
}

impl Nemesis {
    pub fn new(
        cluster: Cluster,
        disk: Option<SmallDisk>,
        workloads: Vec<Workload>,
        random: StdRng,
    ) -> Self {
        let (spares, is_first_of_its_kind, done) = Default::default();
        Self { workloads, cluster, disk, random, spares, is_first_of_its_kind, done }
    }

    /// A fault that finds nothing to act on is not counted.
    pub fn inflict(&mut self, fault: Fault) {
        self.is_first_of_its_kind = !self.done.contains_key(&fault);
        if self.try_to_inflict(fault).is_some() {
            *self.done.entry(fault).or_default() += 1;
        }
        self.wait_served();
    }

    fn try_to_inflict(&mut self, fault: Fault) -> Option<()> {
        match fault {
            Fault::Kill(role) => {
                let node = self.node_that_is(role);
                self.cluster.nodes[node].kill();
                self.hold();
                self.cluster.nodes[node].restart();
            }
            Fault::Pause(role) => {
                let node = self.node_that_is(role);
                self.cluster.nodes[node].process().signal("STOP");
                self.hold();
                self.cluster.nodes[node].process().signal("CONT");
            }
            Fault::Isolate(role) => {
                let node = self.node_that_is(role);
                self.cluster.network().isolate(node);
                self.hold();
            }
            Fault::OneWay => {
                let (leader, kind) =
                    (self.node_that_is(Role::Leader), self.random.random_range(0..4));
                eprintln!("  of kind {kind}");
                let cuts = self.nodes_but(leader).into_iter().map(|other| match kind {
                    0 => Cut::Bytes { from: leader, to: other },
                    1 => Cut::Bytes { from: other, to: leader },
                    2 => Cut::Calls { from: leader, to: other },
                    _ => Cut::Calls { from: other, to: leader },
                });
                self.cluster.network().cut(cuts);
                self.hold();
            }
            Fault::Bridge => {
                let leader = self.node_that_is(Role::Leader);
                let other = self.any_node_but(leader);
                self.cluster.network().cut(Cut::between(leader, other));
                self.hold();
            }
            Fault::KillAll => self.kill_all(),
            Fault::KillAllInTrouble => {
                let leader = self.node_that_is(Role::Leader);
                match self.random.random() {
                    true => self.cluster.network().isolate(leader),
                    false => self.cluster.nodes[leader].process().signal("STOP"),
                }
                self.hold();
                self.kill_all();
            }
            Fault::RollingRestart => {
                for node in &mut self.cluster.nodes {
                    assert!(node.stop().success());
                    node.restart();
                }
            }
            Fault::NewAddress => {
                let node = self.node_that_is(Role::Leader);
                for is_away in [true, false] {
                    self.cluster.nodes[node].kill();
                    self.cluster.move_node(node, is_away);
                    self.cluster.nodes[node].spawn();
                    self.cluster.wait_healthy();
                }
            }
            Fault::Wipe => self.lose_data(|node, _| node.wipe()),
            Fault::Damage(part, damage) => {
                let file = self.lose_data(|node, random| node.damage(part, damage, random))?;
                eprintln!("  in {}", file.display());
            }
            Fault::FullDisk => {
                self.disk.as_ref()?.fill();
                // Space that the node had set aside lasts for a while.
                sleep(Duration::from_secs(2));
                self.hold();
                self.disk.as_ref()?.free();
                self.cluster.wait_healthy();
            }
            Fault::Grow => self.grow()?,
            Fault::Shrink => self.shrink()?,
        }
        self.cluster.network().heal();
        Some(())
    }

    /// Lets a fault on a minority last: either for a moment, or until the rest serve without it.
    fn hold(&mut self) {
        sleep(Duration::from_millis(self.random.random_range(0..700)));
        if self.random.random() || self.is_first_of_its_kind {
            let now = Instant::now();
            eventually("the majority takes writes", || self.has_served_since(now));
        }
    }

    #[track_caller]
    pub fn wait_served(&mut self) {
        let now = Instant::now();
        eventually("every project takes writes", || {
            self.cluster
                .nodes
                .iter_mut()
                .for_each(|node| assert_eq!(node.process().exited(), None));
            self.has_served_since(now)
        });
    }

    fn has_served_since(&self, moment: Instant) -> bool {
        self.workloads.iter().all(|workload| workload.has_served_since(moment))
    }

    fn kill_all(&mut self) {
        self.cluster.nodes.iter_mut().for_each(|node| node.process().signal("KILL"));
        self.cluster.nodes.iter_mut().for_each(Node::kill);
        self.cluster.network().heal();
        self.cluster.nodes.iter_mut().for_each(Node::spawn);
        self.cluster.nodes.iter_mut().for_each(Node::wait_ready);
    }

    /// Stops one node of a healthy cluster, harms its folder, and waits until it has healed.
    fn lose_data<T>(&mut self, harm: impl FnOnce(&Node, &mut StdRng) -> T) -> T {
        self.cluster.wait_healthy();
        let any = self.random.random_range(0..self.cluster.nodes.len());
        let node = &mut self.cluster.nodes[any];
        match self.random.random() {
            true => node.kill(),
            false => assert!(node.stop().success()),
        }
        let outcome = harm(node, &mut self.random);
        node.spawn();
        self.cluster.wait_healthy();
        outcome
    }

    fn grow(&mut self) -> Option<()> {
        (self.cluster.nodes.len() < 5).then(|| self.cluster.wait_healthy())?;
        let mut node = self.spares.pop().unwrap_or_else(|| self.cluster.newcomer());
        node.spawn();
        self.cluster.nodes.push(node);
        self.trouble_a_leader();
        Some(())
    }

    fn shrink(&mut self) -> Option<()> {
        let last = self.cluster.nodes.len() - 1;
        (last >= 3).then(|| self.cluster.wait_healthy())?;
        let (shell, name) = (self.cluster.nodes[0].shell(ADMIN_TOKEN), format!("n{last}"));
        let mut drain = shell.spawn(&["cluster", "drain", &name]);
        self.trouble_a_leader();
        // The fault may have made it fail. An operator would run the next command anyway.
        drain.wait();
        shell.ok(&["cluster", "remove", &name]);
        let mut node = self.cluster.nodes.pop()?;
        node.kill();
        node.wipe();
        self.spares.push(node);

        self.cluster.wait_healthy();
        Some(())
    }

    fn trouble_a_leader(&mut self) {
        let fault = if self.random.random() { Fault::Kill } else { Fault::Isolate };
        self.try_to_inflict(fault(Role::Leader));
        self.cluster.wait_healthy();
    }

    fn node_that_is(&mut self, role: Role) -> usize {
        let leader =
            self.cluster.leader(self.workloads.choose(&mut self.random).unwrap().project());
        let node = if role == Role::Leader { leader } else { self.any_node_but(leader) };
        eprintln!("  at n{node}");
        node
    }

    fn nodes_but(&self, node: usize) -> Vec<usize> {
        (0..self.cluster.nodes.len()).filter(|&other| other != node).collect()
    }

    fn any_node_but(&mut self, node: usize) -> usize {
        *self.nodes_but(node).choose(&mut self.random).unwrap()
    }
}
