//! One node: its first start, its folder, and its stop.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_first_start_mints_one_private_admin_token() {
    let mut node = Node::new();
    node.machine = node.machine.unset("HUBBUB_ADMIN_TOKEN");
    let mut node = node.started();
    let file = node.data_dir().join("admin.token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let token = fs::read_to_string(&file).unwrap();
    let admin = node.mcp(token.trim());
    let identity = admin.ok("whoami", json!({}));
    assert_eq!(identity["here"]["render"], "default:admin.agent");
    assert_eq!(column(&admin.ok("list_rooms", json!({}))["rooms"], "room"), ["main"]);

    node.set("HUBBUB_ADMIN_TOKEN", ADMIN_TOKEN);
    node.restart();
    assert_eq!(fs::read_to_string(&file).unwrap(), token);
    assert_eq!(admin.ok("whoami", json!({})), identity);
    node.admin().fails("whoami", json!({}), "unauthenticated");
}

#[test]
fn a_second_process_is_kept_out_of_the_folder() {
    let node = Node::start();
    let folder = node.data_dir().display().to_string();
    let refusal = Shell::new().fails(&["serve", "--listen", "127.0.0.1:0", "--data-dir", &folder]);
    assert_mentions(&refusal, &["another hubbub", &folder]);
    node.admin().say("unharmed");
}

#[test]
fn sigterm_ends_open_waits_and_keeps_rows_and_cursors() {
    let mut node = Node::start();
    assert_eq!(node.status("/healthz"), Some(200));
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    kim.say("read");
    let wait = node.waiting_pull(&bob, &bob.pull());
    assert!(node.stop().success());
    match wait.join().unwrap() {
        Ok(page) => assert_eq!(page["messages"], json!([])),
        Err(refusal) => assert_eq!(refusal.code, "unavailable"),
    }

    node.restart();
    kim.say("unread");
    assert_eq!(bodies(&bob.pull()), ["unread"]);
    assert_eq!(column(&bob.history(), "body"), ["read", "unread"]);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let mut node = Node::start();
    node.admin().say("kept");
    assert!(node.stop().success());
    let file = node.data_dir().join("node.json");
    let original = fs::read_to_string(&file).unwrap();
    fs::write(&file, json!({"format": 999}).to_string()).unwrap();
    node.spawn();
    assert!(!node.process().wait().success());
    assert_mentions(&node.process().stderr(), &["999", "newer"]);

    fs::write(&file, original).unwrap();
    node.restart();
    assert_eq!(column(&node.admin().history(), "body"), ["kept"]);
}
