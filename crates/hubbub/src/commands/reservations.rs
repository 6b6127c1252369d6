//! `hubbub release` and `hubbub guard`.

use std::io::Write;

use anyhow::Context;
use hubbub_harness::{Workplace, git};
use hubbub_model::glob::Glob;
use hubbub_model::ops::{CheckPaths, ReleasePaths, Reservation};
use hubbub_model::{Error, Limits};

use super::{AsAgent, Format};
use crate::terminal::{self, local_time, or_dash};

const HEADINGS: [&str; 4] = ["PATH", "AGENT", "UNTIL", "REASON"];

fn cells(held: &Reservation) -> [String; 4] {
    [
        held.path.clone(),
        held.agent.clone(),
        local_time(held.expires_at),
        or_dash(held.reason.as_ref()),
    ]
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub release --agent reviewer
  hubbub release --force src/parser")]
pub struct Release {
    /// Paths from the top of the repository [default: all of your own]
    paths: Vec<String>,
    /// End everyone's reservations that overlap the paths. Their holders are told
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn release(Release { paths, force, speaker, format }: Release) -> anyhow::Result<()> {
    let here = Workplace::here();
    let repo = if here.root.join(".git").exists() { Some(here.repository().await) } else { None };
    let released = speaker.connect()?.call(ReleasePaths { paths, repo, force }).await?.released;
    format.print_list(("released", &released), HEADINGS, cells)
}

#[derive(clap::Args)]
#[command(after_help = "\
It passes, with a warning, if it cannot ask a node. `git commit --no-verify` skips it.

Example:
  hubbub guard --install")]
pub struct Guard {
    /// Make this the repository's pre-commit hook
    #[arg(long)]
    install: bool,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn guard(Guard { install, speaker, format }: Guard) -> anyhow::Result<()> {
    let here = Workplace::here();
    let no_repository =
        || Error::invalid_argument("Run this in a git working tree, with git installed.");
    if install {
        let hook = git(&here.root, &["rev-parse", "--git-path", "hooks/pre-commit"]).await;
        return install_hook(&here.root.join(hook.ok_or_else(no_repository)?));
    }
    // Without renames, a moved file counts under both of its names.
    let staged = git(&here.root, &["diff", "--cached", "--name-only", "--no-renames", "-z"]).await;
    let staged = staged.ok_or_else(no_repository)?;
    let staged: Vec<_> =
        staged.split('\0').filter(|path| Glob::new(path).is_ok()).map(str::to_owned).collect();
    let held = match held_elsewhere(speaker, &here, &staged).await {
        Ok(held) => held,
        Err(error) => {
            terminal::note(format!("warning: reservations were not checked. {error}"));
            return Ok(());
        }
    };
    if format.json || !held.is_empty() {
        format.print_list(("reservations", &held), HEADINGS, cells)?;
    }
    let advice = "Staged paths are reserved from another working tree. Ask the holder, or \
                  commit with --no-verify.";
    if held.is_empty() { Ok(()) } else { Err(Error::conflict(advice).into()) }
}

async fn held_elsewhere(
    speaker: AsAgent,
    here: &Workplace,
    staged: &[String],
) -> hubbub_model::Result<Vec<Reservation>> {
    let (session, repo, mut held) = (speaker.connect()?, Some(here.repository().await), Vec::new());
    let (host, path) = (Some(here.host.clone()), Some(here.root.to_string_lossy().into_owned()));
    let check = CheckPaths { paths: Vec::new(), repo, host, path };
    for paths in staged.chunks(Limits::LIST_ITEMS_MAX) {
        let mut found =
            session.call(CheckPaths { paths: paths.to_vec(), ..check.clone() }).await?.reservations;
        found.retain(|reservation| !held.contains(reservation));
        held.extend(found);
    }
    Ok(held)
}

/// A graphical git client has its own `PATH`.
fn hook_script() -> std::io::Result<String> {
    let program = std::env::current_exe()?;
    let folder = terminal::shell_word(program.parent().unwrap_or(&program));
    Ok(format!(
        "#!/bin/sh\nPATH=$PATH:{folder}\ncommand -v hubbub > /dev/null && exec hubbub guard\n\
         echo 'warning: hubbub is missing, so reservations were not checked' >&2\n"
    ))
}

fn install_hook(path: &std::path::Path) -> anyhow::Result<()> {
    let name = path.display();
    match std::fs::read(path) {
        Ok(hook) if String::from_utf8_lossy(&hook).contains("hubbub guard") => {}
        Ok(_) => {
            let advice = format!("{name} exists. Add this line to it: hubbub guard || exit");
            return Err(Error::conflict(advice).into());
        }
        Err(_) => {
            let mut options = std::fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
            let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            let file = folder.and_then(|()| options.write(true).create_new(true).open(path));
            file.and_then(|mut file| file.write_all(hook_script()?.as_bytes()))
                .with_context(|| format!("Cannot write {name}"))?;
        }
    }
    terminal::note(format!("{name} runs hubbub guard before each commit."));
    Ok(())
}
