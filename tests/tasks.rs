//! Asking for work, claiming it and closing it.

use std::sync::Barrier;

use crate::support::*;

fn act(act: &str, task: &str) -> Value {
    json!({"body": act, "act": act, "task_id": task})
}

fn feed(agent: &Caller, state: &str) -> Vec<String> {
    let tasks = agent.all("task_feed", json!({"state": state, "limit": 2}), "tasks");
    items(&tasks)
        .iter()
        .map(|task| format!("{} {}", text(&task["subject"]), text(&task["state"])))
        .collect()
}

#[test]
fn of_simultaneous_claims_on_every_node_one_wins_and_outlives_the_leader() {
    let mut cluster = Cluster::start();
    let kim = cluster.nodes[0].agent("kim", "lead");
    let workers: Vec<_> =
        (0..12).map(|index| cluster.nodes[index % 3].agent("bob", &format!("w{index}"))).collect();
    let mut winners = Vec::new();
    for _ in 0..5 {
        let (task, start) = (kim.ask(json!({"body": "work"})), Barrier::new(workers.len()));
        let claim = |worker: &Caller| {
            start.wait();
            worker.call("send", act("ack", &task))
        };
        let (won, lost): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let claims: Vec<_> =
                workers.iter().map(|worker| scope.spawn(|| claim(worker))).collect();
            claims.into_iter().map(|claim| claim.join().unwrap()).partition(Result::is_ok)
        });
        assert_eq!(won.len(), 1);
        let winner = text(&won[0].as_ref().unwrap()["from"]).to_owned();
        for refusal in lost.into_iter().map(Result::unwrap_err) {
            assert_eq!(refusal.code, "conflict");
            assert_mentions(&refusal.message, &[&format!("held by {winner}.")]);
        }
        winners.insert(0, winner);
    }
    let leader = cluster.leader("default");
    cluster.nodes[leader].kill();
    let tasks = kim.via(&cluster.nodes[(leader + 1) % 3]).ok("task_feed", json!({"state": "all"}));
    assert_eq!(column(&tasks["tasks"], "holder"), winners);
}

#[test]
fn every_act_has_its_effect_and_a_refusal_says_what_is_allowed() {
    let mut node = Node::start();
    let [kim, bob, eve] = [("kim", "lead"), ("bob", "engineer"), ("eve", "tester")]
        .map(|(account, name)| node.agent(account, name));
    kim.ok("create_room", json!({"room": "work"}));
    let task = kim.ask(json!({"body": "Fix the parser\nIt drops a BOM", "room": "work"}));
    assert_eq!(feed(&bob, "open"), ["Fix the parser open"]);
    assert_mentions(
        &bob.fails("send", act("done", &task), "permission_denied"),
        &["You may: ack."],
    );
    bob.send(act("ACK", &task.to_uppercase()));
    assert_mentions(
        &bob.fails("send", act("cancel", &task), "permission_denied"),
        &["review, done, fail"],
    );
    bob.fails("send", act("approve", &task), "conflict");
    assert_mentions(&bob.fails("send", act("delegate", &task), "invalid_argument"), &["assignee"]);
    assert_mentions(&bob.fails("send", act("finish", &task), "invalid_argument"), &["done"]);
    bob.fails("send", act("ack", "t999"), "not_found");

    bob.send(json!({"body": "yours", "act": "delegate", "task_id": task, "assignee": "tester"}));
    eve.send(act("review", &task));
    eve.fails("send", act("approve", &task), "permission_denied");
    kim.send(act("deny", &task));
    eve.send(json!({"body": "review", "act": "review", "task_id": task, "assignee": "engineer"}));
    assert_eq!(feed(&bob, "mine"), ["Fix the parser review"]);
    kim.send(act("approve", &task));
    node.restart();
    let persona = &eve.ok("whoami", json!({}))["personas"][0];
    assert_eq!(
        (&persona["tasks"][0]["task_id"], &persona["tasks"][0]["verdict"]),
        (&json!(task), &json!("approve"))
    );
    assert_eq!(
        (feed(&eve, "mine"), feed(&bob, "mine")),
        (vec!["Fix the parser claimed".into()], vec![])
    );
    // Eve is not in the room, and gets the task's rows as its holder.
    assert_eq!(bodies(&eve.pull()), ["yours", "deny", "approve"]);
    eve.send(act("done", &task));
    assert_mentions(&kim.fails("send", act("cancel", &task), "conflict"), &["done"]);

    kim.say("unrelated");
    let rows = bob.ok("check_messages", json!({"task": task}));
    let acts = "ask ack delegate review deny review approve done";
    assert_eq!(column(&rows["messages"], "act").join(" "), acts);
    assert!(column(&rows["messages"], "room").iter().all(|room| *room == "work"));
    let listed = node.shell(ADMIN_TOKEN).ok(&["tasks", "--state", "all"]);
    assert_mentions(&listed, &[&task, "done", "default:eve.tester", "Fix the parser"]);
}

