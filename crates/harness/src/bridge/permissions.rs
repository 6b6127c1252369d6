//! What a bridged agent may do when its harness asks. Nobody sits at that harness.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use hubbub_client::Client;
use hubbub_model::ops::{CheckMessages, Common, SendMessage, Sent};
use hubbub_model::task::Act;
use hubbub_model::{AgentRef, Limits, Result};

use crate::attendance::outlasting_outages;
use crate::{access, off_thread};

const TITLE_BYTES_MAX: usize = 200;
const DETAIL_BYTES_MAX: usize = 16 << 10;

/// An edit here would let the agent run commands, or change what it is allowed.
const GUARDED: [&str; 11] = [
    ".git",
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".opencode",
    ".vscode",
    ".mcp.json",
    ".hubbub.toml",
    "opencode.json",
    "opencode.jsonc",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Permissions {
    /// hubbub's tools and reading. The rest is refused and reported
    Bus,
    /// Also edits under --cwd
    Edit,
    /// Everything
    All,
    /// As bus, but the rest goes to you as a task to approve or deny
    Ask,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Bus,
    Read,
    Edit(Vec<PathBuf>),
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub kind: Kind,
    pub title: String,
    pub detail: String,
}

/// `root` is canonical. Blocks.
fn is_editable(path: &Path, root: &Path) -> bool {
    let path = root.join(path);
    // Links are resolved as far as the path exists. One that dangles is refused.
    let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok());
    let real =
        existing.and_then(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    let is_plain = |part: Component| match part {
        Component::Normal(name) => !GUARDED.iter().any(|it| name.eq_ignore_ascii_case(it)),
        _ => false,
    };
    real.is_some_and(|real| {
        real.strip_prefix(root).is_ok_and(|rest| rest.components().all(is_plain))
    })
}

fn cut(text: &str, bytes_max: usize) -> String {
    match text.len().checked_sub(bytes_max) {
        Some(1..) => format!("{}… (cut)", &text[..text.floor_char_boundary(bytes_max)]),
        _ => text.to_owned(),
    }
}

pub struct Judge<'a> {
    pub permissions: Permissions,
    pub cwd: &'a Path,
    pub agent: &'a Client,
    /// The tasks that wait for a verdict.
    pub questions: &'a RefCell<BTreeSet<String>>,
    pub report: &'a dyn Fn(&str),
}

impl Judge<'_> {
    pub async fn allows(&self, request: Request) -> bool {
        let is_allowed = match (self.permissions, request.kind.clone()) {
            (Permissions::All, _) | (_, Kind::Bus | Kind::Read) => true,
            (Permissions::Edit, Kind::Edit(paths)) if !paths.is_empty() => {
                let cwd = self.cwd.to_owned();
                let check = move || {
                    let root = cwd.canonicalize();
                    Ok(root.is_ok_and(|root| paths.iter().all(|path| is_editable(path, &root))))
                };
                off_thread(check).await == Ok(true)
            }
            _ => false,
        };
        if is_allowed {
            return true;
        }
        let title = cut(&request.title.replace(['\r', '\n'], " "), TITLE_BYTES_MAX);
        let verdict = if self.permissions == Permissions::Ask {
            self.ask(&title, &request).await
        } else {
            let body = format!("Refused by the bridge's --permissions: {title}");
            (self.report)(&body);
            self.tell(SendMessage { body, ..SendMessage::default() }).await.map(|_| false)
        };
        verdict.inspect_err(|error| (self.report)(&format!("Refused {title}: {error}"))) == Ok(true)
    }

    /// The agent's own person, by their handle of today.
    async fn person(&self) -> Result<AgentRef> {
        let AgentRef { project, account, name } =
            outlasting_outages(|| access::current_handle(self.agent)).await?;
        Ok(AgentRef { project, account: None, name: account.unwrap_or(name) })
    }

    /// Closes the tasks whose harness has ended, and so waits for no verdict.
    pub async fn withdraw_questions(&self) {
        for task_id in self.questions.take().into_iter().map(Some) {
            let (act, body) = (Some(Act::Cancel), "The harness that asked has ended.".to_owned());
            let _ = self.tell(SendMessage { act, task_id, body, ..SendMessage::default() }).await;
        }
    }

    pub async fn tell(&self, message: SendMessage) -> Result<Sent> {
        let message = SendMessage { audience: vec![self.person().await?], ..message };
        let key = Some(format!("{:x}", rand::random::<u128>()));
        let common = Common { idempotency_key: key, ..Common::default() };
        outlasting_outages(|| self.agent.call(&common, &message)).await
    }

    /// Only the agent and its person can see the task, and nobody may judge their own request.
    async fn ask(&self, title: &str, request: &Request) -> Result<bool> {
        let ask = SendMessage {
            act: Some(Act::Ask),
            subject: Some(format!("Permission: {title}")),
            body: cut(&format!("{}\n{}", request.title, request.detail), DETAIL_BYTES_MAX),
            ..SendMessage::default()
        };
        let task_id = self.tell(ask).await?.task_id.unwrap_or_default();
        self.questions.borrow_mut().insert(task_id.clone());
        let verdict = self.verdict_in(&task_id, title).await?;
        self.questions.borrow_mut().remove(&task_id);
        Ok(verdict)
    }

    async fn verdict_in(&self, task_id: &str, title: &str) -> Result<bool> {
        let person = self.person().await?;
        let in_task = |act, body| SendMessage {
            act: Some(act),
            task_id: Some(task_id.to_owned()),
            body,
            ..SendMessage::default()
        };
        let how = format!(
            "hubbub send --project {} --task {task_id} --act approve ok (or --act deny)",
            person.project.as_ref().map_or("", |it| it.as_str()),
        );
        let review = in_task(Act::Review, format!("Answer with: {how}"));
        let assignee = Some(person);
        let mut seen_seq = self.tell(SendMessage { assignee, ..review }).await?.seq;
        (self.report)(&format!("It asks for: {title}\n  {how}"));
        loop {
            let (common, wait_ms) = (Common::default(), Some(Limits::DEFAULT.wait_ms_max));
            let (task, since) = (Some(task_id.to_owned()), Some(seen_seq.to_string()));
            let check = CheckMessages { task, since, wait_ms, ..CheckMessages::default() };
            for row in outlasting_outages(|| self.agent.call(&common, &check)).await?.messages {
                seen_seq = row.seq;
                let (closing, body) = match row.act {
                    Some(act) if act.closes_as().is_some() => return Ok(false),
                    _ if row.from != self.person().await?.to_string() => continue,
                    Some(Act::Approve) => (Act::Done, "Allowed."),
                    Some(Act::Deny) => (Act::Cancel, "Refused."),
                    _ => continue,
                };
                // The verdict stands even if the person has closed the task first.
                let _ = self.tell(in_task(closing, body.to_owned())).await;
                return Ok(closing == Act::Done);
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_edit_stays_under_the_folder_and_out_of_its_settings() {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join("work");
        std::fs::create_dir_all(root.join("src")).unwrap();
        std::os::unix::fs::symlink(home.path(), root.join("out")).unwrap();
        std::os::unix::fs::symlink("../nothing", root.join("dangling")).unwrap();
        for path in ["a.rs", "src/new/b.rs", "src/../a.rs", "out/work/a.rs"] {
            assert!(is_editable(Path::new(path), &root), "{path}");
        }
        let outside = ["../a", "/etc/a", "new/../../a", "out/a", "dangling", "../work2/a"];
        for path in outside.into_iter().chain([".git/hooks/a", "src/.Claude/settings.json"]) {
            assert!(!is_editable(Path::new(path), &root), "{path}");
        }
    }
}
