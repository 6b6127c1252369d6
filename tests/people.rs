//! People come and go: disabled accounts, new owners, and a lost admin token.

use std::fs;

use crate::support::*;

#[track_caller]
fn reset(shell: &Shell, options: &[&str]) -> String {
    let printed = shell.ok(&[&["token", "reset-admin"], options].concat());
    let token = printed.strip_suffix('\n').unwrap();
    assert!(token.starts_with("hub_") && !token.contains(char::is_whitespace), "{printed}");
    token.to_owned()
}

fn is_admin(node: &Node, token: &str) -> bool {
    match node.rest(token).call("account_list", json!({})) {
        Ok(_) => true,
        Err(refusal) if refusal.code == "unauthenticated" => false,
        Err(refusal) => panic!("{refusal:?}"),
    }
}

#[test]
fn a_disabled_account_holds_nothing_and_gets_no_mail_until_it_is_back() {
    let mut node = Node::start();
    let (kim, lee) = (node.agent("kim", "builder"), node.agent("lee", "lead"));
    let child = node.rest(text(&node.rest(&kim.token).ok("token_create", json!({}))["token"]));
    let held = lee.ask(json!({"body": "build it", "assignee": "builder"}));
    let reviewed = lee.ask(json!({"body": "mine", "assignee": "lead"}));
    lee.send(json!({"body": "look", "act": "review", "task_id": reviewed, "assignee": "builder"}));
    kim.ok("reserve_paths", json!({"paths": ["src/**"]}));
    let direct = kim.send(json!({"body": "psst", "audience": "lead"}));
    let waiting = node.waiting_pull(&kim, &kim.pull());

    node.rest(&lee.token).fails("account_disable", json!({"account": "kim"}), "permission_denied");
    let admin = node.shell(ADMIN_TOKEN);
    assert_eq!(items(&admin.json(&["account", "disable", "kim", "--json"])["revoked"]).len(), 2);
    assert_eq!(waiting.join().unwrap().unwrap_err().code, "unauthenticated");
    lee.ok("reserve_paths", json!({"paths": ["src/main.rs"]}));
    let tasks = lee.ok("task_feed", json!({"state": "all"}))["tasks"].take();
    assert_eq!(find(&tasks, "task_id", &held)["state"], "open");
    assert_eq!(find(&tasks, "task_id", &reviewed).get("reviewer"), None);
    assert_mentions(&bodies(&lee.pull()).join("\n"), &[&format!("{held} needs a new holder")]);

    node.restart();
    child.fails("whoami", json!({}), "unauthenticated");
    for mail in [
        json!({"body": "x", "audience": "builder"}),
        json!({"body": "x", "reply_to": direct}),
        json!({"body": "x", "act": "ask", "assignee": "builder"}),
    ] {
        assert_mentions(&lee.fails("send", mail, "not_found"), &["Nothing was sent", "disabled"]);
    }
    let refusal = lee.fails("send", json!({"body": "x", "audience": "kim"}), "not_found");
    assert!(!refusal.contains("builder"), "{refusal}");
    assert_eq!(column(&lee.ok("list_peers", json!({}))["peers"], "agent"), ["default:lee.lead"]);
    assert_mentions(
        &admin.fails(&["token", "create", "--account", "kim"]),
        &["account enable kim"],
    );
    assert_eq!(
        find(&admin.json(&["account", "--json"])["accounts"], "account", "kim")["disabled"],
        true
    );

    admin.ok(&["account", "enable", "kim"]);
    kim.fails("whoami", json!({}), "unauthenticated");
    lee.send(json!({"body": "welcome back", "reply_to": direct}));
    let back = node.mcp(&node.token(json!({"account": "kim"}))).with("agent", "builder");
    assert_eq!(bodies(&back.pull()).last(), Some(&"welcome back"));
}

#[test]
fn nobody_disables_the_admin_or_themselves() {
    let node = Node::start();
    let root = node.rest(&node.token(json!({"account": "root", "scopes": ["admin"]})));
    for (account, code) in [("admin", "conflict"), ("root", "conflict"), ("nobody", "not_found")] {
        root.fails("account_disable", json!({"account": account}), code);
    }
}

#[test]
fn a_removed_member_loses_its_paths() {
    let node = Node::start();
    let (kim, lee) = (node.agent("kim", "builder"), node.agent("lee", "lead"));
    let paths = json!({"paths": ["src/**"]});
    kim.ok("reserve_paths", paths.clone());
    node.admin().ok("member_remove", json!({"account": "kim"}));
    eventually("the paths are free", || lee.call("reserve_paths", paths.clone()).is_ok());
}

