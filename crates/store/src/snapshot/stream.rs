//! The one format of snapshot files, snapshots in transit and backups: checksummed pairs.
//!
//! ```text
//! stream = "hubbub\0\0" format:u32 not_format:u32 pair* end
//! pair   = key_length:u32 value_length:u32 key value crc32:u32
//! end    = a pair with an empty key, whose value is the number of pairs as a u64
//! ```
//!
//! Numbers are little-endian. A pair's checksum covers its lengths, key and value. The format is
//! followed by its complement, so that damage is not mistaken for a newer format.

use std::io::{self, Read, Write};

use crate::{FORMAT, damaged};

const MAGIC: &[u8; 8] = b"hubbub\0\0";

pub const HEADER_BYTES: u64 = 16;
pub const PAIR_OVERHEAD_BYTES: u64 = 12;

pub type Pair = (Vec<u8>, Vec<u8>);

pub struct Writer<W> {
    output: W,
    pairs: u64,
    pub size_bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(MAGIC)?;
        output.write_all([FORMAT, !FORMAT].map(u32::to_le_bytes).as_flattened())?;
        Ok(Self { output, pairs: 0, size_bytes: 0 })
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let length = |part: &[u8]| u32::try_from(part.len()).map_err(io::Error::other);
        let mut checksum = crc32fast::Hasher::new();
        for part in [&length(key)?.to_le_bytes(), &length(value)?.to_le_bytes(), key, value] {
            checksum.update(part);
            self.output.write_all(part)?;
            self.size_bytes += part.len() as u64;
        }
        self.pairs += 1;
        self.output.write_all(&checksum.finalize().to_le_bytes())
    }

    pub fn output(&self) -> &W {
        &self.output
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.put(&[], &self.pairs.to_le_bytes())?;
        self.output.flush()?;
        Ok(self.output)
    }
}

impl Writer<Vec<u8>> {
    /// What has been written since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }
}

/// Yields the pairs of a stream. One that is cut short or altered yields an error.
pub struct Reader<R> {
    input: R,
    /// What errors call the stream.
    name: String,
    pairs: u64,
    ended: bool,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, name: impl ToString) -> io::Result<Self> {
        let mut reader = Self { input, name: name.to_string(), pairs: 0, ended: false };
        let (magic, format) = (reader.bytes(MAGIC.len() as u32)?, reader.number()?);
        if magic != MAGIC || reader.number()? != !format {
            return Err(damaged(format_args!(
                "{} does not begin as hubbub's files do",
                reader.name
            )));
        }
        crate::refuse_newer(format, &reader.name)?;
        Ok(reader)
    }

    /// Grows with what arrives, so that a damaged length cannot claim memory.
    fn bytes(&mut self, length: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(1 << 17) as usize);
        if self.input.by_ref().take(length.into()).read_to_end(&mut bytes)? < length as usize {
            return Err(damaged(format_args!("{} is cut short", self.name)));
        }
        Ok(bytes)
    }

    fn number(&mut self) -> io::Result<u32> {
        Ok(self.bytes(4)?.iter().rev().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }

    fn pair(&mut self) -> io::Result<Option<Pair>> {
        let (key_length, value_length) = (self.number()?, self.number()?);
        let (key, value) = (self.bytes(key_length)?, self.bytes(value_length)?);
        let mut checksum = crc32fast::Hasher::new();
        for part in [&key_length.to_le_bytes()[..], &value_length.to_le_bytes(), &key, &value] {
            checksum.update(part);
        }
        let miscounted = key.is_empty() && value != self.pairs.to_le_bytes();
        if self.number()? != checksum.finalize() || miscounted {
            return Err(damaged(format_args!("{} fails its checksum", self.name)));
        }
        self.pairs += 1;
        Ok((!key.is_empty()).then_some((key, value)))
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = io::Result<Pair>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.ended { None } else { self.pair().transpose() };
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}

/// The stream of some pairs, encoded only as far as it is read.
pub struct Encoded<I> {
    pairs: I,
    writer: Option<Writer<Vec<u8>>>,
    ready: io::Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = io::Result<Pair>>> Encoded<I> {
    pub fn new(pairs: I) -> io::Result<Self> {
        Ok(Self { pairs, writer: Some(Writer::new(Vec::new())?), ready: io::Cursor::default() })
    }
}

impl<I: Iterator<Item = io::Result<Pair>>> Read for Encoded<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.ready.read(buffer)?;
        let Some(mut writer) = self.writer.take_if(|_| read == 0 && !buffer.is_empty()) else {
            return Ok(read);
        };
        self.ready = io::Cursor::new(match self.pairs.next().transpose()? {
            Some((key, value)) => {
                writer.put(&key, &value)?;
                self.writer.insert(writer).take_output()
            }
            None => writer.finish()?,
        });
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Vec<Pair>, Vec<u8>) {
        let pairs = vec![(vec![1], vec![]), (vec![2, 3], vec![4; 9])];
        let mut bytes = Vec::new();
        Encoded::new(pairs.iter().cloned().map(Ok)).unwrap().read_to_end(&mut bytes).unwrap();
        (pairs, bytes)
    }

    fn read(bytes: &[u8]) -> io::Result<Vec<Pair>> {
        Reader::new(bytes, "sample")?.collect()
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_found() {
        let (pairs, bytes) = sample();
        assert_eq!(read(&bytes).unwrap(), pairs);
        for at in 0..bytes.len() {
            assert!(read(&bytes[..at]).is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = bytes.clone();
                flipped[at] ^= 1 << bit;
                assert!(crate::is_damage(&read(&flipped).unwrap_err()), "bit {bit} of byte {at}");
            }
        }
    }

    #[test]
    fn a_newer_format_is_refused_as_such() {
        let (_, mut bytes) = sample();
        bytes[MAGIC.len()] += 1;
        bytes[MAGIC.len() + 4] -= 1;
        assert!(read(&bytes).unwrap_err().to_string().contains("Run a newer one"));
    }
}
