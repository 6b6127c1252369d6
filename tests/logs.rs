//! JSON logs, and the lines for changes to access.

use crate::support::*;

const TRACE: &str = "0123456789abcdef0123456789abcdef";

fn lines(log: &str) -> Vec<Value> {
    // The last line may be half written.
    let whole = &log[..log.rfind('\n').unwrap_or(0)];
    whole.lines().map(|line| line.parse().unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

fn audit(node: &Node) -> Value {
    lines(&node.log()).into_iter().filter(|line| line["target"] == "hubbub::audit").collect()
}

#[test]
fn each_change_to_access_has_a_json_line_with_its_author_and_trace() {
    let mut node = Node::new().env("HUBBUB_LOG_FORMAT", "json").started();
    let admin = node.admin();
    let (url, body) = admin.request("token_create", json!({"account": "kim"}));
    let (token, parent) =
        (format!("Bearer {ADMIN_TOKEN}"), format!("00-{TRACE}-{}-01", &TRACE[16..]));
    let reply = post(&url, &[("authorization", &token), ("traceparent", &parent)], body).unwrap();
    let made: Value = reply.body().parse().unwrap();
    admin.ok("project_create", json!({"slug": "shop"}));
    admin.ok("member_add", json!({"project": "shop", "account": "kim"}));
    admin.ok("member_remove", json!({"project": "shop", "account": "kim"}));
    admin.ok("token_revoke", json!({"id": made["id"]}));
    admin.fails("token_revoke", json!({"id": "t999"}), "not_found");
    admin.ok("project_delete", json!({"slug": "shop"}));
    assert!(node.stop().success());

    let audit = audit(&node);
    let expected = [
        ("a token was created", "token_id", text(&made["id"])),
        ("a project was created", "project", "shop"),
        ("a member was added", "account", "kim"),
        ("a member was removed", "account", "kim"),
        ("a token was revoked", "token_id", text(&made["id"])),
        ("a project was deleted", "project", "shop"),
    ];
    assert_eq!(column(&audit, "message"), expected.map(|(message, ..)| message));
    for (line, (_, field, value)) in items(&audit).iter().zip(expected) {
        assert_eq!((text(&line[field]), text(&line["by"])), (value, "admin"));
        text(&line["timestamp"]).parse::<jiff::Timestamp>().unwrap();
    }
    assert_eq!((text(&audit[0]["trace_id"]), audit[1].get("trace_id")), (TRACE, None));
    assert!(!node.log().contains(text(&made["token"])));
}

#[test]
fn a_caller_that_hangs_up_leaves_a_line_all_the_same() {
    let node = Node::new().env("HUBBUB_LOG_FORMAT", "json").started();
    let count = || items(&node.admin().all("token_list", json!({}), "tokens")).len();
    let before = count();
    eventually("some tokens are made unseen", || {
        let unread = node.admin().begin("token_create", json!({"account": "kim"}));
        node.status("/healthz");
        drop(unread);
        count() >= before + 10
    });
    let made = count() - before;
    eventually("each has a line", || items(&audit(&node)).len() >= made);
}

#[test]
fn a_failed_start_is_a_json_line_too() {
    let shell = Shell::new().env("HUBBUB_LOG_FORMAT", "json").env("HUBBUB_TLS_KEY", "alone.pem");
    let log = lines(&shell.fails(&["serve", "--listen", "127.0.0.1:0"]));
    assert_eq!(log.last().unwrap()["level"], "ERROR");
    assert_mentions(text(&log.last().unwrap()["message"]), &["HUBBUB_TLS_CERT"]);
}
