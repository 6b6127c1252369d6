//! Real nodes under load suffer seeded faults, and all that their callers saw is then checked
//! against the five promises.
//!
//! The seed fixes the order of the faults, but not the processes' timing. The long form is
//!
//! ```sh
//! cargo test --release -p hubbub --test outside faults::long -- --ignored --nocapture
//! ```
//!
//! which takes `FAULT_SEED`, `FAULT_COUNT` and `FAULT_ROWS` from the environment.
#![cfg(target_os = "linux")]

mod checker;
mod history;
mod nemesis;
mod planted;
mod workload;

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use self::history::{History, Outcome};
use self::nemesis::{Fault, Nemesis};
use self::workload::Workload;
use crate::support::*;

/// How large a run is.
struct Scale {
    projects: usize,
    /// In each project, at each node.
    writers: usize,
    snapshot_after_entries: &'static str,
    disk_mib: u32,
}

struct Run {
    nemesis: Nemesis,
    seed: u64,
    started: Instant,
}

impl Run {
    fn start(seed: u64, scale: Scale) -> Self {
        eprintln!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let cluster = Cluster::proxied()
            .env("HUBBUB_SEND_RATE", "0")
            .env(SNAPSHOT_AFTER_ENTRIES, scale.snapshot_after_entries);
        let disk = SmallDisk::under(&cluster.nodes[0], scale.disk_mib);
        let cluster = cluster.started();
        let load = |index| {
            Workload::start(&cluster.nodes, &format!("p{index}"), scale.writers, &mut random)
        };
        let workloads = (0..scale.projects).map(load).collect();
        let mut nemesis = Nemesis::new(cluster, disk, workloads, random);
        nemesis.wait_served();
        Self { nemesis, seed, started: Instant::now() }
    }

    fn faults(&self) -> u64 {
        self.nemesis.done.values().sum()
    }

    fn rows(&self) -> u64 {
        self.nemesis.workloads.iter().map(Workload::acknowledged).sum()
    }

    fn inflict(&mut self, fault: Fault) {
        let (seconds, faults, rows) =
            (self.started.elapsed().as_secs(), self.faults(), self.rows());
        eprintln!("{seconds} s, {faults} faults, {rows} rows; next: {fault:?}");
        self.nemesis.inflict(fault);
    }

    fn check(mut self) {
        let Nemesis { cluster, workloads, .. } = &mut self.nemesis;
        cluster.wait_healthy();
        let histories: Vec<_> =
            workloads.iter_mut().map(|workload| workload.finish(&cluster.nodes[0])).collect();
        let breaches: Vec<_> = histories.iter().flat_map(checker::check).collect();
        let first = &breaches[..breaches.len().min(20)];
        assert!(first.is_empty(), "{} breaches, first {first:#?}", breaches.len());

        // A leader answers from its own copy, so other replicas are read by taking leaders away.
        for down in 0..cluster.nodes.len() {
            cluster.nodes[down].kill();
            let other = &cluster.nodes[(down + 1) % cluster.nodes.len()];
            for (workload, history) in workloads.iter().zip(&histories) {
                let is_same = workload.log(other).starts_with(&history.log);
                assert!(is_same, "{} differs without n{down}", workload.project());
            }
            cluster.nodes[down].restart();
        }
        self.print_totals(&histories);
    }

    fn print_totals(&self, histories: &[History]) {
        let sends = || histories.iter().flat_map(|history| &history.sends);
        let count = |outcome| sends().filter(|send| send.outcome == outcome).count();
        let reads = || histories.iter().flat_map(|history| &history.reads);
        println!("\nseed {}, {} s, no breach", self.seed, self.started.elapsed().as_secs());
        println!("{:>9} faults", self.faults());
        self.nemesis.done.iter().for_each(|(fault, count)| println!("{count:>15} {fault:?}"));
        println!("{:>9} sends acknowledged", self.rows());
        println!("{:>9} sends refused", count(Outcome::Refused));
        println!("{:>9} sends with an unknown outcome", count(Outcome::Unknown));
        let rows_read: usize = reads().map(|read| read.rows.len()).sum();
        println!("{:>9} reads, of {rows_read} rows", reads().count());
    }
}

#[test]
fn short_run_with_every_kind_of_fault() {
    let mut run = Run::start(
        1,
        Scale { projects: 1, writers: 2, snapshot_after_entries: "50", disk_mib: 128 },
    );
    for (fault, _) in Fault::weighted() {
        run.inflict(fault);
        assert!(run.nemesis.done.contains_key(&fault) || fault == Fault::FullDisk, "no {fault:?}");
    }
    run.check();
}

#[test]
#[ignore = "takes about half an hour"]
fn long_run() {
    let setting = |name, default| std::env::var(name).map_or(default, |set| set.parse().unwrap());
    let seed = setting("FAULT_SEED", rand::random::<u32>().into());
    let (faults, rows) = (setting("FAULT_COUNT", 1000), setting("FAULT_ROWS", 1_000_000));

    let mut run = Run::start(
        seed,
        Scale { projects: 2, writers: 16, snapshot_after_entries: "2000", disk_mib: 2048 },
    );
    let (choices, mut order) = (Fault::weighted(), StdRng::seed_from_u64(seed));
    while run.faults() < faults || run.rows() < rows {
        run.inflict(choices.choose_weighted(&mut order, |(_, weight)| *weight).unwrap().0);
    }
    run.check();
}