#[test]
fn a_task_waits_for_others_and_its_asker_hears_if_one_fails() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let [first, second] =
        ["first", "second"].map(|body| kim.ask(json!({"body": body, "assignee": "engineer"})));
    let both = kim.ask(json!({"body": "both", "after": [first, second]}));
    kim.ask(json!({"body": "next", "after": first}));
    kim.fails("send", json!({"body": "x", "act": "ask", "after": ["t99"]}), "not_found");
    assert!(feed(&bob, "open").is_empty());
    assert_mentions(&bob.fails("send", act("ack", &both), "conflict"), &["waiting for"]);

    bob.send(act("done", &first));
    assert_eq!(feed(&bob, "open"), ["next open"]);
    bob.send(act("fail", &second));
    let news = kim.pull();
    let last = items(&news["messages"]).last().unwrap();
    assert_eq!((text(&last["from"]), text(&last["task_id"])), ("hubbub", both.as_str()));
    assert_mentions(text(&last["body"]), &[&second, "failed"]);
    kim.send(act("cancel", &both));
    assert_eq!(feed(&bob, "all"), ["both cancelled", "second failed", "next open", "first done"]);
    assert_eq!(feed(&bob, "unclosed"), ["next open"]);
}

#[test]
fn since_gives_only_what_changed() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    let tasks = ["a", "b", "c"].map(|body| kim.ask(json!({"body": body})));
    let changed =
        |page: &Value| kim.ok("task_feed", json!({"state": "all", "since": page["next_cursor"]}));
    let rest = changed(&kim.ok("task_feed", json!({"since": 1, "limit": 1})));
    assert_eq!(column(&rest["tasks"], "subject"), ["b"]);
    let quiet = changed(&rest);
    assert_eq!(quiet["tasks"], json!([]));
    kim.send(act("cancel", &tasks[0]));
    let page = changed(&quiet);
    assert_eq!(column(&page["tasks"], "subject"), ["a"]);
    assert_eq!(changed(&page)["tasks"], json!([]));
    kim.fails("task_feed", json!({"since": kim.pull()["next_cursor"]}), "invalid_argument");
}

#[test]
fn an_abandoned_claim_opens_again_though_its_process_lives_and_a_waiting_holder_keeps_its_own() {
    let node = Node::new().args(&["--claim-timeout", "3s"]).started();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    kim.ok("create_room", json!({"room": "work"}));
    let idle = Stdio::start(&node.shell(&node.account("eve")));
    idle.ok("join", json!({"agent": "idler"}));
    let [kept, dropped] =
        ["kept", "dropped"].map(|body| kim.ask(json!({"body": body, "room": "work"})));
    bob.send(act("ack", &kept));
    let _waiting = bob.begin("pull_messages", json!({"wait_ms": LONG_WAIT_MS}));
    idle.send(act("ack", &dropped));

    let news = kim
        .ok("pull_messages", json!({"cursor": kim.pull()["next_cursor"], "wait_ms": LONG_WAIT_MS}));
    assert_mentions(bodies(&news)[0], &[&dropped, "open again", "eve.idler"]);
    assert_eq!(feed(&kim, "all"), ["dropped open", "kept claimed"]);
    idle.fails("send", act("done", &dropped), "permission_denied");
}

#[test]
fn an_asker_hears_of_an_act_whose_text_was_for_others() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let task = kim.ask(json!({"body": "work", "assignee": "engineer"}));
    bob.send(json!({"body": "private", "act": "fail", "task_id": task, "audience": "engineer"}));
    let told =
        "default:bob.engineer changed t1. Its state is failed, held by default:bob.engineer.";
    assert_eq!(bodies(&kim.pull()), [told]);
}
