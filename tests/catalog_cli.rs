//! `hubbub catalog`: from a folder to the catalog, and from there into working trees.

use std::fs;
use std::os::unix::fs::symlink;

use crate::catalog::publish;
use crate::support::*;

const SKILL: &str = ".claude/skills/deploy/SKILL.md";
const TWIN: &str = ".agents/skills/deploy/SKILL.md";
const PROCESS: &str = ".hubbub/processes/review.md";
const CANON: &str = "---\nname: deploy\ndescription: Ship it.\n---\nBy CI.\n";

fn write(shell: &Shell, path: &str, bytes: impl AsRef<[u8]>) {
    let path = shell.home().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn read(shell: &Shell, path: &str) -> String {
    fs::read_to_string(shell.home().join(path)).unwrap()
}

fn edit(shell: &Shell, path: &str, from: &str, to: &str) {
    write(shell, path, read(shell, path).replace(from, to));
}

#[track_caller]
fn states<const N: usize>(shell: &Shell, command: &str, paths: [&str; N]) -> [String; N] {
    let files = shell.json(&["catalog", command, "--json"])["files"].take();
    paths.map(|path| text(&find(&files, "path", path)["state"]).to_owned())
}

#[test]
fn push_publishes_only_what_changed_and_nothing_if_a_file_is_bad() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let push = |more: &[&str]| {
        let pushed = shell.json(&[&["catalog", "push", "--json"], more].concat());
        column(&pushed["items"], "state").join(" ")
    };
    write(&shell, "team/skills/deploy/SKILL.md", CANON);
    write(&shell, "team/processes/review.md", "# Review\n\nTwo readers.\n");
    write(&shell, "team/processes/README.md", "Not an item.");
    assert_eq!(push(&["team", "--dry-run"]), "changed changed");
    assert_eq!(push(&["team", "--provenance", "team at 4f2a91c"]), "published published");
    let deploy = node.admin().ok("system_read", json!({"name": "skills/deploy"}));
    assert_eq!([&deploy["content"], &deploy["provenance"]], [CANON, "team at 4f2a91c"]);

    write(
        &shell,
        "team/skills/deploy/SKILL.md",
        format!("\u{feff}{}", CANON.replace('\n', "\r\n")),
    );
    edit(&shell, "team/processes/review.md", "Two", "Three");
    for (bytes, cause) in [(&b"\xff\xfe#\0"[..], "UTF-8"), (&b"---\nname: a\n"[..], "never closes")]
    {
        write(&shell, "team/skills/zed/SKILL.md", bytes);
        assert_mentions(&shell.fails(&["catalog", "push", "team"]), &["zed/SKILL.md", cause]);
    }
    fs::remove_dir_all(shell.home().join("team/skills/zed")).unwrap();
    assert_eq!(push(&["team"]), "published unchanged");
    assert_eq!([push(&["team/skills"]), push(&["team/skills/deploy"])], ["unchanged"; 2]);

    shell.ok(&["catalog", "pull"]);
    assert_eq!(push(&[".claude"]), "unchanged unchanged unchanged");
    let member = shell.clone().env("HUBBUB_TOKEN", node.account("kim"));
    edit(&shell, "team/processes/review.md", "Three", "No");
    assert_mentions(&member.fails(&["catalog", "push", "team"]), &["admin scope"]);
}

#[test]
fn pushing_a_pulled_tree_never_undoes_canon() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    let push = ["catalog", "push", "--json", ".claude/skills/deploy"];
    publish(&node, "skills/deploy", CANON);
    shell.ok(&["catalog", "pull"]);
    publish(&node, "skills/deploy", &CANON.replace("CI", "robot"));
    assert_eq!(shell.json(&push)["items"][0]["state"], "stale");
    edit(&shell, SKILL, "CI", "hand");
    assert_mentions(&shell.fails(&push), &["version 1", "stamp"]);
    shell.ok(&["catalog", "override", SKILL]);
    shell.ok(&["catalog", "pull"]);
    assert_eq!(shell.json(&push)["items"][0]["state"], "overridden");
    assert_eq!(node.admin().ok("system_read", json!({"name": "skills/deploy"}))["version"], 2);
}

