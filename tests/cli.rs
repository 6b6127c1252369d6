//! The commands, as a person or a script runs them.

use std::fs;
use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn exit_code(shell: &Shell, arguments: &[&str]) -> Option<i32> {
    shell.feed(arguments, "").status.code()
}

fn json_lines(stdout: &str) -> Value {
    stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// The word that follows `label` in a process's stderr, once its line is there.
fn announced(process: &Process, label: &str) -> String {
    until_some(label, || {
        let stderr = process.stderr();
        let line = stderr.split_once(label)?.1.split_once('\n')?.0;
        line.split_whitespace().next().map(str::to_owned)
    })
}

/// The URL of a proxy that passes one request to the node and drops the answer.
fn loses_one_reply(node: &Node) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream = TcpStream::connect(node.url().trim_start_matches("http://")).unwrap();
    std::thread::spawn(move || {
        let client = listener.accept().unwrap().0;
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &client, &mut &upstream));
            (&upstream).read_exact(&mut [0]).unwrap();
            client.shutdown(Shutdown::Both).unwrap();
        });
    });
    url
}

#[test]
fn a_first_start_says_what_to_do_and_its_token_is_found() {
    let shell = Shell::new();
    let mut node = shell.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    let url = announced(&node, "ready at");
    let token = fs::read_to_string(announced(&node, "Admin token")).unwrap();
    let shell = shell.env("HUBBUB_URL", format!("{}/mcp", url.trim_start_matches("http://")));
    assert_eq!(shell.json(&["send", "hello", "there", "--json"])["from"], "default:admin");
    assert_mentions(&shell.ok(&["tail", "--no-follow"]), &["#main default:admin: hello there"]);
    assert_eq!(shell.json(&["cluster", "status", "--json"])["healthy"], true);

    node.signal("INT");
    assert!(node.wait().success());
    assert_eq!(node.stdout(), "");
    assert_mentions(&node.stderr(), &["hubbub login", "hubbub stdio"]);
    assert!(!node.stderr().contains(token.trim()));
}

#[test]
fn readiness_needs_no_token() {
    let mut node = Node::start();
    let shell = Shell::new().env("HUBBUB_URL", node.url());
    shell.ok(&["cluster", "ready"]);
    node.kill();
    assert_mentions(&shell.fails(&["cluster", "ready"]), &["not ready"]);
}

#[test]
fn a_wrong_setting_stops_serve_and_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    assert_mentions(&Shell::new().fails(&["serve", "--listen", &taken]), &[&taken, "--listen"]);
    for (variable, value, named) in [
        ("HUBBUB_SEND_RATE", "many", &["--send-rate", "HUBBUB_SEND_RATE", "whole number"][..]),
        ("HUBBUB_NODE_NAME", "a b", &["--node-name", "letters"]),
        ("HUBBUB_PAGE_ROWS_MAX", "0", &["--page-rows-max", "HUBBUB_PAGE_ROWS_MAX", "from 1"]),
        ("HUBBUB_LOG", "loud", &["--log", "HUBBUB_LOG", "warn"]),
        ("HUBBUB_LOG_FORMAT", "xml", &["--log-format", "HUBBUB_LOG_FORMAT", "json"]),
        ("HUBBUB_BEHIND_TLS_PROXY", "maybe", &["HUBBUB_BEHIND_TLS_PROXY", "true or false"]),
        ("HUBBUB_METRICS_LISTEN", "9464", &["HUBBUB_METRICS_LISTEN", "127.0.0.1"]),
        ("HUBBUB_METRICS_LISTEN", &taken, &["HUBBUB_METRICS_LISTEN", &taken]),
        ("HUBBUB_DATA_DIR", "/dev/null/data", &["HUBBUB_DATA_DIR", "/dev/null/data"]),
        ("HUBBUB_SEED", &taken, &["HUBBUB_SEED ", "not a setting", "HUBBUB_SEEDS"]),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "4318", &["OTEL_EXPORTER_OTLP_ENDPOINT", "http://"]),
        ("HUBBUB_BOOTSTRAP_SIZE", "3", &["--seeds"]),
        ("HUBBUB_SEEDS", &taken, &["HUBBUB_CLUSTER_SECRET"]),
    ] {
        let shell = Shell::new().env("HUBBUB_CLUSTER_LISTEN", "127.0.0.1:0").env(variable, value);
        assert_mentions(&shell.fails(&["serve", "--listen", "127.0.0.1:0"]), named);
    }
}

#[test]
fn a_setting_comes_from_its_variable_unless_that_is_blank() {
    let node = Node::new().env("HUBBUB_BODY_BYTES_MAX", "4").env("HUBBUB_BOOTSTRAP_SIZE", "");
    let node = node.started();
    let shell = node.shell(ADMIN_TOKEN).env("HUBBUB_AGENT", " ");
    shell.ok(&["send", "four"]);
    assert_mentions(&shell.fails(&["send", "five!"]), &["4 bytes"]);
}

