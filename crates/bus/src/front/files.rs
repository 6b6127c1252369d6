//! The tools that store and read files.

use std::time::Duration;

use bytes::Bytes;
use data_encoding::{BASE64, HEXLOWER};
use futures::{StreamExt, TryStreamExt, stream};
use hubbub_model::file::{self, FileId};
use hubbub_model::ops::{
    FileContent, FileInfo, FileRead, FileUpload, FileUploadBegin, FileUploadCommit, Upload,
};
use hubbub_model::{Error, Limits, ProjectId, Result, fitting_bytes, json_bytes};
use hubbub_store::shard::{File, Stage};
use ring::digest::{SHA256, digest};

use super::signing::{self, Method};
use super::transfers::bytes_of;
use super::{Call, Perform};
use crate::now;
use crate::request::Ask;

const URL_LIFE: Duration = Duration::from_secs(15 * 60);
/// Room for the names of the fields that hold the content.
const CONTENT_FIELDS_BYTES: usize = 50;
/// The longest character.
const PIECE_BYTES_MIN: usize = 4;

impl Call<'_> {
    fn new_file(
        &self,
        project: ProjectId,
        name: &str,
        media_type: String,
        size: u64,
        stage: Stage,
    ) -> Result<File> {
        let bytes_max = self.node.limits.file_bytes_max;
        Limits::check("size", usize::try_from(size).unwrap_or(usize::MAX), "bytes", bytes_max)?;
        let name = file::checked_name(name)?.to_owned();
        file::check_caps(&self.node.file_caps, &name, &media_type, size)?;
        let id = FileId { project, number: rand::random() };
        Ok(File { id, name, media_type, size, sha256: None, stage, secret: rand::random() })
    }
}

impl Perform for FileUpload {
    async fn perform(self, call: Call<'_>) -> Result<FileInfo> {
        let (bytes, plain_type) = match (&self.text, &self.base64) {
            (Some(text), None) => (text.clone().into_bytes(), "text/plain"),
            (None, Some(base64)) => (file::from_base64(base64)?, file::UNKNOWN_TYPE),
            _ => {
                return Err(Error::invalid_argument(
                    "Give the content as either `text` or `base64`, and not empty.",
                ));
            }
        };
        let (size, bytes_max) = (bytes.len(), call.node.limits.inline_file_bytes_max);
        if size > bytes_max {
            return Err(Error::too_large(format!(
                "The file has {size} bytes, and the limit for file_upload is {bytes_max} bytes. \
                 Use file_upload_begin, or `hubbub send --file`."
            )));
        }
        let media_type =
            file::media_type(self.media_type.as_deref(), &self.name)?.unwrap_or(plain_type.into());
        let target = call.target().await?;
        let (group, project) = (target.group, target.project.id);
        let mut file =
            call.new_file(project, &self.name, media_type, size as u64, Stage::Committed)?;
        let replicas = (group, call.node.cluster.whereabouts(group).replicas);
        let content = stream::iter([Ok(bytes.into())]).boxed();
        file.sha256 =
            Some(call.node.store_blob(replicas, project, file.size, content).await?.sha256);
        let added: File = call.write_to(target, self, |once, _| Ask::AddFile(once, file)).await?;
        Ok(added.info())
    }
}

impl Perform for FileUploadBegin {
    async fn perform(self, call: Call<'_>) -> Result<Upload> {
        let media_type = file::media_type(self.media_type.as_deref(), &self.name)?
            .unwrap_or(file::UNKNOWN_TYPE.into());
        let target = call.target().await?;
        let deadline = now().after(call.node.limits.upload_timeout);
        let mut file = call.new_file(
            target.project.id,
            &self.name,
            media_type,
            self.size,
            Stage::Begun(deadline),
        )?;
        file.sha256 = self.sha256.as_deref().map(file::checked_sha256).transpose()?;
        let added: File = call.write_to(target, self, |once, _| Ask::AddFile(once, file)).await?;
        let expires_at = added.deadline().unwrap_or(deadline);
        let put_url = signing::url(call.caller, &added, Method::Put, expires_at);
        Ok(Upload { id: added.id.to_string(), put_url, expires_at })
    }
}

impl Perform for FileUploadCommit {
    async fn perform(self, call: Call<'_>) -> Result<FileInfo> {
        let id = self.id.parse()?;
        call.write_to(call.target_of(id).await?, self, |once, _| Ask::CommitFile(once, id)).await
    }
}

impl Perform for FileRead {
    async fn perform(self, call: Call<'_>) -> Result<FileContent> {
        let limits = &call.node.limits;
        let page_bytes = limits.page_size(None, self.max_bytes)?.bytes;
        let (group, file) = call.file(self.id.parse()?).await?;
        let offset = self.offset.unwrap_or(0);
        if offset > file.size {
            return Err(Error::invalid_argument(format!(
                "`offset` {offset} is past the file's {} bytes.",
                file.size
            )));
        }
        let url = signing::url(call.caller, &file, Method::Get, now().after(URL_LIFE));
        let mut content =
            FileContent { file: file.info(), text: None, base64: None, next_offset: None, url };
        // Part of a picture is of no use.
        let may_be_picture = file::is_picture(&file.media_type)
            && (offset, self.max_bytes) == (0, None)
            && file.size <= limits.inline_file_bytes_max as u64;
        let room = page_bytes
            .saturating_sub(json_bytes(&content) + CONTENT_FIELDS_BYTES)
            .max(PIECE_BYTES_MIN);
        let end = if may_be_picture { file.size } else { file.size.min(offset + room as u64) };
        let pieces: Vec<Bytes> =
            bytes_of(call.node, group, &file, offset..end).try_collect().await?;
        let bytes = pieces.concat();
        if bytes.len() as u64 == file.size
            && HEXLOWER.encode(digest(&SHA256, &bytes).as_ref()) != content.file.sha256
        {
            return Err(Error::unavailable(
                "This node's copy of the file fails its hash. Try another node.",
            ));
        }
        let is_whole_picture = may_be_picture && file::picture_type(&bytes).is_some();
        let taken = match text_in(&bytes, end == file.size).filter(|_| !is_whole_picture) {
            Some(text) => content.text.insert(text[..fitting_bytes(text, room)].to_owned()).len(),
            None => {
                let taken =
                    if is_whole_picture { bytes.len() } else { bytes.len().min(room / 4 * 3) };
                content.base64 = Some(BASE64.encode(&bytes[..taken]));
                taken
            }
        };
        content.next_offset = Some(offset + taken as u64).filter(|next| *next < file.size);
        Ok(content)
    }
}

/// The bytes as text, if they are. A piece that is not the last may end within a character.
fn text_in(bytes: &[u8], is_last: bool) -> Option<&str> {
    let end = match str::from_utf8(bytes) {
        Err(error) if !is_last && error.error_len().is_none() => error.valid_up_to(),
        _ => bytes.len(),
    };
    str::from_utf8(&bytes[..end]).ok().filter(|text| !text.contains('\0'))
}
