//! `hubbub download`, and the uploads of `hubbub send --file`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use data_encoding::HEXLOWER;
use hubbub_model::ops::{Common, FileInfo, FileRead, FileUploadBegin, FileUploadCommit};
use hubbub_model::{Code, Error, Limits};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::spawn_blocking;

use super::{AsAgent, Format, Session};
use crate::progress::{Progress, size};
use crate::terminal::ReaderGone;

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Stores the files and gives their ids. None is sent unless all can be read and are within limits.
pub(super) async fn upload(session: &Session, paths: Vec<PathBuf>) -> anyhow::Result<Vec<String>> {
    Limits::check("--file", paths.len(), "files", Limits::LINKS_MAX)?;
    let (mut begun, mut ids) = (Vec::new(), Vec::new());
    for (index, path) in paths.into_iter().enumerate() {
        let source = path.clone();
        let begin = spawn_blocking(move || describe(&source)).await?;
        let begin = begin.map_err(|why| {
            Error::invalid_argument(format!("Cannot read {}: {why}.", path.display()))
        })?;
        // A command that is run again then attaches the same files.
        let idempotency_key =
            session.common.idempotency_key.as_ref().map(|key| format!("{key} file {index}"));
        let upload = session
            .client
            .call(&Common { idempotency_key, ..session.common.clone() }, &begin)
            .await?;
        begun.push((path, begin.size, upload));
    }
    let unkeyed = Common { idempotency_key: None, ..session.common.clone() };
    for (path, size, upload) in begun {
        let commit = FileUploadCommit { id: upload.id.clone() };
        let may_be_done = session.common.idempotency_key.is_some();
        if !may_be_done || session.client.call(&unkeyed, &commit).await.is_err() {
            let progress = || {
                let mut progress = Progress::new("Uploaded", Some(size));
                move |bytes| progress.advance(bytes)
            };
            session.client.put_file(&upload, (&path, size), progress).await?;
            session.client.call(&unkeyed, &commit).await?;
        }
        ids.push(upload.id);
    }
    Ok(ids)
}

fn describe(path: &Path) -> io::Result<FileUploadBegin> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let (mut file, mut hash, mut size) = (std::fs::File::open(path)?, Sha256::new(), 0);
    let mut buffer = vec![0; 1 << 18];
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
        size += count as u64;
    }
    let sha256 = Some(HEXLOWER.encode(&hash.finalize()));
    Ok(FileUploadBegin { name: name_of(path), size, sha256, media_type: None })
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub download f1-5f0c2a9e7d3b4c11
  hubbub download f1-5f0c2a9e7d3b4c11 -o - | less")]
pub struct Download {
    /// The file's id, as `hubbub tail` shows it
    id: String,
    /// The file to write or replace, or - for stdout [default: a new file here, under its own name]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn download(Download { id, output, speaker, format }: Download) -> anyhow::Result<()> {
    let session = speaker.connect()?;
    let file = session.call(FileRead { id, offset: None, max_bytes: Some(1) }).await?.file;
    if output.as_deref() == Some(Path::new("-")) {
        if io::stdout().is_terminal() {
            return Err(Error::invalid_argument(
                "A file's bytes could take over the terminal. Pipe them, or name a file.",
            )
            .into());
        }
        return match receive(&session, &file, &mut tokio::io::stdout()).await {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
            {
                Err(ReaderGone.into())
            }
            received => received,
        };
    }
    let is_folder =
        |path: &PathBuf| path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    let may_replace = output.as_ref().is_some_and(|path| !is_folder(path));
    let path = output.unwrap_or_default();
    let path =
        if may_replace { path.canonicalize().unwrap_or(path) } else { path.join(harmless(&file)) };
    let name = path.display().to_string();
    if !may_replace && path.symlink_metadata().is_ok() {
        return Err(
            Error::conflict(format!("{name} exists. Name the file to write with -o.")).into()
        );
    }
    let cannot_write = || format!("Cannot write {name}");
    // A pipe or a device must not be replaced.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        let mut device =
            tokio::fs::File::options().write(true).open(&path).await.with_context(cannot_write)?;
        return receive(&session, &file, &mut device).await;
    }
    let folder = std::path::absolute(&path)?.parent().with_context(cannot_write)?.to_owned();
    let draft = tempfile::Builder::new()
        .make_in(folder, |path| std::fs::File::create_new(path))
        .with_context(cannot_write)?;
    let mut writer = tokio::fs::File::from_std(draft.reopen()?);
    // Ending this way, and not by the signal, deletes the draft.
    tokio::select! {
        received = receive(&session, &file, &mut writer) => received?,
        () = crate::signals::stop_requested()? => anyhow::bail!("Stopped. Nothing was saved."),
    }
    if may_replace { draft.persist(&path) } else { draft.persist_noclobber(&path) }
        .with_context(cannot_write)?;
    format.print(&file, || format!("Wrote {name}, {}, with its sha256 verified", size(file.size)))
}

/// The sender chose the name, so it must not lead elsewhere, hide, or pass for an option.
fn harmless(file: &FileInfo) -> &str {
    let last = file.name.rsplit(['/', '\\', ':']).next().unwrap_or_default();
    Some(last.trim_start_matches(['.', '-', ' ']))
        .filter(|name| !name.is_empty())
        .unwrap_or(&file.id)
}

/// If a node breaks off after some progress, the rest comes from the next.
async fn receive(
    session: &Session,
    file: &FileInfo,
    output: &mut (impl AsyncWrite + Unpin),
) -> anyhow::Result<()> {
    let (mut progress, mut hash) = (Progress::new("Received", Some(file.size)), Sha256::new());
    while progress.bytes < file.size {
        let offset = progress.bytes;
        let mut download = session.client.file(file.id.parse()?, offset).await?;
        while progress.bytes < file.size {
            let chunk = match download.next_chunk().await {
                Err(error) if error.code == Code::Unavailable && progress.bytes > offset => break,
                chunk => chunk?.context("The node sent too few bytes")?,
            };
            output.write_all(&chunk).await?;
            hash.update(&chunk);
            progress.advance(chunk.len());
        }
    }
    output.flush().await?;
    anyhow::ensure!(
        HEXLOWER.encode(&hash.finalize()) == file.sha256,
        "The bytes that came fail the file's sha256."
    );
    Ok(())
}