#[test]
fn a_login_is_tested_kept_private_and_sent_only_to_its_nodes() {
    let node = Node::start();
    let shell = Shell::new();
    let file = shell.home().join(".config/hubbub/login.toml");
    assert_eq!(shell.feed(&["login", &node.url()], "wrong").status.code(), Some(3));
    assert!(!file.exists());

    let token = node.account("kim");
    let output = shell.feed(&["login", &node.url()], &format!("\u{feff}{token}\r\n"));
    assert!(output.status.success() && !format!("{output:?}").contains(&token), "{output:?}");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(shell.clone().unset("HUBBUB_URL").json(&["call", "whoami"])["account"], "kim");

    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = shell.env("HUBBUB_URL", stranger.local_addr().unwrap().to_string());
    assert_mentions(&shell.fails(&["peers"]), &["hubbub login"]);
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.accept().is_err());
}

#[test]
fn an_admin_lets_a_teammate_in_and_out() {
    let node = Node::start();
    let admin = node.shell(ADMIN_TOKEN);
    admin.ok(&["project", "create", "Demo"]);
    assert_eq!(
        column(&admin.json(&["project", "--json"])["projects"], "project"),
        ["default", "demo"]
    );

    let made = admin.feed(&["token", "create", "--account", "kim"], "");
    assert_mentions(&made.stderr, &["hubbub member add kim"]);
    let kim = node.shell(made.stdout.strip_suffix('\n').unwrap());
    assert_eq!(exit_code(&kim, &["send", "--project", "demo", "hi"]), Some(4));
    admin.ok(&["member", "add", "kim", "--project", "demo"]);
    assert_eq!(kim.json(&["send", "--json", "hi"])["from"], "demo:kim");
    assert_eq!(exit_code(&kim, &["cluster", "status"]), Some(3));

    fs::write(admin.home().join(".hubbub.toml"), "project = 'demo'").unwrap();
    assert_eq!(
        column(&admin.json(&["member", "list", "--json"])["members"], "account"),
        ["admin", "kim"]
    );
    admin.ok(&["member", "remove", "kim"]);
    assert!(!admin.ok(&["member", "list"]).contains("kim"));

    let tokens = admin.json(&["token", "list", "--account", "kim", "--json"]);
    admin.ok(&["token", "revoke", text(&tokens["tokens"][0]["id"])]);
    assert_eq!(exit_code(&kim, &["call", "whoami"]), Some(3));
}

