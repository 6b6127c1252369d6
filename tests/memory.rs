//! A project's memory and its `kv` view, on nodes with no model. `recall` has the tests with one.

use std::thread;

use crate::support::*;

pub const RECALL: &str = "recall_project_memory";
const SECRET: &str = "the staging password is hunter-two-thousand";

pub trait Memory: Tools {
    #[track_caller]
    fn remember(&self, text: &str) -> Value {
        self.ok("remember", json!({"text": text}))
    }

    #[track_caller]
    fn recall(&self, query: &str) -> Value {
        self.ok(RECALL, json!({"query": query}))
    }

    #[track_caller]
    fn entries(&self) -> Value {
        self.all("list_memory", json!({}), "entries")
    }

    #[track_caller]
    fn timeline(&self) -> Value {
        self.ok("memory_timeline", json!({"from": "1970-01-01", "limit": 1000}))
    }
}

impl<T: Tools> Memory for T {}

pub fn texts(recalled: &Value) -> Vec<&str> {
    column(&recalled["results"], "text")
}

#[test]
fn a_superseded_decision_leaves_today_and_stays_in_the_past() {
    let mut node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let (old, new) = ("Prisma is our ORM.", "Drizzle is our ORM.");
    let first = kim.ok("remember", json!({"text": old, "kind": "Decision", "tags": "#storage"}));
    let second = bob.ok("remember", json!({"text": new, "kind": "decision"}));
    assert_eq!(column(&second["similar"], "id"), [text(&first["id"])]);
    let replacing = json!({"text": new, "supersedes": first["id"]});
    for _ in 0..2 {
        let again = bob.ok("remember", replacing.clone());
        assert_eq!((&again["id"], &again["existing"]), (&second["id"], &json!(true)));
        assert_eq!(again["similar"], json!([]));
    }
    let late = json!({"text": "Kysely is our ORM.", "supersedes": first["id"]});
    assert_mentions(&kim.fails("remember", late, "conflict"), &["bob.engineer", "m2"]);

    node.restart();
    let question = "what did we decide about the ORM?";
    let today = kim.recall(question);
    assert_eq!((texts(&today), text(&today["mode"])), (vec![new], "lexical"));
    assert_eq!(today["results"][0]["from"], "default:bob.engineer");
    let then = kim.ok(RECALL, json!({"query": "storage", "as_of": first["at"]}));
    assert_eq!((texts(&then), &then["results"][0]["superseded_by"]), (vec![old], &second["id"]));
    assert_eq!(kim.ok("list_memory", json!({"as_of": "1d"}))["entries"], json!([]));
    assert_eq!(kim.ok(RECALL, json!({"query": question, "kind": "note"}))["results"], json!([]));
    assert_eq!(column(&kim.entries(), "text"), [new]);
    let timeline = kim.timeline();
    assert_eq!(column(&timeline["added"], "text"), [old, new]);
    assert_eq!(column(&timeline["superseded"], "text"), [old]);

    let printed = node.shell(ADMIN_TOKEN).ok(&["recall", "which", "ORM"]);
    assert_mentions(&printed, &["m2", "decision", "default:bob.engineer", new]);
}

#[test]
fn bad_input_is_refused_with_its_cause_and_changes_nothing() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    kim.remember(&"x".repeat(16 << 10));
    kim.ok("memory_set", json!({"key": "owner", "value": "kim"}));
    let (before, long) = (kim.timeline(), "x".repeat((16 << 10) + 1));
    let invalid = "invalid_argument";
    for (tool, arguments, code, cause) in [
        ("remember", json!({"text": ""}), invalid, "`text`"),
        ("remember", json!({"text": " \r\n"}), invalid, "empty"),
        ("remember", json!({"text": long}), "too_large", "16384"),
        ("remember", json!({"text": "a", "kind": "fact"}), invalid, "convention"),
        ("remember", json!({"text": "a", "supersedes": ["m1", "m9"]}), "not_found", "m9"),
        ("remember", json!({"text": "a", "supersedes": "m1, m2"}), invalid, "memory_set"),
        ("memory_note", json!({"text": long}), "too_large", "16384"),
        ("forget", json!({"id": "m0"}), "not_found", "m0"),
        ("forget", json!({"id": 1}), "not_found", "list_memory"),
        ("memory_timeline", json!({"from": "1h", "to": "2d"}), invalid, "after"),
        (RECALL, json!({"query": " "}), invalid, "`query`"),
        (RECALL, json!({"query": "a", "as_of": "01/02/2027"}), invalid, "`as_of`"),
        ("list_memory", json!({"cursor": "e1-1-00000000"}), invalid, "next_cursor"),
        ("memory_set", json!({"key": "owner", "value": "b", "if_version": 2}), "conflict", "lead"),
        ("memory_set", json!({"key": "owner", "value": "b", "if_version": 0}), "conflict", "1"),
        ("memory_set", json!({"key": " ", "value": "b"}), invalid, "`key`"),
        ("memory_get", json!({"key": "ownr"}), "not_found", "owner"),
    ] {
        assert_mentions(&kim.fails(tool, arguments, code), &[cause]);
    }
    assert_eq!(kim.timeline(), before);
}

