//! What callers see when a node dies, stops or is cut off. The benchmark times the pauses.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::*;

/// Takes the project's leader away while an agent writes at one other node, and one waits at the
/// third.
fn callers_elsewhere_notice_nothing(take_away: impl FnOnce(&mut Node)) {
    let mut cluster = Cluster::new().env("HUBBUB_SEND_RATE", "0").started();
    let leader = cluster.leader("default");
    let [second, third] = [1, 2].map(|step| &cluster.nodes[(leader + step) % 3]);
    let (kim, bob) = (second.agent("kim", "lead"), third.agent("bob", "engineer"));
    kim.ok("create_room", json!({"room": "busy"}));
    let wait = third.waiting_pull(&bob, &Value::Null);

    let (sent, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            while !is_over.load(SeqCst) {
                kim.send(json!({"room": "busy", "body": sent.load(SeqCst).to_string()}));
                sent.fetch_add(1, SeqCst);
            }
        });
        let wait_for_more = || {
            let enough = sent.load(SeqCst) + 20;
            while sent.load(SeqCst) < enough && !writer.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        };
        wait_for_more();
        take_away(&mut cluster.nodes[leader]);
        wait_for_more();
        is_over.store(true, SeqCst);
    });

    let each_once: Vec<_> = (0..sent.into_inner()).map(|number| number.to_string()).collect();
    assert_eq!(column(&kim.history(), "body"), each_once);
    kim.say("still waiting?");
    assert_eq!(bodies(&wait.join().unwrap().unwrap()), ["still waiting?"]);
}

#[test]
fn a_killed_leader_causes_no_error_and_no_duplicate() {
    callers_elsewhere_notice_nothing(Node::kill);
}

#[test]
fn a_stopped_leader_causes_no_error_and_no_duplicate() {
    callers_elsewhere_notice_nothing(|node| _ = node.stop());
}

#[test]
#[cfg(target_os = "linux")]
fn a_leader_that_is_cut_off_tells_the_truth_and_serves_no_stale_read() {
    let mut cluster = Cluster::proxied().started();
    let leader = cluster.leader("default");
    let alone = &cluster.nodes[leader];
    let (kim, bob) = (alone.agent("kim", "lead"), alone.agent("bob", "engineer"));
    let with_majority = kim.via(&cluster.nodes[(leader + 1) % 3]);
    cluster.network().isolate(leader);

    let doubtful = json!({"body": "doubtful", "idempotency_key": "k"});
    let code = kim.call("send", doubtful.clone()).unwrap_err().code;
    assert!(["outcome_unknown", "unavailable"].contains(&code.as_str()), "{code}");
    with_majority.say("news");
    bob.fails("check_messages", json!({}), "unavailable");
    bob.fails("pull_messages", json!({}), "unavailable");
    assert_mentions(&kim.fails("send", json!({"body": "refused"}), "unavailable"), &["majority"]);
    assert_eq!((alone.status("/healthz"), alone.status("/readyz")), (Some(200), Some(503)));

    cluster.network().heal();
    cluster.wait_healthy();
    kim.send(doubtful);
    assert_eq!(bodies(&bob.pull()), ["news", "doubtful"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_leader_that_nobody_can_call_hands_over() {
    let mut cluster = Cluster::proxied().started();
    // The nodes then know of earlier runs of themselves, and must not take those for callers.
    for index in 0..3 {
        cluster.nodes[index].restart();
    }
    cluster.wait_healthy();
    let leader = cluster.leader("default");
    let others = [1, 2].map(|step| (leader + step) % 3);
    let kim = cluster.nodes[others[0]].agent("kim", "lead");
    cluster.network().cut(others.map(|from| Cut::Calls { from, to: leader }));
    eventually("the others take writes", || kim.call("send", json!({"body": "hi"})).is_ok());
}