#[test]
fn pull_follows_canon_and_keeps_every_local_edit() {
    let node = Node::start();
    let shell = node.shell(&node.account("kim"));
    publish(&node, "skills/deploy", CANON);
    publish(&node, "processes/review", "Two readers.");
    publish(&node, "agents/critic", "\u{feff}Finds faults.\r\n");
    write(&shell, TWIN, "Mine, from before.");
    let all = [SKILL, TWIN, PROCESS];
    assert_eq!(states(&shell, "status", all), ["missing", "drifted", "missing"]);
    assert!(!shell.home().join(SKILL).exists());
    assert_eq!(states(&shell, "pull", all), ["current", "drifted", "current"]);
    assert!(read(&shell, SKILL).starts_with(CANON) && read(&shell, SKILL).contains("version=1"));
    assert_mentions(&read(&shell, ".claude/agents/critic.md"), &["---\nname: \"critic\"\n"]);

    // Git on Windows does this unasked, so it is no edit.
    edit(&shell, SKILL, "\n", "\r\n");
    write(&shell, PROCESS, read(&shell, PROCESS) + "And a third.");
    publish(&node, "skills/deploy", &CANON.replace("CI", "robot"));
    publish(&node, "processes/review", "One reader.");
    assert_eq!(states(&shell, "status", all), ["stale", "drifted", "drifted"]);
    assert_eq!(states(&shell, "pull", all), ["current", "drifted", "drifted"]);
    assert_mentions(&read(&shell, SKILL), &["By robot.", "version=2"]);

    for name in ["skills/deploy", "processes/review"] {
        node.admin().ok("system_retire", json!({"name": name}));
    }
    assert_eq!(states(&shell, "pull", all), ["retired", "drifted", "drifted"]);
    assert!(!shell.home().join(SKILL).exists());
    assert_eq!(read(&shell, TWIN), "Mine, from before.");
    assert_mentions(&read(&shell, PROCESS), &["Two readers.", "And a third."]);
}

#[test]
fn an_override_reaches_every_tree_until_it_is_retired() {
    let node = Node::start();
    let (owner, member) = (node.shell(ADMIN_TOKEN), node.shell(&node.account("kim")));
    publish(&node, "skills/deploy", CANON);
    owner.ok(&["catalog", "pull"]);
    edit(&owner, SKILL, "CI", "hand");
    let misnamed = json!({"name": "skills/switchboard", "content": read(&owner, SKILL)});
    assert_mentions(
        &node.admin().fails("override_declare", misnamed, "invalid_argument"),
        &["stamped"],
    );
    publish(&node, "skills/deploy", &CANON.replace("CI", "robot"));
    assert_eq!(owner.json(&["catalog", "override", SKILL, "--json"])["base_version"], 1);
    let stored = node.admin().ok("override_list", json!({"name": "skills/deploy"}));
    assert_eq!(stored["overrides"][0]["content"], CANON.replace("CI", "hand"));

    assert_eq!(states(&owner, "status", [SKILL, TWIN]), ["overridden", "stale"]);
    assert_eq!(states(&member, "pull", [SKILL, TWIN]), ["overridden"; 2]);
    assert_mentions(&read(&member, SKILL), &["By hand.", "version=1 override=1"]);
    assert_mentions(&member.ok(&["catalog", "status"]), &["canon is at 2"]);

    node.admin().ok("override_retire", json!({"name": "skills/deploy"}));
    for shell in [&owner, &member] {
        assert_eq!(states(shell, "pull", [SKILL, TWIN]), ["current"; 2]);
        assert_mentions(&read(shell, SKILL), &["By robot."]);
    }
}

#[test]
fn pull_writes_nothing_outside_the_tree() {
    let node = Node::start();
    let (shell, outside) = (node.shell(ADMIN_TOKEN), Shell::new());
    publish(&node, "skills/deploy", CANON);
    publish(&node, "processes/review", "Two readers.");
    publish(&node, "agents/critic", "Finds faults.");
    let home = shell.home();
    [".claude", ".agents/skills", ".hubbub/processes"]
        .iter()
        .for_each(|it| fs::create_dir_all(home.join(it)).unwrap());
    symlink(outside.home(), home.join(".claude/agents")).unwrap();
    symlink(outside.home().join("new.md"), home.join(PROCESS)).unwrap();
    symlink("../.agents/skills", home.join(".claude/skills")).unwrap();

    assert_mentions(&shell.fails(&["catalog", "pull"]), &["symbolic link"]);
    assert_eq!(fs::read_dir(outside.home()).unwrap().count(), 0);
    let paths = [SKILL, TWIN, PROCESS, ".claude/agents/critic.md"];
    assert_eq!(states(&shell, "status", paths), ["current", "current", "blocked", "blocked"]);
}

#[test]
fn seed_reads_the_trees_project_file() {
    let node = Node::start();
    let shell = node.shell(ADMIN_TOKEN);
    assert_mentions(&shell.fails(&["catalog", "seed"]), &["PROJECT.md"]);
    write(&shell, "PROJECT.md", "---\r\nrole: A shop\r\n---\r\n");
    assert_eq!(shell.json(&["catalog", "seed", "--json"])["role"], "A shop");
}