#[test]
fn scopes_projects_and_authorship_bound_what_a_token_does() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let [one, two] = ["We indent with tabs.", "We ship daily."].map(|it| kim.remember(it));
    assert_mentions(&bob.fails("forget", json!({"id": one["id"]}), "permission_denied"), &["kim"]);
    let with = |scope: &str| node.mcp(&node.token(json!({"scopes": [scope]})));
    with("memory:read").fails("remember", json!({"text": "a"}), "permission_denied");
    with("memory:write").fails(RECALL, json!({"query": "tabs"}), "permission_denied");
    assert_eq!(with("memory:write").remember("We indent with spaces.")["similar"], json!([]));

    let unnamed = node.mcp(&kim.token);
    assert_eq!(unnamed.remember("No agent is named.")["from"], "default:kim.agent");
    unnamed.ok("forget", json!({"id": one["id"]}));
    assert_eq!(
        node.admin().ok("forget", json!({"id": two["id"]}))["forgotten_by"],
        "default:admin"
    );
    node.admin().ok("project_create", json!({"slug": "other"}));
    let other = node.admin().with("project", "other");
    assert_eq!((other.entries(), &other.recall("indent")["results"]), (json!([]), &json!([])));
}

#[test]
fn keys_and_notes_are_views_of_the_one_store() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let set = |key: &str, value: &str| kim.ok("memory_set", json!({"key": key, "value": value}));
    set("deploy/region", "frankfurt");
    let last = set("deploy/region", "dublin");
    set("deploy/day", "tuesday");
    set("editor", "helix");
    kim.ok("memory_note", json!({"text": "The linker is mold."}));

    let got = kim.ok("memory_get", json!({"key": " deploy/region"}));
    assert_eq!((text(&got["value"]), number(&got["version"])), ("dublin", 2));
    let listed = kim.all("memory_list", json!({"prefix": "deploy/", "limit": 1}), "entries");
    assert_eq!(column(&listed, "value"), ["tuesday", "dublin"]);
    assert_eq!(
        column(&kim.all("memory_notes", json!({}), "notes"), "text"),
        ["The linker is mold."]
    );
    assert_eq!(texts(&kim.recall("which region?")), ["dublin"]);
    assert_eq!(texts(&kim.recall("linker")), ["The linker is mold."]);
    assert_eq!(column(&kim.timeline()["superseded"], "text"), ["frankfurt"]);

    kim.ok("forget", json!({"id": last["id"]}));
    kim.fails("memory_get", json!({"key": "deploy/region"}), "not_found");
    let create = json!({"key": "deploy/region", "value": "paris", "if_version": 0});
    assert_eq!(kim.ok("memory_set", create)["version"], 3);
}

#[test]
fn a_list_pages_through_one_moment_while_others_write() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    (0..7).for_each(|number| _ = kim.remember(&format!("fact {number}")));
    let (whole, first) = (kim.entries(), kim.ok("list_memory", json!({"limit": 2})));
    kim.ok("remember", json!({"text": "newer", "supersedes": "m1"}));
    let rest = json!({"limit": 2, "cursor": first["next_cursor"]});
    let rest = kim.all("list_memory", rest, "entries");
    assert_eq!(
        [column(&first["entries"], "id"), column(&rest, "id")].concat(),
        column(&whole, "id")
    );
    let added =
        kim.all("memory_timeline", json!({"from": "1h", "to": "2999-01-01", "limit": 3}), "added");
    assert_eq!(items(&added).len(), 8);
}

#[test]
fn long_entries_after_the_first_come_as_the_passage_that_matched() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let last = "The pager rota changes on Wednesdays.";
    let long = ["界a ", "界b "].map(|filler| format!("{}\n\n{last}", filler.repeat(3000)));
    long.iter().for_each(|text| _ = kim.remember(text));
    let recalled = kim.recall("pager rota");
    assert!(texts(&recalled) == [&long[1], last]);
    assert_eq!(recalled["results"][1]["excerpt"], true);
    assert!(texts(&kim.ok(RECALL, json!({"query": "pager", "limit": 2}))) == [&long[1], &long[0]]);
}

