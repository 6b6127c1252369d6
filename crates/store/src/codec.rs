//! Values as bytes: MessagePack with field names, so that a later release can add a field.

use std::io;

use bytes::Bytes;
use hubbub_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;

pub fn encode(value: &impl Serialize) -> Bytes {
    encode_after(Vec::with_capacity(512), value)
}

/// The value behind one byte that can be read without decoding it.
pub(crate) fn encode_tagged(tag: u8, value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(tag);
    encode_after(bytes, value)
}

fn encode_after(mut bytes: Vec<u8>, value: &impl Serialize) -> Bytes {
    rmp_serde::encode::write_named(&mut bytes, value).expect("plain data always encodes to memory");
    bytes.into()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    rmp_serde::from_slice(bytes).map_err(crate::damaged)
}

/// The result of a command or a query. It stays bytes from the state machine to the caller's node.
pub fn encode_outcome<T: Serialize>(outcome: Result<T>) -> Bytes {
    match outcome {
        Ok(value) => encode_tagged(SUCCESS, &value),
        Err(error) => encode_refusal(error),
    }
}

pub fn encode_refusal(error: Error) -> Bytes {
    encode_tagged(FAILURE, &error)
}

pub fn is_success(outcome: &[u8]) -> bool {
    outcome.first() == Some(&SUCCESS)
}

pub fn decode_outcome<T: DeserializeOwned>(outcome: &[u8]) -> io::Result<Result<T>> {
    let value = outcome.get(1..).unwrap_or_default();
    if is_success(outcome) { decode(value).map(Ok) } else { decode(value).map(Err) }
}
