//! The stdio front end, as a harness drives it.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::support::*;

/// A node, and the shell of `kim`, who has a token for it.
fn workplace() -> (Node, Shell) {
    let node = Node::start();
    let shell = node.shell(&node.account("kim"));
    (node, shell)
}

fn joined(shell: &Shell, persona: &str) -> Stdio {
    let stdio = Stdio::start(shell);
    stdio.ok("join", json!({"agent": persona}));
    stdio
}

fn cancel(stdio: &Stdio, id: u64) {
    stdio.notify("notifications/cancelled", json!({"requestId": id}));
}

fn peer(node: &Node, persona: &str) -> Value {
    let peers = node.admin().ok("list_peers", json!({}));
    find(&peers["peers"], "agent", &format!("default:kim.{persona}")).clone()
}

/// One of the conversations that share a process.
struct Thread<'a>(&'a Stdio, &'a str);

impl Tools for Thread<'_> {
    fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"threadId": self.1}});
        tool_result(&self.0.reply(self.0.request("tools/call", params)))
    }
}

fn call_line(id: u64, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string()
}

#[test]
fn it_carries_the_name_and_the_cursor() {
    let (node, shell) = workplace();
    let stdio = Stdio::start(&shell);
    let handle = stdio.ok("join", json!({}))["agent"].clone();
    assert_eq!(stdio.ok("join", json!({"Agent": "", "rooms": "review"}))["agent"], handle);
    assert_eq!(stdio.ok("send", json!({"body": "here"}))["from"], handle);
    for body in ["one", "two"] {
        node.admin().say(body);
        assert_eq!(bodies(&stdio.pull()), [body]);
    }
    assert!(bodies(&stdio.pull()).is_empty());
}

#[test]
fn a_cancelled_pull_leaves_its_row_unread() {
    let (node, shell) = workplace();
    let stdio = joined(&shell, "a");
    cancel(&stdio, stdio.begin("pull_messages", json!({"wait_ms": LONG_WAIT_MS})));
    node.admin().say("kept");

    let id = stdio.begin("pull_messages", json!({}));
    assert_eq!(bodies(&tool_result(&stdio.reply(id)).unwrap()), ["kept"]);
    cancel(&stdio, id);
    // A join acknowledges at once all that the model is known to have.
    assert_eq!(stdio.ok("join", json!({}))["unread"], 1);
    let again = stdio.pull();
    assert_eq!((bodies(&again), &again["redelivered"]), (vec!["kept"], &json!(true)));
    assert_eq!(stdio.ok("join", json!({}))["unread"], 0);
}

#[test]
fn only_a_later_call_of_the_same_conversation_acknowledges() {
    let (node, shell) = workplace();
    let stdio = joined(&shell, "a");
    node.admin().say("first");
    assert_eq!(bodies(&stdio.pull()), ["first"]);
    stdio.ok("list_rooms", json!({}));
    eventually("the row is acknowledged", || peer(&node, "a")["unread"] == 0);

    node.admin().say("second");
    assert_eq!(bodies(&stdio.pull()), ["second"]);
    Thread(&stdio, "other").ok("list_rooms", json!({}));
    stdio.process().close_stdin();
    assert!(stdio.process().wait().success());
    assert_eq!(bodies(&joined(&shell, "a").pull()), ["second"]);
}

#[test]
fn a_killed_process_gets_its_name_and_mail_back_at_once() {
    let (node, shell) = workplace();
    let first = joined(&shell, "a");
    first.say("working");
    first.process().kill();
    for body in ["1", "2", "3"] {
        node.admin().send(json!({"body": body, "audience": ["a"]}));
    }
    let second = Stdio::start(&shell.env("HUBBUB_AGENT", "a"));
    let back = second.ok("join", json!({}));
    assert_eq!((text(&back["agent"]), number(&back["unread"])), ("default:kim.a", 3));
    assert_eq!(bodies(&second.pull()), ["1", "2", "3"]);
}

#[test]
fn a_name_has_one_live_process() {
    let (_node, shell) = workplace();
    let (first, second) = (joined(&shell, "a"), Stdio::start(&shell));
    assert_mentions(&second.fails("join", json!({"agent": "a"}), "conflict"), &["takeover"]);

    second.ok("join", json!({"agent": "a", "takeover": true}));
    let refusal =
        until_some("the first process knows", || first.call("check_messages", json!({})).err());
    assert_eq!(refusal.code, "conflict");
    first.fails("send", json!({"body": "not mine"}), "conflict");
    first.fails("join", json!({}), "conflict");
    assert_mentions(text(&first.ok("whoami", json!({}))["here"]["hint"]), &["taken over"]);

    first.ok("join", json!({"takeover": true}));
    assert_eq!(first.ok("send", json!({"body": "mine"}))["from"], "default:kim.a");
}

