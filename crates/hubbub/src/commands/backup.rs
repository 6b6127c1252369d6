//! `hubbub backup` and `hubbub restore`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hubbub_model::Error;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use super::{Format, Session};
use crate::progress::{Progress, Watched, size};
use crate::serve;
use crate::terminal::{self, shell_word};

#[derive(clap::Args)]
#[command(after_help = "\
The file holds every row, direct messages included, so only you may read it.

Example:
  hubbub backup monday.hubbub")]
pub struct Backup {
    /// Where to write it. An earlier backup there is replaced once the new one is verified
    file: PathBuf,
    /// Keep this many earlier backups, from FILE.1, the newest, to FILE.N
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: u16,
    #[command(flatten)]
    format: Format,
}

pub async fn backup(Backup { file, keep, format }: Backup) -> anyhow::Result<()> {
    let name = file.display().to_string();
    let is_other = |old: File| {
        old.metadata().is_ok_and(|it| it.len() > 0 || !it.is_file()) && !hubbub_bus::is_backup(old)
    };
    let generations = generations(&file, keep);
    if let Some(other) = generations.iter().find(|path| File::open(path).is_ok_and(is_other)) {
        let advice =
            format!("{} exists and is not a backup. Choose another name.", other.display());
        return Err(Error::invalid_argument(advice).into());
    }
    let cannot_write = || format!("Cannot write {name}");
    let folder = std::path::absolute(&file)?.parent().with_context(cannot_write)?.to_owned();
    // A temporary file is made with mode 0600.
    let draft = tempfile::NamedTempFile::new_in(&folder).with_context(cannot_write)?;

    let session = Session::new()?;
    let mut progress = Progress::new("Received", None);
    let receive = async {
        let mut download = session.client.backup().await?;
        let mut output = tokio::fs::File::from_std(draft.reopen()?);
        while let Some(chunk) = download.next_chunk().await? {
            output.write_all(&chunk).await.with_context(cannot_write)?;
            progress.advance(chunk.len());
        }
        output.flush().await.and(output.sync_all().await).with_context(cannot_write)
    };
    // Ending this way, and not by the signal, deletes the draft.
    tokio::select! {
        received = receive => received?,
        () = crate::signals::stop_requested()? => anyhow::bail!("Stopped. No backup was made."),
    }
    progress.report();

    let shown = name.clone();
    spawn_blocking(move || {
        hubbub_bus::verify_backup(Watched::open(draft.path(), "Checking")?, &shown)?;
        for pair in generations.windows(2).rev().filter(|pair| pair[0].exists()) {
            std::fs::rename(&pair[0], &pair[1])?;
        }
        draft.persist(file)?;
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    })
    .await?
    .with_context(cannot_write)?;
    let result = serde_json::json!({"file": name, "size_bytes": progress.bytes});
    format.print(&result, || {
        format!("Wrote {name}, {}, with every checksum verified", size(progress.bytes))
    })
}

/// The file, then its earlier backups from the newest to the oldest.
fn generations(file: &Path, keep: u16) -> Vec<PathBuf> {
    let earlier = (1..=keep).map(|age| file.with_added_extension(age.to_string()));
    std::iter::once(file.to_owned()).chain(earlier).collect()
}

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  hubbub restore monday.hubbub --data-dir restored && hubbub serve --data-dir restored")]
pub struct Restore {
    /// What `hubbub backup` wrote
    file: PathBuf,
    /// An empty or new folder [default: hubbub in your data folder]
    #[arg(long, env = "HUBBUB_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

pub async fn restore(Restore { file, data_dir }: Restore) -> anyhow::Result<()> {
    let (name, folder) = (file.display().to_string(), serve::data_dir(data_dir.as_ref())?);
    let start = format!("hubbub serve --data-dir {}", shell_word(&folder));
    spawn_blocking(move || {
        let cannot_read = || format!("Cannot restore from {name}");
        let verified =
            Watched::open(&file, "Checking").and_then(|it| hubbub_bus::verify_backup(it, &name));
        verified.with_context(cannot_read)?;
        let bytes = Watched::open(&file, "Restoring").with_context(cannot_read)?;
        anyhow::Ok(hubbub_bus::restore(bytes, &name, &folder)?)
    })
    .await??;
    terminal::note(format!(
        "The tokens are those of the backup. To start the new cluster:\n  {start}"
    ));
    Ok(())
}
