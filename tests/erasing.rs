//! What an owner can do about a project's rows: export, redact, expire and delete them.

use crate::support::*;

const SECRET: &str = "sk-a-secret-that-was-pasted";

#[test]
fn redacted_text_leaves_every_replicas_files_and_later_backups() {
    let mut cluster = Cluster::new().env(SNAPSHOT_AFTER_ENTRIES, "20").started();
    let kim = cluster.nodes[0].agent("kim", "lead");
    let in_snapshot =
        kim.send(json!({"body": SECRET, "subject": SECRET, "act": "ask", "subject_ref": "#1"}));
    (0..30).for_each(|_| _ = kim.say("kept"));
    let in_wal = kim.send(json!({"body": SECRET, "audience": ["lead"], "idempotency_key": "k"}));
    eventually("every node has the text", || cluster.nodes.iter().all(|it| it.files_hold(SECRET)));
    cluster.nodes[2].kill();

    let shell = cluster.nodes[1].shell(ADMIN_TOKEN);
    [in_snapshot, in_wal].iter().for_each(|seq| _ = shell.ok(&["redact", &seq.to_string()]));
    let history = kim.history();
    assert!(!history.to_string().contains(SECRET));
    assert_eq!((&history[0]["redacted"], &history[1]["body"]), (&json!(true), &json!("kept")));

    cluster.nodes[2].spawn();
    eventually("the text is gone", || !cluster.nodes.iter().any(|node| node.files_hold(SECRET)));
    shell.ok(&["backup", "b"]);
    let backup = std::fs::read(shell.home().join("b")).unwrap();
    assert!(!String::from_utf8_lossy(&backup).contains(SECRET));

    cluster.nodes.iter_mut().for_each(Node::kill);
    let _cluster = cluster.started();
    assert_eq!(kim.history(), history);
}

#[test]
fn a_backup_made_just_after_a_redaction_lacks_the_text() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    for _ in 0..3 {
        node.admin().ok("redact", json!({"seq": node.admin().say(SECRET)}));
        shell.ok(&["backup", "b"]);
        let backup = std::fs::read(shell.home().join("b")).unwrap();
        assert!(!String::from_utf8_lossy(&backup).contains(SECRET));
    }
}

#[test]
fn only_an_owner_in_person_erases() {
    let node = Node::start();
    let seq = node.admin().say("kept");
    let member = node.rest(&node.account("kim"));
    let agent = node.rest(&node.token(json!({"agent": "helper"})));
    for (tool, arguments) in [
        ("redact", json!({"seq": seq})),
        ("project_retention", json!({"keep": "1s"})),
        ("project_delete", json!({"slug": "default"})),
    ] {
        assert_mentions(&member.fails(tool, arguments.clone(), "permission_denied"), &["owner"]);
        assert_mentions(&agent.fails(tool, arguments, "permission_denied"), &["human"]);
    }
    node.admin().fails("redact", json!({"seq": seq + 1}), "not_found");
    assert_mentions(&node.shell(ADMIN_TOKEN).fails(&["project", "delete", "default"]), &["--yes"]);
    assert_eq!(column(&node.admin().history(), "body"), ["kept"]);
}

#[test]
fn a_reader_behind_the_retention_is_told_once() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let eve = Stdio::start(&node.shell(&node.account("eve")));
    eve.ok("join", json!({}));
    kim.say(SECRET);
    let through_seq = kim.say("old");
    let shell = node.shell(ADMIN_TOKEN);
    assert_eq!(shell.json(&["project", "retention", "1S", "--json"])["retention_s"], 1);
    eventually("the rows expire", || kim.history() == json!([]));
    shell.ok(&["project", "retention", "forever"]);

    let expired = json!({"through_seq": through_seq, "rows": 2});
    assert_eq!(eve.pull()["expired"], expired);
    assert_eq!(eve.pull().get("expired"), None);
    kim.say("new");
    let page = bob.pull();
    assert_eq!((bodies(&page), &page["expired"]), (vec!["new"], &expired));
    assert_eq!(bob.pull_after(&page).get("expired"), None);
    assert_eq!(bob.ok("check_messages", json!({}))["expired"]["through_seq"], through_seq);
    assert_mentions(&shell.feed(&["project", "export"], "").stderr, &["retention"]);
    eventually("the text is gone", || !node.files_hold(SECRET));
}

#[test]
fn a_deleted_project_leaves_the_disk_and_nothing_to_its_namesake() {
    let mut node = Node::start();
    let (admin, shell) = (node.admin(), node.shell(ADMIN_TOKEN));
    // Enough that the project shares its shard with `default`.
    (0..8).for_each(|index| _ = admin.ok("project_create", json!({"slug": format!("p{index}")})));
    admin.with("project", "p7").say("a neighbour's");
    let kim = node.agent("kim", "lead");
    kim.say(SECRET);
    let wait = node.waiting_pull(&kim, &Value::Null);

    shell.ok(&["project", "delete", "Default", "--yes"]);
    assert_eq!(wait.join().unwrap().unwrap_err().code, "not_found");
    eventually("the text is gone", || !node.files_hold(SECRET));
    node.restart();
    admin.ok("project_create", json!({"slug": "default"}));
    assert_eq!(admin.with("project", "default").history(), json!([]));
    kim.fails("check_messages", json!({"project": "default"}), "not_found");
    assert_eq!(column(&admin.with("project", "p7").history(), "body"), ["a neighbour's"]);
}

#[test]
fn an_export_has_each_row_that_the_caller_may_read_whole_on_one_line() {
    let node = Node::new().env("HUBBUB_PAGE_BYTES_MAX", "5000").started();
    let (kim, _bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let long = "界\n\u{2028}".repeat(5000);
    let sent = ["first", &long, "last"];
    sent.iter().for_each(|body| _ = kim.say(body));
    kim.send(json!({"body": "private", "audience": ["engineer"]}));

    let lines = node.shell(ADMIN_TOKEN).ok(&["project", "export", "default"]);
    let rows: Value = lines.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert!(column(&rows, "body") == sent);
}
