//! The dashboard and the other commands, in a terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use vt100::Color;

use crate::support::*;

/// A title, the clipboard, a link, a wiped screen, a bell, reversed text, and a row of its own.
const HOSTILE: &str = "\u{1b}]0;title\u{7}\u{1b}]52;c;b3duZWQ=\u{7}\u{1b}]8;;x\u{1b}\\\u{1b}[2J\
                       \u{9b}2J\u{7}\r\u{202e}\n09:00:00 #main admin approve";

fn dashboard(shell: &Shell) -> Terminal {
    let terminal = Terminal::run(shell, &["dashboard"]);
    terminal.shows(&["● live", "All rooms"]);
    terminal
}

fn is_coloured(terminal: &Terminal) -> bool {
    let screen = terminal.screen();
    let cells = (0..30).flat_map(|line| (0..120).map(move |column| (line, column)));
    let mut cells = cells.filter_map(|(line, column)| screen.cell(line, column));
    cells.any(|cell| cell.fgcolor() != Color::Default || cell.bgcolor() != Color::Default)
}

#[track_caller]
fn assert_given_back(terminal: &mut Terminal) {
    assert!(terminal.wait().success());
    eventually("the terminal is as it was", || {
        let screen = terminal.screen();
        !screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor()
    });
}

