//! A round of random faults that overlap, and then their end.
//!
//! Any number of passing faults may strike any nodes. Only one node a round loses its data or its
//! membership, since no cluster of three survives losing two.

use std::{fs, sync::Arc, time::Duration};

use rand::seq::IndexedRandom;

use super::world::World;
use crate::{ChangeError, GroupId, testing::ToyNode};

#[derive(Clone, Copy, Debug)]
enum Passing {
    Kill,
    Restart,
    HandOverAndRestart,
    PowerLoss,
    PowerLossEverywhere,
    Pause,
    Isolate,
    Deafen,
    Mute,
    /// Leaves the other nodes seeing both sides.
    CutOneLink,
    Split,
    Jitter,
    SlowDisks,
    ClockJump,
    FullDisk,
    StalledDisk,
    Scrub,
    Mend,
}

#[derive(Clone, Copy, Debug)]
enum Lasting {
    Wipe,
    NewAddress,
    WipeAndNewAddress,
    DamageWal,
    DamageSnapshot,
    Add,
    Remove,
    DrainAndResume,
    Nothing,
}

const PASSING: [Passing; 22] = {
    use Passing::*;
    [
        Kill,
        Kill,
        Restart,
        Restart,
        HandOverAndRestart,
        PowerLoss,
        PowerLossEverywhere,
        Pause,
        Isolate,
        Deafen,
        Mute,
        CutOneLink,
        Split,
        Jitter,
        SlowDisks,
        ClockJump,
        FullDisk,
        StalledDisk,
        Scrub,
        Mend,
        Mend,
        Mend,
    ]
};
const LASTING: [Lasting; 9] = {
    use Lasting::*;
    [
        Wipe,
        NewAddress,
        WipeAndNewAddress,
        DamageWal,
        DamageSnapshot,
        Add,
        Remove,
        DrainAndResume,
        Nothing,
    ]
};
const FAULTS_PER_ROUND: usize = 8;

fn pick<T: Copy>(choices: &[T]) -> T {
    *choices.choose(&mut rand::rng()).unwrap()
}

impl World {
    pub fn suffer_a_round(&mut self) {
        let (lasting, victim) = (pick(&LASTING), pick(&self.indexes()));
        let moment = rand::random_range(0..FAULTS_PER_ROUND);
        for turn in 0..FAULTS_PER_ROUND {
            if turn == moment {
                self.note(format!("{lasting:?} n{victim}"));
                self.begin(lasting, victim);
                self.run_for(rand::random_range(0..100));
            }
            self.suffer_something_passing();
        }
        self.note("all is mended");
        self.mend();
        self.conclude(lasting, victim);
        self.settle();
    }

    pub fn suffer_something_passing(&mut self) {
        let (fault, index) = (pick(&PASSING), pick(&self.indexes()));
        self.note(format!("{fault:?} n{index}"));
        self.strike(fault, index);
        let span_ms = pick(&[30, 400, 1500]);
        self.run_for(rand::random_range(0..span_ms));
    }

    fn strike(&mut self, fault: Passing, index: usize) {
        let others: Vec<_> = self.indexes().into_iter().filter(|&other| other != index).collect();
        let both_ways = |a, b| [(a, b), (b, a)];
        let block = |links: Vec<_>| self.network.lock().blocked.extend(links);
        match fault {
            Passing::Isolate => {
                block(others.iter().flat_map(|&other| both_ways(index, other)).collect())
            }
            Passing::Deafen => block(others.iter().map(|&other| (other, index)).collect()),
            Passing::Mute => block(others.iter().map(|&other| (index, other)).collect()),
            Passing::CutOneLink => block(both_ways(index, pick(&others)).into()),
            Passing::Split => {
                let ally = pick(&others);
                let far = others.iter().filter(|&&other| other != ally);
                block(
                    far.flat_map(|&other| [both_ways(index, other), both_ways(ally, other)])
                        .flatten()
                        .collect(),
                );
            }
            Passing::Kill => self.host(index).kill(),
            Passing::Restart => self.restart(index),
            Passing::HandOverAndRestart => {
                self.spawn(index, async |node| node.cluster.hand_over().await);
                self.run_for(rand::random_range(0..60));
                self.restart(index);
            }
            Passing::PowerLoss => self.lose_power(index),
            Passing::PowerLossEverywhere => {
                self.indexes().into_iter().for_each(|index| self.lose_power(index));
                self.start_all();
            }
            Passing::Pause => drop(self.network.lock().paused.insert(index)),
            Passing::Jitter => self.network.lock().jitter_ms = pick(&[10, 80, 400]),
            Passing::SlowDisks => self.sync_chance = pick(&[0.1, 0.01]),
            Passing::ClockJump => self.host(index).jump_clock(pick(&[300, 3000, 3_600_000])),
            Passing::FullDisk | Passing::StalledDisk => {
                let disk = &self.host(index).disk;
                disk.set_full.send_replace(true);
                disk.state.lock().is_stalled = matches!(fault, Passing::StalledDisk);
            }
            Passing::Scrub => {
                drop(self.spawn(index, async |node| node.cluster.scrub(GroupId(1)).await))
            }
            Passing::Mend => self.mend(),
        }
    }