#[test]
fn writes_through_two_nodes_are_all_kept_and_a_race_has_one_winner() {
    let mut cluster = Cluster::start();
    let kim = cluster.nodes[0].agent("kim", "lead");
    kim.ok("memory_set", json!({"key": "lock", "value": "free"}));
    let write = |number: usize| {
        let kim = kim.via(&cluster.nodes[number % 2]);
        move || {
            let own = format!("Service {number} listens on port 90{number}.");
            kim.remember(&own);
            assert_eq!(texts(&kim.recall(&format!("90{number}"))), [&own]);
            kim.remember("Everyone says this.");
            let set = json!({"key": "lock", "value": "held", "if_version": 1});
            kim.call("memory_set", set).map_err(|refusal| assert_eq!(refusal.code, "conflict"))
        }
    };
    let writers: Vec<_> = (10..30).map(|number| thread::spawn(write(number))).collect();
    assert_eq!(writers.into_iter().filter_map(|writer| writer.join().unwrap().ok()).count(), 1);

    let leader = cluster.leader("default");
    cluster.nodes[leader].kill();
    let kim = kim.via(&cluster.nodes[(leader + 1) % 3]);
    let recalled = until_some("it fails over", || kim.call(RECALL, json!({"query": "9017"})).ok());
    assert_eq!(texts(&recalled), ["Service 17 listens on port 9017."]);
    assert_eq!(items(&kim.entries()).len(), 22);
}

#[test]
fn forgotten_text_leaves_every_read_every_replica_s_files_and_later_backups() {
    let mut cluster = Cluster::new().env(SNAPSHOT_AFTER_ENTRIES, "20").started();
    let kim = cluster.nodes[0].agent("kim", "lead");
    let keyed = json!({"text": SECRET, "tags": [SECRET], "idempotency_key": "one"});
    let in_snapshot = kim.ok("remember", keyed.clone());
    let alike = json!({"text": "the staging password is in the vault", "idempotency_key": "two"});
    assert_eq!(column(&kim.ok("remember", alike.clone())["similar"], "text"), [SECRET]);
    (0..30).for_each(|_| _ = kim.say("kept"));
    let set = json!({"key": "password", "value": SECRET, "idempotency_key": "three"});
    let in_wal = kim.ok("memory_set", set);
    eventually("every node has the text", || cluster.nodes.iter().all(|it| it.files_hold(SECRET)));
    cluster.nodes[2].kill();

    for entry in [&in_snapshot, &in_wal, &in_wal] {
        until_some("it is forgotten", || kim.call("forget", json!({"id": entry["id"]})).ok());
    }
    let reads = || {
        let past = json!({"query": "staging password", "as_of": in_wal["at"]});
        let repeats = [&keyed, &alike].map(|call| kim.ok("remember", call.clone()));
        json!([kim.ok(RECALL, past), kim.entries(), kim.timeline(), repeats])
    };
    let after = reads();
    assert!(!after.to_string().contains(SECRET));
    assert_eq!(column(&after[2]["forgotten"], "id"), ["m1", "m3"]);

    cluster.nodes[2].spawn();
    eventually("the text is gone", || !cluster.nodes.iter().any(|node| node.files_hold(SECRET)));
    let shell = cluster.nodes[1].shell(ADMIN_TOKEN);
    shell.ok(&["backup", "b"]);
    let backup = std::fs::read(shell.home().join("b")).unwrap();
    let backup = String::from_utf8_lossy(&backup);
    assert!(backup.contains("in the vault") && !backup.contains(SECRET));

    cluster.nodes.iter_mut().for_each(Node::kill);
    let _cluster = cluster.started();
    assert_eq!(kim.timeline(), after[2]);
}

#[test]
fn forgetting_an_entry_forgets_its_earlier_copies_and_no_other_key() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let first = kim.remember(SECRET);
    let retagged =
        kim.ok("remember", json!({"text": SECRET, "tags": "a", "supersedes": first["id"]}));
    let set = |key: &str| kim.ok("memory_set", json!({"key": key, "value": SECRET}));
    let [_, last, other] = ["password", "password", "other"].map(set);
    [&retagged, &last].iter().for_each(|it| _ = kim.ok("forget", json!({"id": it["id"]})));
    let today = &text(&other["at"])[..10];
    let timeline = kim.ok("memory_timeline", json!({"from": "1d", "to": today}));
    assert_eq!(column(&timeline["added"], "id").len(), 5);
    assert_eq!(column(&kim.timeline()["forgotten"], "id"), ["m1", "m2", "m3", "m4"]);
    assert_eq!(column(&kim.entries(), "key"), ["other"]);
}

#[test]
fn a_deleted_project_s_memory_leaves_the_disk() {
    let node = Node::start();
    let admin = node.admin();
    admin.ok("forget", json!({"id": admin.remember("an earlier erasure")["id"]}));
    eventually("that is scrubbed", || !node.files_hold("an earlier erasure"));
    admin.remember(SECRET);
    assert!(node.files_hold(SECRET));
    admin.ok("project_delete", json!({"slug": "default"}));
    eventually("the text is gone", || !node.files_hold(SECRET));
}
