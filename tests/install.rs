//! `hubbub mcp`, the local node, `doctor` and `prompt`. tests/harnesses runs the real programs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::*;

const ALL: &str = "claude,codex,gemini,cursor,windsurf,opencode,vscode";

/// Settings as people and programs have left them.
const THEIRS: [(&str, &str); 8] = [
    (".claude.json", r#"{"numStartups":3,"mcpServers":{"mine":{"command":"mine"}}}"#),
    (
        ".claude/settings.json",
        r#"{
  "hooks": {
    "Stop": [
      { "hooks": [{ "type": "command", "command": "mine" }] }
    ]
  }
}
"#,
    ),
    (
        ".codex/config.toml",
        "\u{feff}# mine\r\nmodel = 'm'\r\n\r\n[mcp_servers.mine]\r\ncommand = 'mine'\r\n",
    ),
    (
        ".gemini/settings.json",
        "\u{feff}{\r\n\t// mine\r\n\t\"theme\": \"dark\", /* too */\r\n}\r\n",
    ),
    (".cursor/mcp.json", ""),
    (".codeium/windsurf/mcp_config.json", r#"{"mcpServers": {}}"#),
    (".config/opencode/opencode.jsonc", "// mine\n{\n    \"model\": \"m\"\n}"),
    (
        ".config/Code/User/mcp.json",
        "{\n  \"servers\": {\n    \"mine\": {\"url\": \"u\"} // mine\n  }\n}\n",
    ),
];

fn write(shell: &Shell, name: &str, text: &str) -> PathBuf {
    let file = shell.home().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn read(shell: &Shell, name: &str) -> String {
    fs::read_to_string(shell.home().join(name)).unwrap()
}

/// Every file in the home folder but hubbub's own.
fn settings(shell: &Shell) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(shell.home()).into_iter();
    let entries = entries.filter_entry(|it| it.file_name() != "hubbub").map(Result::unwrap);
    let files = entries.filter(|it| !it.file_type().is_dir()).map(|it| it.into_path());
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

/// The shell as a harness passes it on.
pub fn stripped(shell: &Shell) -> Shell {
    shell.clone().unset("HUBBUB_URL").unset("HUBBUB_TOKEN").unset("HUBBUB_LISTEN")
}

fn problems(shell: &Shell) -> String {
    let output = shell.feed(&["doctor", "--json"], "");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let wrong = items(&report["checks"]).iter().filter(|check| check["status"] == "problem");
    let wrong: String = wrong.map(Value::to_string).collect();
    assert_eq!(output.status.success(), wrong.is_empty(), "{output:?}");
    wrong
}

#[test]
fn adding_twice_changes_nothing_and_removing_restores_every_byte() {
    let node = Node::start();
    for (theirs, scope) in [(&THEIRS[..], "user"), (&[], "user"), (&[], "project")] {
        let shell = node.shell(ADMIN_TOKEN);
        theirs.iter().for_each(|(name, text)| drop(write(&shell, name, text)));
        let names = if scope == "user" { ALL.to_owned() } else { ALL.replace("windsurf,", "") };
        let run =
            |words: &[&str]| shell.ok(&[&["mcp"], words, &[&names, "--scope", scope]].concat());
        let before = settings(&shell);
        assert_mentions(&run(&["add", "--dry-run"]), &["+[mcp_servers.hubbub]", "hook claude"]);
        assert_eq!(settings(&shell), before);
        assert!(!shell.home().join(".config/hubbub").exists());

        assert_mentions(&run(&["add"]), &["Codex: added to", "Restart"]);
        let added = settings(&shell);
        run(&["add"]);
        assert_eq!(settings(&shell), added);
        assert_eq!(problems(&shell), "");
        let list = shell.json(&["mcp", "list", "--json", &names]);
        assert!(items(&list["harnesses"]).iter().all(|it| it["installed"] == true), "{list}");

        run(&["add", "--http", "--no-hooks", "--project", "default", "--tools", "core, catalog"]);
        let url = format!("{}/mcp?project=default&tools=core,catalog", node.url());
        let list = shell.json(&["mcp", "list", "--json", &names]);
        assert!(
            items(&list["harnesses"]).iter().all(|it| it["url"] == url && it["hooks"] == false)
        );
        let token = shell.ok(&["mcp", "token"]);
        let everything: String =
            added.into_values().chain(settings(&shell).into_values()).collect();
        assert!(!everything.contains(token.trim()) && !everything.contains(ADMIN_TOKEN));

        run(&["remove"]);
        assert_eq!(settings(&shell), before);
    }
    assert_eq!(items(&node.admin().ok("token_list", json!({}))["tokens"]).len(), 4);
}

#[test]
fn what_is_theirs_stays_even_when_the_file_changes_in_between() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    THEIRS.iter().for_each(|(name, text)| drop(write(&shell, name, text)));
    shell.ok(&["mcp", "add", "all"]);
    for (name, theirs) in THEIRS {
        let text = read(&shell, name);
        assert!(text.contains("hubbub"), "{name}");
        assert_eq!(text.matches("mine").count(), theirs.matches("mine").count(), "{text}");
        assert_eq!(text.starts_with('\u{feff}'), theirs.starts_with('\u{feff}'));
        let crlf = if theirs.contains('\r') { text.matches('\n').count() } else { 0 };
        assert_eq!(text.matches("\r\n").count(), crlf, "{text:?}");
        write(&shell, name, &text.replace("mine", "new"));
    }
    shell.ok(&["mcp", "remove"]);
    for (name, theirs) in THEIRS {
        let squeezed = |text: String| text.split_whitespace().collect::<String>();
        assert_eq!(squeezed(read(&shell, name)), squeezed(theirs.replace("mine", "new")), "{name}");
    }
}

#[test]
fn links_modes_and_the_users_own_keys_are_kept() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let own = r#"{"mcpServers": {"hubbub": {"command": "old", "timeout": 5, "env": {"A": "b"}}}}"#;
    let target = write(&shell, "dotfiles/claude.json", own);
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("dotfiles/claude.json", shell.home().join(".claude.json")).unwrap();
    shell.ok(&["mcp", "add", "claude", "--project", "default"]);
    assert!(shell.home().join(".claude.json").is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    let entry: Value = serde_json::from_str(&read(&shell, "dotfiles/claude.json")).unwrap();
    let expected = json!({
        "type": "stdio", "command": env!("CARGO_BIN_EXE_hubbub"), "args": ["stdio"], "timeout": 5,
        "env": {"A": "b", "HUBBUB_PROJECT": "default"},
    });
    assert_eq!(entry["mcpServers"]["hubbub"], expected);
}

#[test]
fn a_bad_file_or_connection_changes_nothing() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    write(&shell, ".claude/settings.json", "{\n  \"a\": 1\n  \"secret\": \"hunter2\"\n}");
    write(&shell, ".codex/config.toml", "a = 1\n\nsecret = \"hunter2\n");
    write(&shell, ".gemini/settings.json", r#"{"mcpServers": []}"#);
    write(&shell, ".config/Code/User/mcp.json", r#"{"servers": {}, "servers": {}}"#);
    let locked = write(&shell, ".cursor/hooks.json", "{}");
    fs::set_permissions(locked, PermissionsExt::from_mode(0o444)).unwrap();
    let before = settings(&shell);
    let error = shell.fails(&["mcp", "add", "all"]);
    assert_mentions(&error, &["settings.json: line 2", "config.toml: line 3", "mcpServers"]);
    assert_mentions(&error, &["\"servers\" twice", "read-only"]);
    assert!(!error.contains("hunter2"));
    assert_mentions(&shell.fails(&["mcp", "add", "cursor", "--project", "nope"]), &["nope"]);
    assert_mentions(&shell.fails(&["mcp", "add", "emacs"]), &["emacs", "opencode"]);
    shell.clone().env("HUBBUB_TOKEN", "wrong").fails(&["mcp", "add", "cursor"]);
    assert_eq!(settings(&shell), before);
}

#[test]
fn agents_get_a_narrow_token_and_follow_a_new_login() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    shell.ok(&["mcp", "add", "codex"]);
    let narrow_account = |shell: &Shell| {
        let identity = Stdio::start(shell).ok("whoami", json!({}));
        let scopes = items(&identity["scopes"]);
        assert!(!scopes.contains(&"human".into()) && !scopes.contains(&"admin".into()));
        identity["account"].clone()
    };
    assert_eq!(narrow_account(&shell), "admin");
    assert_eq!(narrow_account(&stripped(&shell)), "admin");
    assert!(stripped(&shell).feed(&["login", &node.url()], &node.account("kim")).status.success());
    assert_eq!(narrow_account(&stripped(&shell)), "kim");
}

#[test]
fn a_login_alone_gives_agents_one_narrow_token() {
    let node = Node::start();
    let shell = stripped(&Shell::new());
    assert!(shell.feed(&["login", &node.url()], ADMIN_TOKEN).status.success());
    for _ in 0..2 {
        let scopes = Stdio::start(&shell).ok("whoami", json!({}))["scopes"].to_string();
        assert!(scopes.contains("messages:write"), "{scopes}");
        assert!(!scopes.contains("human") && !scopes.contains("admin"), "{scopes}");
    }
    assert_eq!(items(&node.admin().ok("token_list", json!({}))["tokens"]).len(), 2);
}

/// A machine whose background node is stopped when the test ends.
struct Laptop(Shell, Port);

impl Drop for Laptop {
    fn drop(&mut self) {
        self.0.feed(&["stop"], "");
    }
}

#[test]
fn racing_harnesses_start_the_chosen_local_node_once() {
    let laptop = Laptop(stripped(&Shell::new()), Port::claim());
    let Laptop(shell, port) = &laptop;
    assert_mentions(&shell.fails(&["start"]), &["mcp add"]);
    shell.clone().env("HUBBUB_LISTEN", port.address()).ok(&["mcp", "add", "claude"]);
    shell.ok(&["send", "before the stop"]);
    shell.ok(&["stop"]);
    assert!(get(&port.url()).is_err());
    assert_eq!(problems(shell), "");

    // A harness's own telemetry settings are not the node's.
    let shell = &shell.clone().env("OTEL_EXPORTER_OTLP_ENDPOINT", "not for hubbub");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(column(&Stdio::start(shell).history(), "body"), ["before the stop"])
            });
        }
    });
    let log = read(shell, ".local/state/hubbub/node.log");
    assert_eq!(
        (log.matches("is listening").count(), log.matches("error:").count()),
        (2, 0),
        "{log}"
    );
}

