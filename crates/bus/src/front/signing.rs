//! Signed URLs. Each is for one file and one method, and ends at its time or with its maker's
//! token. The key is in the file's record, so every node can check one.

use std::str::FromStr;

use data_encoding::HEXLOWER;
use hubbub_model::{Error, Moment, Result, TokenId};
use hubbub_store::shard::File;
use ring::hmac;

use crate::Caller;

#[derive(Debug, Clone, Copy)]
pub enum Method {
    Get,
    Put,
}

pub struct Signature {
    pub token: TokenId,
    pub expires_at: Moment,
    tag: Vec<u8>,
}

fn key_and_text(
    file: &File,
    method: Method,
    token: TokenId,
    expires_at: Moment,
) -> (hmac::Key, String) {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &file.secret.to_le_bytes());
    (key, format!("{method:?} {token} {}", expires_at.0))
}

pub fn url(caller: &Caller, file: &File, method: Method, expires_at: Moment) -> String {
    let (key, text) = key_and_text(file, method, caller.token, expires_at);
    let tag = HEXLOWER.encode(hmac::sign(&key, text.as_bytes()).as_ref());
    let origin = caller.connection.origin.as_deref().unwrap_or_default();
    format!("{origin}/api/files/{}?signature={}.{}.{tag}", file.id, caller.token, expires_at.0)
}

/// The same for a forged signature and for a file that is gone.
pub fn invalid() -> Error {
    Error::unauthenticated(
        "This URL is not valid, or no longer. Get a new one from file_read or file_upload_begin.",
    )
}

impl Signature {
    pub fn verify(&self, file: &File, method: Method) -> Result<()> {
        let (key, text) = key_and_text(file, method, self.token, self.expires_at);
        hmac::verify(&key, text.as_bytes(), &self.tag).map_err(|_| invalid())
    }
}

impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.trim().splitn(3, '.');
        let mut read = || {
            let (token, expires_at) =
                (TokenId::parse(parts.next()?)?, Moment(parts.next()?.parse().ok()?));
            Some(Self { token, expires_at, tag: HEXLOWER.decode(parts.next()?.as_bytes()).ok()? })
        };
        read().ok_or_else(invalid)
    }
}