#[test]
fn conversations_and_subagents_are_never_mixed_up() {
    let (_node, shell) = workplace();
    let stdio = Stdio::start(&shell);
    let (one, two) = (Thread(&stdio, "one"), Thread(&stdio, "two"));
    one.ok("join", json!({"agent": "a"}));
    two.fails("join", json!({"agent": "a"}), "conflict");
    two.ok("join", json!({"agent": "b"}));
    assert_eq!(one.ok("send", json!({"body": "hi"}))["from"], "default:kim.a");
    assert_eq!(bodies(&two.pull()), ["hi"]);

    one.ok("join", json!({"agent": "sub"}));
    for (tool, arguments) in [("send", json!({"body": "who?"})), ("pull_messages", json!({}))] {
        assert_mentions(&one.fails(tool, arguments, "invalid_argument"), &["kim.a", "kim.sub"]);
    }
    assert_eq!(one.ok("whoami", json!({}))["here"].get("render"), None);
    assert_eq!(one.ok("send", json!({"body": "me", "agent": "@Sub"}))["from"], "default:kim.sub");
    assert_eq!(two.ok("send", json!({"body": "still me"}))["from"], "default:kim.b");
}

#[test]
fn whoever_joins_after_a_leave_inherits_nothing() {
    let (node, shell) = workplace();
    let stdio = Stdio::start(&shell);
    let handle = text(&stdio.ok("join", json!({}))["agent"]).to_owned();
    stdio.ok("leave", json!({}));
    node.admin().send(json!({"body": "private", "audience": [handle]}));
    assert_ne!(stdio.ok("join", json!({}))["agent"], handle);
    assert!(bodies(&stdio.pull()).is_empty());
    let left = peer(&node, handle.rsplit('.').next().unwrap());
    assert_eq!((&left["online"], &left["unread"]), (&json!(false), &json!(1)));
}

#[test]
fn an_agent_that_never_calls_join_has_its_cursor_carried() {
    let node = Node::start();
    let pinned = node.token(json!({"account": "kim", "projects": ["default"], "agent": "a"}));
    node.mcp(&pinned).ok("join", json!({}));
    let stdio = Stdio::start(&node.shell(&pinned));
    for body in ["one", "two"] {
        node.admin().say(body);
        assert_eq!(bodies(&stdio.pull()), [body]);
    }
}

#[test]
fn a_long_wait_blocks_no_other_call() {
    let (node, shell) = workplace();
    let stdio = joined(&shell, "a");
    let wait = stdio.begin("pull_messages", json!({"waitMs": "120000"}));
    stdio.say("meanwhile");
    stdio.ok("join", json!({"status": "waiting"}));
    node.admin().say("wake up");
    assert_eq!(bodies(&tool_result(&stdio.reply(wait)).unwrap()), ["wake up"]);
}

#[test]
fn it_moves_on_from_a_node_that_is_killed_or_paused() {
    let mut cluster = Cluster::start();
    let shell = cluster.nodes[0].shell(&cluster.nodes[0].account("kim"));
    let shell = shell.env("HUBBUB_URL", cluster.urls());
    let (writer, reader) = (joined(&shell, "writer"), joined(&shell, "reader"));
    let sent: Vec<_> = (0..40).map(|index| index.to_string()).collect();
    for (round, bodies_sent) in sent.chunks(20).enumerate() {
        let wait = reader.begin("pull_messages", json!({"wait_ms": LONG_WAIT_MS}));
        if round == 1 {
            cluster.nodes[0].spawn();
            cluster.wait_healthy();
            cluster.nodes[1].process().signal("STOP");
        }
        let sends: Vec<_> =
            bodies_sent.iter().map(|body| writer.begin("send", json!({"body": body}))).collect();
        if round == 0 {
            cluster.nodes[0].kill();
        }
        for id in sends {
            tool_result(&writer.reply(id)).unwrap();
        }
        let mut pages = vec![tool_result(&reader.reply(wait)).unwrap()];
        pages.extend(
            std::iter::repeat_with(|| reader.pull()).take_while(|page| !bodies(page).is_empty()),
        );
        let mut read: Vec<_> = pages.iter().flat_map(bodies).collect();
        read.sort_by_key(|body| body.parse::<u32>().unwrap());
        assert_eq!(read, bodies_sent);
    }
}

#[test]
fn it_rides_out_a_restart() {
    let (mut node, shell) = workplace();
    let stdio = joined(&shell, "a");
    node.kill();
    let send = stdio.begin("send", json!({"body": "during the restart"}));
    node.spawn();
    assert_eq!(tool_result(&stdio.reply(send)).unwrap()["from"], "default:kim.a");
}