    fn restart(&mut self, index: usize) {
        self.host(index).kill();
        self.start(index);
    }

    pub fn mend(&mut self) {
        let paused = {
            let mut network = self.network.lock();
            network.blocked.clear();
            network.jitter_ms = 0;
            std::mem::take(&mut network.paused)
        };
        // A paused process sees the time that passed. A suspended machine does not.
        for host in self.hosts.values() {
            if paused.contains(&host.index) && rand::random() {
                host.jump_clock(2000);
            }
            host.disk.set_full.send_replace(false);
            host.disk.state.lock().is_stalled = false;
        }
        self.sync_chance = 0.6;
        self.start_all();
    }

    fn begin(&mut self, fault: Lasting, victim: usize) {
        let (name, helper) = (self.host(victim).name(), pick(&self.indexes()));
        match fault {
            Lasting::Wipe | Lasting::NewAddress | Lasting::WipeAndNewAddress => {
                self.lose_power(victim);
                if !matches!(fault, Lasting::NewAddress) {
                    fs::remove_dir_all(&self.host(victim).folder).unwrap();
                }
                if !matches!(fault, Lasting::Wipe) {
                    *self.host(victim).address() = self.new_address();
                }
                self.refresh_seeds(victim);
                self.start(victim);
            }
            Lasting::DamageWal => {
                self.host(victim).is_harmed = true;
                self.host(victim).disk.state.lock().is_damaged = true;
            }
            Lasting::DamageSnapshot => {
                self.host(victim).is_harmed = true;
                let file = self
                    .host(victim)
                    .folder
                    .join(format!("groups/{}/snapshot", GroupId(pick(&[0, 1]))));
                let _ = fs::write(file, "rot");
            }
            Lasting::Add if self.hosts.len() < 5 => {
                let address = self.new_address();
                let index = self.add_host(address, &[], None);
                self.refresh_seeds(index);
                self.start(index);
            }
            Lasting::Remove if self.hosts.len() > 3 => {
                self.spawn(helper, async move |node| {
                    node.cluster.remove_node(&name, Duration::MAX).await
                });
            }
            Lasting::DrainAndResume => {
                self.spawn(helper, async move |node| {
                    node.cluster.drain_node(&name, Duration::MAX).await
                });
            }
            _ => {}
        }
    }

    /// As if the seeds were names that follow the nodes.
    fn refresh_seeds(&mut self, index: usize) {
        let seeds =
            self.hosts.values_mut().take(3).map(|host| host.address().to_string()).collect();
        self.host(index).options.peering.as_mut().unwrap().seeds = seeds;
    }

    fn conclude(&mut self, fault: Lasting, victim: usize) {
        let name = self.host(victim).name();
        match fault {
            // Damage that nothing has read yet must not add to the next round's.
            Lasting::DamageWal | Lasting::DamageSnapshot => {
                self.restart(victim);
                self.host(victim).is_harmed = false;
            }
            Lasting::Remove if self.hosts.len() > 3 => {
                self.insist(victim, move |node| {
                    let name = name.clone();
                    async move {
                        match node.cluster.remove_node(&name, Duration::MAX).await {
                            Err(ChangeError::UnknownNode(_)) => Ok(()),
                            outcome => outcome,
                        }
                    }
                });
                self.lose_power(victim);
                self.hosts.remove(&victim);
            }
            Lasting::DrainAndResume => {
                // The request to drain may still be on its way.
                self.run_for(6000);
                self.insist(victim, move |node| {
                    let name = name.clone();
                    async move { node.cluster.resume_node(&name).await }
                });
            }
            _ => {}
        }
    }

    /// Repeats an operator's request, on another node than `victim`, until it succeeds.
    fn insist<F>(&mut self, victim: usize, request: impl Fn(Arc<ToyNode>) -> F)
    where
        F: Future<Output = Result<(), ChangeError>> + Send + 'static,
    {
        let helper = self.indexes().into_iter().find(|&index| index != victim).unwrap();
        for _ in 0..20 {
            match self.spawn(helper, &request).and_then(|asked| self.finish(asked)) {
                Some(Ok(())) => return,
                outcome => self.note(format!("the operator tries again after {outcome:?}")),
            }
            self.run_for(1000);
        }
        panic!("an operator's request never succeeds");
    }
}
