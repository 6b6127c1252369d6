//! A backup of a serving cluster starts a new one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

fn restore(file: &str, node: &Node) -> Output {
    node.machine.feed(&["restore", file, "--data-dir", node.data_dir().to_str().unwrap()], "")
}

#[test]
fn a_restored_node_has_the_same_tokens_rows_and_cursors_and_grows_again() {
    let mut old = Cluster::new().env("HUBBUB_SEND_RATE", "0").started();
    let (kim, bob) = (old.nodes[0].agent("kim", "lead"), old.nodes[1].agent("bob", "engineer"));
    kim.say("read");
    let read = bob.pull();
    bob.pull_after(&read);
    let keyed = json!({"body": "private", "audience": ["engineer"], "idempotency_key": "k"});
    let seq = kim.send(keyed.clone());
    let history = kim.history();
    old.nodes[0].admin().ok("project_create", json!({"slug": "busy"}));
    let busy = old.nodes[0].admin().with("project", "busy");
    let before: Vec<_> = (0..40).map(|_| busy.say(&"x".repeat(60_000))).collect();

    let shell = old.nodes[2].shell(ADMIN_TOKEN);
    let is_over = AtomicBool::new(false);
    let made = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                busy.say("meanwhile");
            }
        });
        let made = shell.feed(&["backup", "all.hubbub"], "");
        is_over.store(true, SeqCst);
        made
    });
    assert!(made.status.success(), "{made:?}");
    assert_mentions(&made.stderr, &["Received", "KiB"]);
    let file = shell.home().join("all.hubbub");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let all_busy = busy.history();
    kim.say("after the backup");
    let from_the_future = bob.pull();
    old.nodes.iter_mut().for_each(Node::kill);

    let lone = Node::new();
    let restored = restore(file.to_str().unwrap(), &lone);
    assert!(restored.status.success(), "{restored:?}");
    let mut lone = lone.started();
    let (kim, bob) = (kim.via(&lone), bob.via(&lone));
    assert_eq!(kim.history(), history);
    assert_eq!(kim.send(keyed), seq);
    let busy_rows = busy.via(&lone).history();
    assert!(items(&busy_rows).len() >= before.len());
    assert!(items(&all_busy).starts_with(items(&busy_rows)));
    kim.say("new");
    assert_eq!(bodies(&bob.pull_after(&from_the_future)), ["private", "new"]);

    assert!(lone.stop().success());
    let new = Cluster::of_joiners();
    fs::rename(lone.data_dir(), new.nodes[0].data_dir()).unwrap();
    let mut new = new.started();
    new.nodes[0].kill();
    assert_eq!(column(&kim.via(&new.nodes[1]).history(), "body"), ["read", "private", "new"]);
}

#[test]
fn earlier_backups_are_kept_from_newest_to_oldest() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let read = |name| fs::read(shell.home().join(name)).ok();
    let backups = ["a", "b", "c", "d"].map(|body| {
        node.admin().say(body);
        shell.ok(&["backup", "all", "--keep", "2"]);
        read("all")
    });
    let [_, second, third, _] = backups;
    assert_ne!(second, third);
    assert_eq!([read("all.1"), read("all.2"), read("all.3")], [third, second, None]);

    fs::write(shell.home().join("all.2"), "mine").unwrap();
    assert_mentions(&shell.fails(&["backup", "all", "--keep", "2"]), &["all.2", "not a backup"]);
}

#[test]
fn what_could_lose_data_is_refused() {
    let node = Node::start();
    node.admin().say("kept");
    let shell = node.shell(ADMIN_TOKEN);
    assert_mentions(&node.shell(&node.account("kim")).fails(&["backup", "b"]), &["admin"]);
    fs::write(shell.home().join("notes"), "mine").unwrap();
    assert_mentions(&shell.fails(&["backup", "notes"]), &["not a backup"]);
    assert_eq!(fs::read_to_string(shell.home().join("notes")).unwrap(), "mine");
    (0..2).for_each(|_| _ = shell.ok(&["backup", "b"]));

    let file = shell.home().join("b");
    let (path, whole) = (file.to_str().unwrap(), fs::read(&file).unwrap());
    assert_mentions(&restore(path, &node).stderr, &["empty folder"]);
    assert_eq!(column(&node.admin().history(), "body"), ["kept"]);

    let (mut flipped, mut newer) = (whole.clone(), whole.clone());
    flipped[whole.len() / 2] ^= 1;
    newer[8..16].copy_from_slice([99, !99].map(u32::to_le_bytes).as_flattened());
    let cut = whole[..whole.len() - 1].to_vec();
    let target = Node::new();
    for (bytes, why) in
        [(flipped, "damaged"), (cut, "cut short"), (newer, "newer"), (vec![], "cut")]
    {
        fs::write(&file, bytes).unwrap();
        let refused = restore(path, &target);
        assert_eq!(refused.status.code(), Some(1));
        assert_mentions(&refused.stderr, &[why]);
        assert!(!target.data_dir().exists());
    }
}
