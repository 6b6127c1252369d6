//! More callers than a node can serve.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::*;

/// A project admits 8 MiB of sends at a time, so these callers offer ten times that.
const CALLERS: usize = 100;
const BODY_BYTES: usize = 840 << 10;

#[test]
fn a_flood_is_refused_with_nothing_written_while_a_quiet_project_is_served() {
    let node = Node::new().env("HUBBUB_BODY_BYTES_MAX", &BODY_BYTES.to_string());
    let node = node.env("HUBBUB_SEND_RATE", "0").started();
    let noisy = node.agent("kim", "flood");
    node.admin().ok("project_create", json!({"slug": "quiet"}));
    let quiet = node.admin().with("project", "quiet");

    let (accepted, refused) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let (is_over, began) = (AtomicBool::new(false), std::time::Instant::now());
    let flood = || {
        while !is_over.load(SeqCst) && began.elapsed() < PATIENCE {
            match noisy.call("send", json!({"body": "x".repeat(BODY_BYTES)})) {
                Ok(_) => accepted.fetch_add(1, SeqCst),
                Err(refusal) if ["unavailable", "rate_limited"].contains(&&*refusal.code) => {
                    refused.fetch_add(1, SeqCst)
                }
                Err(other) => panic!("{other:?}"),
            };
        }
    };
    std::thread::scope(|scope| {
        (0..CALLERS).for_each(|_| _ = scope.spawn(flood));
        eventually("the flood is refused", || {
            quiet.say("still served");
            refused.load(SeqCst) >= CALLERS
        });
        is_over.store(true, SeqCst);
    });

    let rooms = noisy.ok("list_rooms", json!({}));
    assert_eq!(rooms["rooms"][0]["last_seq"], accepted.into_inner());
    noisy.say("served again");
}