#[test]
fn a_project_gets_a_new_owner() {
    let node = Node::start();
    let admin = node.shell(ADMIN_TOKEN);
    let person = |name| node.shell(&node.token(json!({"account": name})));
    let (kim, lee, _ana) = (person("kim"), person("lee"), person("ana"));
    kim.ok(&["project", "create", "demo"]);
    kim.ok(&["member", "add", "lee"]);
    assert_mentions(&lee.fails(&["project", "transfer", "lee"]), &["owner", "kim"]);

    let disabled = admin.feed(&["account", "disable", "kim"], "");
    assert_mentions(&disabled.stderr, &["project transfer ACCOUNT --project demo"]);
    assert_mentions(&lee.fails(&["member", "add", "ana"]), &["Ask an admin"]);
    assert_mentions(
        &admin.fails(&["project", "transfer", "kim", "--project", "demo"]),
        &["disabled"],
    );
    assert_eq!(admin.ok(&["project", "transfer", "lee", "--project", "demo"]), "lee owns demo\n");
    lee.ok(&["member", "remove", "kim"]);
    assert_eq!(lee.json(&["project", "transfer", "ana", "--json"])["owners"], json!(["ana"]));
    lee.ok(&["send", "still a member"]);
    assert_mentions(&lee.fails(&["member", "remove", "ana"]), &["owner"]);
}

#[test]
fn a_lone_nodes_folder_resets_the_admin_token_whether_it_runs_or_not() {
    let mut node = Node::new();
    node.machine = node.machine.unset("HUBBUB_ADMIN_TOKEN");
    let mut node = node.started();
    let (folder, file) = (node.data_dir(), node.data_dir().join("admin.token"));
    let first = fs::read_to_string(&file).unwrap().trim().to_owned();
    let mint =
        |arguments| text(&node.rest(&first).ok("token_create", arguments)["token"]).to_owned();
    let (root, kim) =
        (mint(json!({"account": "root", "scopes": "admin"})), mint(json!({"account": "kim"})));

    let stranger = node.shell(&kim);
    assert_mentions(&stranger.fails(&["token", "reset-admin"]), &["--data-dir"]);
    let guesser = stranger.env("HUBBUB_CLUSTER_SECRET", "a-guess");
    assert_mentions(&guesser.fails(&["token", "reset-admin"]), &["no cluster secret"]);

    let in_folder = ["--data-dir", folder.to_str().unwrap()];
    let second = reset(&Shell::new(), &in_folder);
    assert_eq!([&first, &root, &second].map(|it| is_admin(&node, it)), [false, false, true]);
    assert_eq!(fs::read_to_string(&file).unwrap().trim(), second);
    node.rest(&kim).ok("whoami", json!({}));

    node.stop();
    let third = reset(&Shell::new(), &in_folder);
    node.restart();
    assert_eq!([&second, &third].map(|it| is_admin(&node, it)), [false, true]);
    assert!(!node.log().contains(&second) && !node.log().contains(&third));
}

#[test]
fn a_reset_outlives_the_token_that_the_environment_gave() {
    let mut node = Node::start();
    let beside_it = node.machine.clone().env("HUBBUB_DATA_DIR", node.data_dir());
    let new = reset(&beside_it, &[]);
    node.restart();
    assert_eq!([ADMIN_TOKEN, &new].map(|it| is_admin(&node, it)), [false, true]);
    assert!(!node.data_dir().join("admin.token").exists());
}

#[test]
fn the_cluster_secret_resets_the_admin_token_for_good() {
    let mut cluster = Cluster::start();
    let (leader, urls) = (cluster.leader("default"), cluster.urls());
    let [near, far] = [1, 2].map(|step| &cluster.nodes[(leader + step) % 3]);
    let (kim, lee) = (near.agent("kim", "builder"), far.agent("lee", "lead"));
    kim.ok("reserve_paths", json!({"paths": ["src/**"]}));
    near.admin().ok("account_disable", json!({"account": "kim"}));
    lee.ok("reserve_paths", json!({"paths": ["src/**"]}));
    lee.fails("send", json!({"body": "x", "audience": "builder"}), "not_found");

    // As in a pod: the node's own variables, and no URL that works.
    let pod = near.machine.clone().env("HUBBUB_DATA_DIR", near.data_dir());
    let remote = Shell::new().env("HUBBUB_URL", urls).env("HUBBUB_CLUSTER_SECRET", CLUSTER_SECRET);
    for shell in [&pod, &remote] {
        for secret in ["", "not-the-cluster-secret"] {
            let unproved = shell.clone().env("HUBBUB_CLUSTER_SECRET", secret);
            assert_eq!(unproved.feed(&["token", "reset-admin"], "").status.code(), Some(3));
        }
    }
    assert!(is_admin(far, ADMIN_TOKEN));
    let first = reset(&pod, &[]);
    assert_eq!([ADMIN_TOKEN, &first].map(|it| is_admin(far, it)), [false, true]);
    let second = reset(&remote, &[]);

    cluster.nodes.iter_mut().for_each(Node::kill);
    cluster.nodes.iter_mut().for_each(Node::spawn);
    for node in &mut cluster.nodes {
        node.wait_ready();
        assert_eq!(
            [ADMIN_TOKEN, &first, &second].map(|it| is_admin(node, it)),
            [false, false, true]
        );
    }
}