#[test]
fn a_cluster_that_is_down_is_never_replaced_by_a_local_node() {
    let mut node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    shell.ok(&["mcp", "add", "claude"]);
    node.kill();
    let shell = stripped(&shell);
    assert_mentions(
        &Stdio::start(&shell).fails("whoami", json!({}), "unavailable"),
        &[&node.url()],
    );
    assert_mentions(&shell.fails(&["mcp", "add", "codex"]), &[&node.url()]);
    assert_mentions(&problems(&shell), &[&node.url()]);
    assert!(!shell.home().join(".local/share").exists());
}

#[test]
fn the_doctor_names_each_fault_and_adding_again_mends_it() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    shell.ok(&["mcp", "add", "claude", "codex"]);
    assert_mentions(&problems(&shell.clone().env("HUBBUB_TOKEN", "wrong")), &["hubbub login"]);
    assert_mentions(&problems(&shell.clone().env("HUBBUB_PROJECT", "nope")), &["nope"]);
    let change = |name, from, to| write(&shell, name, &read(&shell, name).replace(from, to));
    change(".codex/config.toml", env!("CARGO_BIN_EXE_hubbub"), "/moved/hubbub");
    change(".claude/settings.json", "PostToolUse", "Other");
    let tokens = node.admin().ok("token_list", json!({}));
    node.admin().ok("token_revoke", json!({"id": tokens["tokens"][1]["id"]}));
    assert_mentions(&problems(&shell), &["/moved/hubbub", "hooks are gone", "revoked", "mcp add"]);
    shell.ok(&["mcp", "add", "all"]);
    assert_eq!(problems(&shell), "");

    shell.ok(&["mcp", "add", "claude", "--tools", "all", "--no-hooks"]);
    change(".claude.json", env!("CARGO_BIN_EXE_hubbub"), "/moved/hubbub");
    change(".claude.json", "\"HUBBUB_TOOLS", "\"HUBBUB_URL\": \"127.0.0.1:9\", \"HUBBUB_TOOLS");
    assert_mentions(&problems(&shell), &["mcp add claude --tools all --no-hooks", "HUBBUB_URL"]);
}

#[test]
fn the_prompt_has_a_join_that_works() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    write(&shell, ".hubbub.toml", "project = 'default'");
    let prompt = shell.ok(&["prompt", "--room", "#Review", "--agent", "critic"]);
    let arguments = &prompt[prompt.find('{').unwrap()..=prompt.find('}').unwrap()];
    let joined = node.mcp(ADMIN_TOKEN).ok("join", serde_json::from_str(arguments).unwrap());
    assert_eq!(joined["agent"], "default:admin.critic");
    assert_eq!(joined["rooms"], json!(["main", "review"]));
}

#[test]
fn a_bridge_that_cannot_run_says_what_to_do() {
    assert_mentions(&Shell::new().fails(&["bridge", "windsurf"]), &["mcp add windsurf"]);
    assert_mentions(&Shell::new().fails(&["bridge", "codex"]), &["`codex`", "npm install"]);
    assert_mentions(&Shell::new().fails(&["bridge", "claude"]), &["`npx`", "Node.js"]);
}