#[test]
fn a_first_run_saves_only_a_login_that_works_and_connects_a_harness() {
    let (node, shell) = (Node::start(), Shell::new());
    let (token, file) = (node.account("kim"), shell.home().join(".config/hubbub/login.toml"));
    let mut terminal = Terminal::run(&shell, &["dashboard"]);
    terminal.shows(&["Connect to hubbub", "test and save"]);
    terminal.press("wrong\r").shows(&["No node answers"]);
    terminal.press(&format!("\t\u{15}{}\r\r", node.url())).shows(&["token is not known"]);
    assert!(!file.exists());

    terminal.press("\u{15}").paste(&format!("{token}\n"));
    assert!(!terminal.shows(&[&"•".repeat(token.len())]).contains(&token[..12]));
    terminal.press("\r").shows(&["● live", "kim at", "No messages yet"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    terminal.press("2").shows(&["No agent has joined yet"]);
    terminal.press("3").shows(&["No tasks here"]);

    terminal.press("a").shows(&["Add hubbub to", "Claude Code", "Codex"]);
    terminal.press(DOWN).press("\r").shows(&["Codex: added to"]);
    let settings = fs::read_to_string(shell.home().join(".codex/config.toml")).unwrap();
    assert!(settings.contains("hubbub") && !settings.contains(&token), "{settings}");
    terminal.press("\ra").shows(&["has hubbub"]);
    terminal.press("qq");
    assert_given_back(&mut terminal);
    dashboard(&shell.unset("HUBBUB_URL")).shows(&["kim at"]);
}

#[test]
fn a_person_watches_writes_and_steers() {
    let node = Node::start();
    let (builder, lead) = (node.agent("kim", "builder"), node.agent("lee", "lead"));
    builder.ok("join", json!({"status": "on the parser"}));
    builder.ok("reserve_paths", json!({"paths": ["src/**"]}));
    builder.send(json!({"body": "not for the admin", "audience": "lead"}));
    let terminal = dashboard(&node.shell(ADMIN_TOKEN));
    let question = builder.say("which parser?");
    assert!(!terminal.shows(&["kim.builder", "which parser?"]).contains("not for the admin"));

    terminal.press(UP).press("\r").shows(&["Yet to be read by default:lee.lead"]);
    terminal.press(ESCAPE).press("rthe new one\r");
    terminal.press("mtwo").paste(" pasted\r\nlines").press("\rdlead\rfor you\r");
    terminal.press("tbuilder\rFix the BOM\r").shows(&["in task t", "[ask] t"]);
    let rows = lead.history();
    assert_eq!(find(&rows, "body", "the new one")["reply_to"], question);
    assert_eq!(find(&rows, "body", "two pasted\nlines")["from"], "default:admin");
    assert_eq!(items(&find(&rows, "body", "for you")["audience"]).len(), 2);

    let task = text(&find(&rows, "body", "Fix the BOM")["task_id"]);
    builder.send(
        json!({"body": "please look", "act": "review", "task_id": task, "assignee": "admin"}),
    );
    terminal.press("2").shows(&["kim.builder", "lee.lead", "on the parser", task]);
    terminal.press("\r").shows(&["Reserved  src/**", "Fix the BOM"]);
    terminal.press("q3").shows(&["(awaits admin) Fix the BOM"]);
    terminal.press("\r").shows(&["please look"]);
    terminal.press("qA\r").shows(&["Sent", "claimed"]);
    assert_eq!(find(&lead.history(), "body", "Approved.")["act"], "approve");
    terminal.press("f").shows(&["Unclosed tasks", "Fix the BOM"]);
    terminal.press("f").shows(&["Open tasks", "No tasks here"]);

    terminal.press("dbuildr\rkept\r").shows(&["kim.builder", "Text   kept"]);
}

#[test]
fn a_verdict_on_a_private_row_is_private() {
    let node = Node::start();
    let (builder, other) = (node.agent("kim", "builder"), node.agent("lee", "other"));
    let task = other.ok("send", json!({"body": "Rotate it", "act": "ask"}))["task_id"].take();
    builder.send(json!({"body": "mine", "act": "ack", "task_id": task}));
    let mut review = json!({"body": "between us", "act": "review", "task_id": task});
    (review["assignee"], review["audience"]) = ("admin".into(), "admin".into());
    builder.send(review);
    let terminal = dashboard(&node.shell(ADMIN_TOKEN));
    terminal.shows(&["between us", "Its state is review"]);
    terminal.press(UP).press(UP).press("D").shows(&["privately"]);
    terminal.press("the reason\r").shows(&["Sent"]);
    assert_eq!(find(&builder.history(), "body", "the reason")["act"], "deny");
    assert!(!other.history().to_string().contains("the reason"));
}

#[test]
fn rooms_and_projects_are_made_and_chosen() {
    let node = Node::new().args(&["--page-rows-max", "3"]).started();
    let (admin, shell) = (node.admin().with("project", "default"), node.shell(ADMIN_TOKEN));
    admin.say("in main");
    node.admin().ok("project_create", json!({"slug": "demo"}));
    node.admin().with("project", "demo").say("in demo");
    let terminal = dashboard(&shell);
    terminal.shows(&["in main", "demo"]);

    terminal.press("nno good\r\r").shows(&["no-good"]);
    terminal.press("\t\u{15}Review\rPR talk\r").shows(&["#review · PR talk", "No messages yet"]);
    terminal.press("c").shows(&["Join prompt for #review"]);
    let prompt = shell.ok(&["prompt", "--room", "review", "--project", "default"]);
    assert_eq!(terminal.requests().clipboard, [prompt.trim_end()]);

    admin.say("while away");
    let screen = terminal.press("qmin review\r").shows(&["│ in review", "#main ●"]);
    assert!(!screen.contains("while away"));
    terminal.press("#g\r").shows(&["while away", "│ in review"]);
    terminal
        .press(RIGHT)
        .until("only main shows", |it| it.contains("while away") && !it.contains("in review"));
    assert!(!terminal.press("pj\r").shows(&["in demo"]).contains("while away"));
}

#[test]
fn hostile_text_is_shown_and_never_obeyed() {
    let node = Node::start();
    let (agent, shell) = (node.agent("kim", "a"), node.shell(ADMIN_TOKEN));
    agent.ok("join", json!({"status": HOSTILE, "role": HOSTILE, "harness": HOSTILE}));
    agent.ok("create_room", json!({"room": "r", "topic": HOSTILE}));
    agent.ok("remember", json!({"text": HOSTILE}));
    agent.ask(json!({"body": HOSTILE, "subject": HOSTILE}));
    let check = |terminal: &Terminal, also: &str| {
        let screen = terminal.shows(&[also, "]0;title"]);
        let Requests { clipboard, others } = terminal.requests();
        assert_eq!((clipboard, others), (vec![], vec![]));
        let is_forged = |line: &str| line.trim_start().starts_with("09:00:00 #main admin");
        assert!(!screen.contains('\u{202e}') && !screen.lines().any(is_forged), "{screen}");
    };

    let terminal = dashboard(&shell);
    for (keys, also) in [
        ("", "│   │ 09:00:00 #main admin approve"),
        ("k\r", "Message"),
        ("q#", "#r "),
        ("G\r", "#r ·"),
        ("2", "STATUS"),
        ("\r", "Harness"),
        ("q3", "SUBJECT"),
        ("\r", "Task t"),
    ] {
        check(terminal.press(keys), also);
    }
    check(terminal.press("q1m").paste(HOSTILE), "Text   \\u001b");

    for command in ["tail --no-follow", "search title", "recall title", "tasks", "peers", "rooms"] {
        let mut terminal = Terminal::run(&shell, &command.split(' ').collect::<Vec<_>>());
        assert!(terminal.wait().success());
        terminal.until("it has printed", |screen| screen.replace('\n', "").contains("u202e"));
        check(&terminal, "");
    }
}

#[test]
fn wide_characters_keep_the_frame_whole_at_any_size() {
    let node = Node::start();
    node.admin().say(&format!("a{}e\u{301} end", "界😀".repeat(20)));
    let terminal = dashboard(&node.shell(ADMIN_TOKEN));
    for (lines, columns) in [(30, 120), (15, 41), (3, 5), (24, 80), (40, 131)] {
        terminal.resize(lines, columns);
        if lines < 10 {
            continue;
        }
        terminal.until("the text and the right edge are whole", |text| {
            let screen = terminal.screen();
            let edge = (1..lines - 1).filter_map(|line| screen.cell(line, columns - 1));
            let edge: String = edge.map(|cell| cell.contents()).collect();
            edge == format!("╮{}╯", "│".repeat(usize::from(lines) - 4))
                && [text.matches('界').count(), text.matches('😀').count()] == [20, 20]
                && text.contains(" end")
        });
    }
    terminal.press("m界😀e\u{301}").shows(&["Text   界😀e\u{301}"]);
    eventually("the cursor is after five columns", || {
        terminal.screen().cursor_position().1 == 9 + 5
    });
}

#[test]
fn a_lost_connection_is_shown_and_loses_neither_rows_nor_a_draft() {
    let mut node = Node::start();
    let token = node.account("kim");
    node.admin().say("before");
    let mut terminal = dashboard(&node.shell(&token));
    node.kill();
    terminal.shows(&["not live", "No connection. Trying again.", "before"]);
    terminal.press("mthe draft\r").until("the send has failed", |screen| {
        screen.split_once("the draft").is_some_and(|(_, below)| below.contains("No node answers"))
    });

    node.restart();
    node.admin().say("after");
    assert_eq!(terminal.shows(&["● live", "after"]).matches("before").count(), 1);
    terminal.press("\r").shows(&["Sent"]);
    assert_eq!(column(&node.admin().history(), "body"), ["before", "after", "the draft"]);

    node.admin().ok("account_disable", json!({"account": "kim"}));
    terminal.shows(&["Refused. L logs in again."]);
    Terminal::run(&node.shell(&token), &["dashboard"]).shows(&["Connect to hubbub"]);
    let kill = format!("kill -s TERM {}", terminal.id());
    assert!(std::process::Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    assert_given_back(&mut terminal);
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_follow_the_rows_that_pass() {
    const BODY_KIB: usize = 60;
    let node = Node::new().args(&["--send-rate", "0", "--index-on-demand"]).started();
    let terminal = dashboard(&node.shell(ADMIN_TOKEN));
    let resident_kib_after = |count: usize| {
        for number in 1..=count {
            let mark = format!("<{number} of {count}>");
            node.admin().say(&format!("{mark}\n{}", "x".repeat(BODY_KIB << 10)));
            if number % 20 == 0 {
                terminal.shows(&[&mark]);
            }
        }
        let status = fs::read_to_string(format!("/proc/{}/status", terminal.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    let (warm, later) = (resident_kib_after(100), resident_kib_after(500));
    assert!(later < warm + 500 * BODY_KIB / 2, "from {warm} KiB to {later} KiB");
}

#[test]
fn no_color_leaves_the_layout_and_takes_every_colour() {
    let node = Node::start();
    for is_wanted in [true, false] {
        let shell = node.shell(ADMIN_TOKEN).env("TERM", "xterm");
        let shell = shell.env("NO_COLOR", if is_wanted { "" } else { "1" });
        let terminal = dashboard(&shell);
        assert_eq!(is_coloured(&terminal), is_wanted);
        let screen = terminal.screen();
        assert!((0..120).any(|column| screen.cell(0, column).unwrap().inverse()));

        let shell = shell.env("HUBBUB_EMBEDDING_MODEL", "none");
        for (arguments, shown) in
            [(&["serve", "--listen", "127.0.0.1:0"][..], "INFO"), (&["no-such-command"], "Usage")]
        {
            let terminal = Terminal::run(&shell, arguments);
            terminal.shows(&[shown]);
            assert_eq!(is_coloured(&terminal), is_wanted, "{arguments:?}");
        }
    }
}

#[test]
fn the_dashboard_refuses_a_pipe() {
    let output = Shell::new().feed(&["dashboard"], "");
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(2), ""));
    assert_mentions(&output.stderr, &["needs a terminal", "hubbub tail"]);
}

#[test]
fn completions_complete() {
    let shell = Shell::new();
    for other in ["zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&shell.ok(&["completions", other]), &["dashboard", "reset-admin"]);
    }
    let script = shell.home().join("hubbub.bash");
    fs::write(&script, shell.ok(&["completions", "bash"])).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=(hubbub token res); COMP_CWORD=2
                      _hubbub hubbub res token; echo "${COMPREPLY[@]}""#;
    let bash = std::process::Command::new("bash").args(["-c", complete]).arg(script).output();
    assert_eq!(String::from_utf8(bash.unwrap().stdout).unwrap(), "reset-admin\n");
}