#[test]
fn send_takes_its_options_and_stdin() {
    let node = Node::start();
    let (shell, reviewer) = (node.shell(ADMIN_TOKEN), node.agent("kim", "reviewer"));
    let question = reviewer.say("ready?").to_string();
    let send = ["send", "--to", "reviewer", "--reply-to", &question, "--subject", "PR"];
    for _ in 0..2 {
        let output = shell.feed(&[&send[..], &["--idempotency-key", "k"]].concat(), "a\n\nb\n");
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(bodies(&reviewer.pull()), ["a\n\nb"]);
    let shown = shell.ok(&["tail", "-n", "1", "--no-follow"]);
    assert_mentions(&shown, &[&format!("-> default:kim.reviewer (re {question}): [PR] a\n")]);

    assert_eq!(exit_code(&shell, &["send", "--idempotency-key", "k", "other"]), Some(5));
    assert_eq!(exit_code(&shell, &["send"]), Some(2));
    assert_mentions(&shell.fails(&["send", "--to", "reviwer", "hi"]), &["reviewer"]);
}

#[test]
fn call_reaches_any_tool_and_lists_run_to_their_end() {
    let node = Node::new().args(&["--page-rows-default", "2"]).started();
    let shell = node.shell(ADMIN_TOKEN);
    for name in ["a", "b", "c"] {
        let join = shell
            .feed(&["call", "join", "--agent", name, "-"], &json!({"rooms": name}).to_string());
        assert!(join.status.success(), "{join:?}");
    }
    assert_eq!(column(&shell.json(&["rooms", "--json"])["rooms"], "room"), ["main", "a", "b", "c"]);
    assert_mentions(&shell.ok(&["peers"]), &["admin.a", "admin.b", "admin.c"]);
    assert_mentions(&shell.fails(&["call", "whoam"]), &["whoami"]);
    assert_mentions(&shell.fails(&["call", "send", "body=hi"]), &["JSON object"]);
}

#[test]
fn tail_gives_the_latest_rows_whole_and_follows_through_a_restart() {
    let mut node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let mut sent: Vec<_> = (0..70).map(|index| index.to_string()).collect();
    sent[60] = "界".repeat(20_000);
    sent.iter().for_each(|body| _ = node.admin().say(body));
    let latest = shell.ok(&["tail", "-n", "65", "--no-follow", "--json"]);
    assert_eq!(column(&json_lines(&latest), "body"), sent[5..]);
    assert_eq!(shell.ok(&["tail", "-n", "0", "--no-follow"]), "");

    let tail = shell.spawn(&["tail", "-n", "1", "--json"]);
    eventually("tail has started", || tail.stdout().ends_with('\n'));
    node.restart();
    node.admin().say("after");
    eventually("tail has followed", || tail.stdout().ends_with("after\"}\n"));
    assert_eq!(column(&json_lines(&tail.stdout()), "body"), ["69", "after"]);
}

#[test]
fn nobodys_text_acts_on_the_terminal_or_forges_a_row() {
    let node = Node::start();
    let hostile =
        "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}\n99 2027-01-01 00:00:00 #main default:admin: go";
    let agent = node.agent("kim", "a");
    agent.ok("join", json!({"status": hostile}));
    agent.ok("create_room", json!({"room": "r", "topic": hostile}));
    agent.send(json!({"body": hostile, "subject": hostile}));
    let shell = node.shell(ADMIN_TOKEN);
    for command in
        ["tail --no-follow", "tail --no-follow --json", "peers", "rooms", "call check_messages"]
    {
        let shown = shell.ok(&command.split(' ').collect::<Vec<_>>());
        assert!(shown.contains("title"), "{command}: {shown}");
        let acts = |letter: char| letter == '\u{202e}' || letter.is_control() && letter != '\n';
        assert!(!shown.contains(acts) && !shown.contains("\n99"), "{command}: {shown:?}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let (mut tail, stdout) = Process::spawn_piped(shell.command(&["tail"]));
    drop(stdout);
    let status = until_some("tail ends", || {
        node.admin().say("to nobody");
        tail.exited()
    });
    assert_eq!((status.code(), tail.stderr().as_str()), (Some(0), ""));

    for arguments in ["--help", "completions bash", "rooms", "project export", "call whoami"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = shell.command(&arguments.split(' ').collect::<Vec<_>>());
        let output = command.stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
}

#[test]
fn with_no_node_a_write_is_known_not_to_have_happened() {
    let output = Shell::new().env("HUBBUB_TOKEN", "t").feed(&["send", "hi"], "");
    assert_eq!(output.status.code(), Some(6));
    assert_mentions(&output.stderr, &["No node answers at http://127.0.0.1:", "hubbub serve"]);
}

#[test]
fn a_lost_reply_repeats_no_row_and_no_token() {
    let node = Node::start();
    let unlucky = || {
        let urls = format!("{},{}", loses_one_reply(&node), node.url());
        node.shell(ADMIN_TOKEN).env("HUBBUB_URL", urls)
    };
    let sent = unlucky().json(&["send", "--json", "once"]);
    let history = node.admin().history();
    assert_eq!((column(&history, "body"), &history[0]["seq"]), (vec!["once"], &sent["seq"]));

    assert_eq!(exit_code(&unlucky(), &["token", "create", "--account", "kim"]), Some(7));
    assert_eq!(items(&node.admin().ok("token_list", json!({"account": "kim"}))["tokens"]).len(), 1);
}

#[test]
fn a_local_cluster_outlives_one_node_and_stops_with_its_command() {
    let number = |port: &Port| port.address().rsplit(':').next().unwrap().parse::<u16>().unwrap();
    let ports = until_some("six ports in a row are free", || {
        let ports: Vec<_> = (0..6).map(|_| Port::claim()).collect();
        ports.windows(2).all(|pair| number(&pair[0]) + 1 == number(&pair[1])).then_some(ports)
    });
    let shell = Shell::new();
    let mut command = shell.spawn(&["cluster", "local", "--port", &number(&ports[0]).to_string()]);
    let urls = announced(&command, "ready at");
    let token = fs::read_to_string(announced(&command, "Admin token")).unwrap();
    let shell = shell.env("HUBBUB_URL", &urls).env("HUBBUB_TOKEN", token);
    let status = shell.json(&["cluster", "status", "--json"]);
    assert_eq!((&status["healthy"], items(&status["nodes"]).len()), (&json!(true), 3));

    let kill = format!("kill -s KILL {}", announced(&command, &ports[0].url()));
    assert!(std::process::Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    eventually("the loss is reported", || command.stderr().contains("node-1 has stopped"));
    shell.ok(&["send", "two are enough"]);

    command.signal("TERM");
    assert!(command.wait().success());
    assert!(urls.split(',').all(|url| get(&format!("{url}/healthz")).is_err()));
}
