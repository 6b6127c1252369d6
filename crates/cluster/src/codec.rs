//! MessagePack with named fields, so that a later version can add some.

use std::io;

use serde::{Serialize, de::DeserializeOwned};

pub fn encode<B: From<Vec<u8>>>(value: &impl Serialize) -> B {
    rmp_serde::to_vec_named(value).expect("plain data serializes into memory").into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
