//! What is simulated. Times here are simulated too, so they are the same on any machine.

use std::time::Duration;

use super::{check, run, world::World};
use crate::GroupId;

fn random_faults(seed: u64) {
    let replace_after = seed.is_multiple_of(2).then_some(Duration::from_secs(2));
    let mut world = World::new(3 + (seed % 3) as usize, replace_after);
    world.clients.0.lock().is_busy = true;
    for index in world.indexes() {
        world.start(index);
        world.run_for(rand::random_range(0..200));
    }
    // Founding has its share.
    (0..2).for_each(|_| world.suffer_something_passing());
    world.mend();
    world.settle();
    (0..3).for_each(|_| world.suffer_a_round());
    let tally = world.clients.0.lock().tally;
    world.verify();
    assert!(tally.succeeded > 50, "too little happened: {tally:?}");
    let fingerprint = world.clients.0.lock().fingerprint();
    world.note(format!("{tally:?}, fingerprint {fingerprint:x}"));
}

#[test]
fn random_faults_break_no_promise() {
    check("random_faults_break_no_promise", 0..4, random_faults);
}

#[test]
fn a_seed_replays_exactly() {
    let replay = |seed| {
        let scenario = |_| {
            let mut world = World::new(3, None);
            world.clients.0.lock().is_busy = true;
            world.start_all();
            world.settle();
            world.suffer_a_round();
            world.note(world.clients.0.lock().fingerprint());
        };
        run("a_seed_replays_exactly", seed, scenario)
            .unwrap()
            .lines()
            .nth_back(1)
            .unwrap()
            .to_owned()
    };
    let first = replay(1);
    assert_eq!(first, replay(1));
    assert_ne!(first, replay(2));
}

#[test]
fn a_power_loss_loses_writes_only_if_the_sync_is_removed() {
    let outcome = |syncs: bool| {
        run("a_power_loss_loses_writes_only_if_the_sync_is_removed", syncs.into(), |syncs| {
            let mut world = World::running(3);
            if syncs == 0 {
                world.hosts.values().for_each(|host| host.disk.stop_syncing());
            }
            world.tally(|world| world.call_every_group(0));
            for index in world.indexes() {
                // Or a machine's own checkpoint could make up for the WAL.
                world.host(index).process = None;
                world.lose_power(index);
            }
            world.start_all();
            world.verify();
        })
    };
    outcome(true).unwrap();
    assert!(outcome(false).unwrap_err().contains("lost"));
}

/// The longest that a call on another node takes, from just before `stop` until `span_ms` after.
fn pause_ms(world: &mut World, victim: usize, span_ms: u64, stop: impl FnOnce(&mut World)) -> u64 {
    let others: Vec<_> = world.indexes().into_iter().filter(|&index| index != victim).collect();
    let tally = world.tally(|world| {
        others.iter().for_each(|&index| world.call_every_group(index));
        world.run_for(rand::random_range(2..10));
        stop(world);
        for &index in others.iter().cycle().take((span_ms / 4) as usize) {
            world.call_every_group(index);
            world.run_for(4);
        }
    });
    assert_eq!(tally.succeeded, tally.begun, "{tally:?}");
    tally.slowest_ms
}

#[test]
fn losing_a_node_pauses_callers_for_under_a_second() {
    check("losing_a_node_pauses_callers_for_under_a_second", 0..2, |seed| {
        let mut world = World::running(if seed.is_multiple_of(2) { 3 } else { 5 });
        let mut longest_ms = 0;
        for victim in 0..3 {
            let stop = |world: &mut World| match rand::random() {
                true => world.host(victim).kill(),
                false => world.lose_power(victim),
            };
            longest_ms = longest_ms.max(pause_ms(&mut world, victim, 8, stop));
            world.start(victim);
            world.settle();
            world.run_for(1500);
        }
        world.note(format!("the longest pause was {longest_ms} ms"));
        assert!(longest_ms < 1000);
    });
}

#[test]
fn a_hand_over_pauses_callers_for_under_100_ms() {
    check("a_hand_over_pauses_callers_for_under_100_ms", 0..2, |seed| {
        let mut world = World::running(if seed.is_multiple_of(2) { 3 } else { 5 });
        let victim = rand::random_range(0..3);
        let longest_ms = pause_ms(&mut world, victim, 48, |world| {
            world.spawn(victim, async |node| {
                node.cluster.hand_over().await;
                node.cluster.shutdown().await;
            });
        });
        let node = world.host(victim).node().unwrap();
        assert!(GroupId::all().all(|id| node.cluster.group(id).term().is_none()));
        world.note(format!("the longest pause was {longest_ms} ms"));
        assert!(longest_ms < 100);
    });
}

#[test]
fn a_node_that_is_cut_off_serves_nothing_and_says_so() {
    check("a_node_that_is_cut_off_serves_nothing_and_says_so", 0..1, |seed| {
        let mut world = World::running(3);
        let victim = (seed % 3) as usize;
        let links =
            world.indexes().into_iter().flat_map(|other| [(victim, other), (other, victim)]);
        world.network.lock().blocked.extend(links);
        let first = world.tally(|world| world.call_every_group(victim));
        assert!(first.succeeded == 0 && first.slowest_ms < 5000, "{first:?}");
        // Once the connections are known to be dead, no outcome is in doubt.
        let later = world.tally(|world| world.call_every_group(victim));
        assert!(later.unavailable == later.begun && later.slowest_ms < 5000, "{later:?}");
        world.mend();
        world.verify();
    });
}

#[test]
fn a_full_disk_on_one_node_stops_nothing_and_on_all_stops_only_writes() {
    check("a_full_disk_on_one_node_stops_nothing_and_on_all_stops_only_writes", 0..1, |_| {
        let mut world = World::running(3);
        world.host(0).disk.set_full.send_replace(true);
        let one = world.tally(|world| (0..3).for_each(|index| world.call_every_group(index)));
        assert_eq!(one.succeeded, one.begun, "{one:?}");
        world.hosts.values().for_each(|host| _ = host.disk.set_full.send_replace(true));
        let all = world.tally(|world| world.call_every_group(1));
        assert_eq!((all.succeeded, all.unavailable), (all.begun / 2, all.begun / 2), "{all:?}");
        world.mend();
        world.verify();
    });
}

#[test]
fn slow_disks_and_a_slow_network_cause_no_election() {
    check("slow_disks_and_a_slow_network_cause_no_election", 0..1, |_| {
        let mut world = World::running(3);
        let leaders = |world: &mut World| {
            let node = world.host(0).node().unwrap();
            GroupId::all().map(|id| *node.cluster.group(id).leader.borrow()).collect::<Vec<_>>()
        };
        let before = leaders(&mut world);
        world.clients.0.lock().is_busy = true;
        (world.sync_chance, world.network.lock().jitter_ms) = (0.005, 40);
        world.run_for(10_000);
        assert_eq!(leaders(&mut world), before);
        world.mend();
        world.verify();
    });
}
