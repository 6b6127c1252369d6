//! Reserving paths, from tools, from working trees and before a commit.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::support::*;

fn reserve(agent: &impl Tools, paths: &[&str]) -> Result<Value, Refusal> {
    agent.call("reserve_paths", json!({"paths": paths}))
}

#[test]
fn reservations_are_all_or_none_and_shared_renewed_released_or_forced() {
    let mut node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let first = kim
        .ok("reserve_paths", json!({"paths": ".\\src\\parser\\", "reason": "BOM", "ttl_s": 600}));
    let renewed = reserve(&kim, &["src/parser"]).unwrap();
    assert!(
        text(&renewed["reservations"][0]["expires_at"])
            > text(&first["reservations"][0]["expires_at"])
    );
    node.restart();
    let refusal = reserve(&bob, &["docs", "**/*.rs"]).unwrap_err();
    assert_eq!(refusal.code, "conflict");
    assert_mentions(&refusal.message, &["default:kim.lead", "src/parser", "BOM"]);
    assert_eq!(node.peer("bob.engineer").get("reserved"), None);
    assert_eq!(kim.ok("whoami", json!({}))["personas"][0]["paths"], json!(["src/parser"]));
    for path in ["/src/a.rs", "C:\\src", "../a"] {
        assert_eq!(reserve(&bob, &["docs", path]).unwrap_err().code, "invalid_argument");
    }

    [&kim, &bob]
        .iter()
        .for_each(|it| _ = it.ok("reserve_paths", json!({"paths": "app/[id]", "shared": true})));
    reserve(&bob, &["app/[id]/page.tsx"]).unwrap_err();
    assert_eq!(
        column(&kim.ok("release_paths", json!({"paths": "app"}))["released"], "path"),
        ["app/[id]"]
    );
    reserve(&bob, &["app/[id]/page.tsx"]).unwrap();

    bob.fails("release_paths", json!({"paths": "src", "force": true}), "permission_denied");
    assert_mentions(
        &node.shell(ADMIN_TOKEN).ok(&["release", "--force", "src"]),
        &["default:kim.lead"],
    );
    assert_mentions(bodies(&kim.pull())[0], &["default:admin", "src/parser"]);
    reserve(&kim, &["lib/a.rs", "lib/a.md"]).unwrap();
    assert_eq!(
        column(&kim.ok("release_paths", json!({"paths": "lib/*.rs"}))["released"], "path"),
        ["lib/a.rs"]
    );
    kim.ok("reserve_paths", json!({"paths": "brief", "ttl_s": 1}));
    eventually("the reservation expires", || reserve(&bob, &["src", "brief"]).is_ok());
    assert_eq!(items(&bob.ok("release_paths", json!({}))["released"]).len(), 4);
}

/// A machine with git, and `hubbub` on its `PATH`.
struct Machine(Shell);

impl Machine {
    fn new(node: &Node) -> Self {
        let binary = Path::new(env!("CARGO_BIN_EXE_hubbub")).parent().unwrap().display();
        let path = format!("{binary}:{}", std::env::var("PATH").unwrap());
        Self(node.shell(&node.account("kim")).env("PATH", path))
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.0.home().join(name)
    }

    fn run(&self, folder: &str, script: &str) -> Output {
        let variables = self.0.command(&[]);
        let variables = variables.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let git = "git() { command git -c user.name=test -c user.email=test@example.com \"$@\"; }";
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &format!("{git}; {script}")]).current_dir(self.folder(folder));
        shell.env_clear().envs(variables).output().unwrap()
    }

    #[track_caller]
    fn ok(&self, folder: &str, script: &str) {
        let output = self.run(folder, script);
        assert!(output.status.success(), "{script}: {output:?}");
    }

    fn agent(&self, folder: &str) -> Stdio {
        let mut command = self.0.command(&["stdio"]);
        command.current_dir(self.folder(folder));
        let agent = Stdio::spawn(command).initialized();
        agent.ok("join", json!({"agent": folder}));
        agent
    }
}

#[test]
fn worktrees_and_clones_share_reservations_and_other_repositories_do_not() {
    let node = Node::start();
    let machine = Machine::new(&node);
    machine.ok("", "for name in app other ssh https; do git init -q $name; done
        git -C app commit -q --allow-empty -m first; git -C app worktree add -q ../tree; git clone -q app clone
        git -C ssh remote add origin git@example.com:team/site.git
        git -C https remote add origin https://kim:secret@example.com/Team/site");
    let inside = machine.folder("app/src/my file.rs");
    let held = reserve(&machine.agent("app"), &[inside.to_str().unwrap()]).unwrap();
    assert_eq!(held["reservations"][0]["path"], "src/my file.rs");
    for (folder, is_free) in
        [("tree", false), ("clone", false), ("other", true), ("ssh", true), ("https", false)]
    {
        assert_eq!(reserve(&machine.agent(folder), &["src"]).is_ok(), is_free, "{folder}");
    }
    machine.agent("clone").fails(
        "reserve_paths",
        json!({"paths": "src", "repo": "app"}),
        "conflict",
    );
    assert_mentions(
        &reserve(&machine.agent("tree"), &["/nowhere/a"]).unwrap_err().message,
        &["working tree"],
    );
}

#[test]
fn the_guard_stops_a_commit_of_what_another_seat_holds() {
    let mut node = Node::start();
    let machine = Machine::new(&node);
    machine.ok(
        "",
        "git init -q app; cd app; git commit -q --allow-empty -m first; git worktree add -q ../tree
        hubbub guard --install; hubbub guard --install",
    );
    machine.agent("app").ok("reserve_paths", json!({"paths": "*.rs", "reason": "renaming"}));
    let commit = |name: &str| format!("echo 1 > '{name}'; git add .; git commit -qm change");
    machine.ok("app", &commit("own.rs"));
    machine.ok("tree", &commit("free.md"));
    let refused = machine.run("tree", &commit("界 a.rs"));
    assert!(!refused.status.success());
    assert_mentions(
        &String::from_utf8_lossy(&refused.stderr),
        &["default:kim.app", "*.rs", "renaming"],
    );
    node.kill();
    machine.ok("tree", "git commit -qm change");
}
