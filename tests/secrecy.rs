//! An outsider cannot tell what a hidden row holds. Two nodes get the same public rows and different
//! hidden ones, and all that the outsider can see or provoke must then be the same on both.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const WORDS: [&str; 5] = ["alpha", "beta", "gamma", "outsider", "用户"];
const STEPS: usize = 40;

fn word(random: &mut StdRng) -> &'static str {
    WORDS.choose(random).unwrap()
}

/// A send with any mix of labels, which may point at any of the rows so far.
fn message(random: &mut StdRng, last_seq: u64) -> Value {
    let body: Vec<_> = (0..random.random_range(1..20)).map(|_| word(random)).collect();
    let mut message = json!({"body": body.join(" ")});
    let seq = random.random_range(1..=last_seq.max(1));
    let extras = [
        json!({"subject": word(random)}),
        json!({"subject_ref": word(random)}),
        json!({"tags_add": word(random), "refs": word(random)}),
        json!({"act": "ask"}),
        json!({"reply_to": seq}),
        json!({"task_id": format!("t{seq}")}),
    ];
    for extra in extras.iter().filter(|_| random.random_bool(0.35)) {
        message.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    }
    message
}

/// Without what differs between any two nodes: times, and the checks of cursors.
fn comparable(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = comparable(item.take())),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            *field = match name.as_str() {
                "at" | "updated_at" | "last_seen" => Value::Null,
                "next_cursor" => {
                    text(field).split('.').map(|it| it.rsplit_once('-').unwrap().0).collect()
                }
                _ => comparable(field.take()),
            }
        }),
        _ => {}
    }
    value
}

/// All that the outsider learns in a project whose hidden rows come from `hidden_seed`.
fn observe(node: &Node, seed: u64, hidden_seed: u64) -> (Vec<Value>, Value) {
    let project = format!("p{seed}");
    node.admin().ok("project_create", json!({"slug": project}));
    let [kim, _, eve] =
        [("kim", "lead"), ("bob", "engineer"), ("eve", "outsider")].map(|(account, name)| {
            let agent = node
                .mcp(&node.token(json!({"account": account, "projects": [project]})))
                .with("agent", name);
            agent.ok("join", json!({}));
            agent
        });
    let [mut open, mut hidden] = [seed, hidden_seed].map(StdRng::seed_from_u64);
    let (mut seen, mut last_seq, mut files) = (Vec::new(), 0, Vec::new());
    let mut look = |tool: &str, arguments: Value| {
        let answer = eve.call(tool, arguments.clone());
        let shown = answer.clone().map_or_else(|it| json!([it.code, it.message]), comparable);
        seen.push(json!([tool, arguments, shown]));
        answer
    };
    for _ in 0..STEPS {
        match open.random_range(0..5) {
            0 => last_seq = kim.say(word(&mut open)),
            1 | 2 => {
                last_seq = look("send", message(&mut open, last_seq))
                    .map_or(last_seq, |it| number(&it["seq"]))
            }
            _ => {
                files.push(kim.upload(word(&mut hidden)));
                last_seq = until_some("a hidden row is taken", || {
                    let mut message = message(&mut hidden, last_seq);
                    (message["audience"], message["files"]) =
                        ("engineer".into(), json!(files.last()));
                    kim.call("send", message).ok().map(|sent| number(&sent["seq"]))
                });
            }
        }
    }
    for tool in
        ["pull_messages", "check_messages", "task_feed", "list_rooms", "list_peers", "whoami"]
    {
        look(tool, json!({})).unwrap();
    }
    look("task_feed", json!({"state": "all", "limit": 2})).unwrap();
    for word in WORDS {
        look("search_messages", json!({"query": format!("{word} alpha")})).unwrap();
        look("check_messages", json!({"tag": word, "last": 2})).unwrap();
        look("check_messages", json!({"subject_ref": word, "limit": 1})).unwrap();
    }
    for seq in 1..=last_seq {
        let _ = look("check_messages", json!({"seq": seq}));
        let _ = look("check_messages", json!({"task": seq}));
        let _ = look("send", json!({"body": "x", "act": "approve", "task_id": seq}));
    }
    let absent = eve
        .fails("file_read", json!({"id": "f1-1"}), "not_found")
        .replace("f1-0000000000000001", "");
    for id in files {
        assert_eq!(eve.fails("file_read", json!({"id": id}), "not_found").replace(&id, ""), absent);
        assert_eq!(
            eve.fails("send", json!({"body": "x", "files": id}), "not_found").replace(&id, ""),
            absent
        );
    }
    kim.say("the end");
    seen.extend(
        eve.events("since=0", None).take_while(|row| row["body"] != "the end").map(comparable),
    );
    (seen, Value::from(column(&kim.history(), "body")))
}

#[test]
fn an_outsider_sees_the_same_whatever_the_hidden_rows_hold() {
    let nodes = [Node::start(), Node::start()];
    for seed in 0..6 {
        let [(one, all_of_one), (other, all_of_other)] =
            [0, 1].map(|at| observe(&nodes[at], seed, 100 * seed + at as u64));
        assert_ne!(all_of_one, all_of_other);
        assert_eq!(one.len(), other.len());
        one.iter().zip(&other).for_each(|(one, other)| assert_eq!(one, other, "seed {seed}"));
    }
}