#[test]
fn the_repository_gives_the_project_and_the_seat() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    node.admin().ok("project_create", json!({"slug": "demo"}));
    let root = shell.home().canonicalize().unwrap();
    for folder in [".git", "src"] {
        fs::create_dir(root.join(folder)).unwrap();
    }
    fs::write(root.join(".hubbub.toml"), "project = demo\n").unwrap();
    let mut command = shell.command(&["stdio"]);
    command.current_dir(root.join("src"));
    let stdio = Stdio::spawn(command).initialized();
    assert_mentions(
        &stdio.fails("join", json!({}), "invalid_argument"),
        &[".hubbub.toml", "line 1"],
    );

    fs::write(root.join(".hubbub.toml"), "\u{feff}project = \"Demo\"\r\n").unwrap();
    assert_eq!(stdio.ok("join", json!({"agent": "a"}))["agent"], "demo:admin.a");
    assert_eq!(
        stdio.ok("whoami", json!({}))["personas"][0]["seat"]["path"],
        root.to_str().unwrap()
    );
    let peers = stdio.ok("list_peers", json!({}));
    assert_eq!(find(&peers["peers"], "agent", "demo:admin.a")["harness"], "outside-tests");

    let elsewhere = Stdio::start(&shell.env("HUBBUB_PROJECT", "default"));
    assert_eq!(elsewhere.ok("join", json!({"agent": "a"}))["agent"], "default:admin.a");
}

#[test]
fn without_a_token_or_a_node_it_lists_tools_and_says_what_to_do() {
    let shell = Shell::new().unset("HUBBUB_URL");
    let nowhere = Port::claim();
    let no_node = Stdio::start(&shell.env("HUBBUB_URL", nowhere.url()).env("HUBBUB_TOKEN", "t"));
    assert_mentions(&no_node.fails("whoami", json!({}), "unavailable"), &["hubbub serve"]);

    let node = Node::start();
    let shell = Shell::new().env("HUBBUB_URL", node.url());
    let stdio = Stdio::start(&shell);
    find(&stdio.reply(stdio.request("tools/list", json!({})))["result"]["tools"], "name", "send");
    assert_mentions(&stdio.fails("whoami", json!({}), "unauthenticated"), &["hubbub login"]);
    assert!(shell.feed(&["login"], &node.account("kim")).status.success());
    assert_eq!(stdio.ok("whoami", json!({}))["account"], "kim");
}

#[test]
fn piped_lines_are_answered_and_an_open_wait_does_not_hold_the_exit() {
    let (_node, shell) = workplace();
    let lines = [
        format!("\u{feff}{}\r", call_line(1, "join", json!({"agent": "a"}))),
        "{not json".to_owned(),
        call_line(2, "pull_messages", json!({"wait_ms": LONG_WAIT_MS})),
        call_line(3, "send", json!({"body": "piped"})),
    ];
    let output = shell.feed(&["stdio"], &lines.join("\n"));
    assert!(output.status.success(), "{output:?}");
    let mut replies: Vec<Value> =
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    replies.sort_by_key(|reply| number(&reply["id"]));
    assert_eq!(replies.len(), 3);
    assert_mentions(&tool_result(&replies[1]).unwrap_err().message, &["Stdin ended"]);
    assert_eq!(tool_result(&replies[2]).unwrap()["from"], "default:kim.a");
}

/// Harnesses on Node give a child sockets, not pipes.
#[test]
fn it_speaks_over_a_socket_pair() {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let shell = Shell::new();
    let mut command = shell.command(&["stdio"]);
    command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
    let mut child = command.spawn().unwrap();
    drop(command);
    std::io::Write::write_all(&mut ours, br#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#).unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    let reply: Value = serde_json::from_reader(ours).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(reply["id"], 7);
}

#[test]
fn serve_stdio_is_a_whole_bus_that_ends_with_its_input() {
    let shell = Shell::new();
    let stdio = Stdio::spawn(shell.command(&["serve", "--stdio", "--listen", "127.0.0.1:0"]));
    let stdio = stdio.initialized();
    let sent = until_some("the node is ready", || stdio.call("send", json!({"body": "hi"})).ok());
    assert_eq!(sent["from"], "default:admin.agent");
    stdio.process().close_stdin();
    assert!(stdio.process().wait().success());
}

#[test]
fn a_process_that_lacks_a_name_cannot_take_its_mail() {
    let (node, shell) = workplace();
    let shell = shell.env("HUBBUB_AGENT", "rev");
    let (holder, other) = (joined(&shell, "rev"), Stdio::start(&shell));
    node.admin().say("for the holder");
    other.say("a send does not make it the holder");
    for tool in ["join", "pull_messages", "leave"] {
        assert_mentions(&other.fails(tool, json!({}), "conflict"), &["takeover"]);
    }
    assert_eq!(bodies(&holder.pull()), ["for the holder"]);
}

#[test]
fn conversations_that_choose_one_key_get_two_names() {
    let (_node, shell) = workplace();
    let stdio = Stdio::start(&shell);
    let name = |thread| {
        Thread(&stdio, thread).ok("join", json!({"idempotency_key": "join"}))["agent"].clone()
    };
    assert_ne!(name("a"), name("b"));
}

#[test]
fn half_an_emoji_is_refused_and_not_ignored() {
    let stdio = Stdio::start(&Shell::new());
    let line = call_line(77, "send", json!({"body": "HALF"})).replace("HALF", r"\ud83d");
    stdio.process().write(&format!("{line}\n")).unwrap();
    assert_eq!(stdio.reply(77)["error"]["code"], -32700);
}
