//! A backup: each group's snapshot and then the bytes of its files, as the values of one
//! checksummed [stream](crate::snapshot::stream). A pair's key is its group's number, as a
//! big-endian u16, and for a file also the name of its blob.

use std::io::{self, Read};
use std::iter::Peekable;

use crate::blobs::BlobId;
use crate::damaged;
use crate::snapshot::stream::{Reader, Writer};

/// A group's snapshot, or one of its blobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub group: u16,
    pub blob: Option<BlobId>,
}

impl Part {
    fn key(&self) -> Vec<u8> {
        let name = self.blob.as_ref().map(BlobId::name).unwrap_or_default();
        [&self.group.to_be_bytes(), name.as_bytes()].concat()
    }

    fn from_key(key: &[u8]) -> Option<Self> {
        let (group, name) = key.split_first_chunk()?;
        let blob = if name.is_empty() {
            None
        } else {
            Some(BlobId::from_name(str::from_utf8(name).ok()?)?)
        };
        Some(Self { group: u16::from_be_bytes(*group), blob })
    }
}

/// Frames the pieces of a backup, each as it comes.
pub struct Encoder(Writer<Vec<u8>>);

impl Encoder {
    pub fn new() -> io::Result<Self> {
        Writer::new(Vec::new()).map(Self)
    }

    /// The backup's next bytes, given the next bytes of a part.
    pub fn encode(&mut self, part: &Part, piece: &[u8]) -> io::Result<Vec<u8>> {
        self.0.put(&part.key(), piece)?;
        Ok(self.0.take_output())
    }

    /// The backup's last bytes.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0.finish()
    }
}

/// Gives each part to `visit`. `name` is what errors call the backup. Blocks.
pub fn read(
    backup: impl Read,
    name: &str,
    mut visit: impl FnMut(Part, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut pairs = Reader::new(io::BufReader::new(backup), name)?.peekable();
    while let Some((key, piece)) = pairs.next().transpose()? {
        let part =
            Part::from_key(&key).ok_or_else(|| damaged(format_args!("{name} is not a backup")))?;
        let mut pieces = Pieces { pairs: &mut pairs, key, piece: io::Cursor::new(piece) };
        visit(part, &mut pieces)?;
        io::copy(&mut pieces, &mut io::sink())?;
    }
    Ok(())
}

/// Checks every checksum, the snapshots' own included, and returns the groups. Blocks.
pub fn verify(backup: impl Read, name: &str) -> io::Result<Vec<u16>> {
    let mut groups = Vec::new();
    read(backup, name, |part, bytes| {
        if part.blob.is_some() {
            return Ok(());
        }
        groups.push(part.group);
        Reader::new(bytes, name)?.try_for_each(|pair| pair.map(drop))
    })?;
    Ok(groups)
}

/// Whether the bytes begin as a backup does. Blocks.
pub fn is_backup(bytes: impl Read) -> bool {
    let first = Reader::new(bytes, "").ok().and_then(|mut pairs| pairs.next()?.ok());
    first.is_some_and(|(key, _)| key.len() == size_of::<u16>())
}

/// One part's bytes.
struct Pieces<'a, R: Read> {
    pairs: &'a mut Peekable<Reader<R>>,
    key: Vec<u8>,
    piece: io::Cursor<Vec<u8>>,
}

impl<R: Read> Read for Pieces<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let next = self.pairs.next_if(|pair| !matches!(pair, Ok((key, _)) if *key != self.key));
            let Some((_, piece)) = next.transpose()? else { return Ok(0) };
            self.piece = io::Cursor::new(piece);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_verifies_only_if_it_is_whole() {
        let mut snapshot = Writer::new(Vec::new()).unwrap();
        snapshot.put(b"key", b"value").unwrap();
        let snapshot = snapshot.finish().unwrap();
        let (mut encoder, mut backup) = (Encoder::new().unwrap(), Vec::new());
        for group in [1, 0] {
            snapshot.chunks(20).for_each(|piece| {
                backup.extend(encoder.encode(&Part { group, blob: None }, piece).unwrap())
            });
        }
        backup.extend(encoder.finish().unwrap());

        assert_eq!(verify(&backup[..], "b").unwrap(), [1, 0]);
        assert!(verify(&snapshot[..], "b").unwrap_err().to_string().contains("not a backup"));
        for at in 0..backup.len() {
            let mut flipped = backup.clone();
            flipped[at] ^= 1;
            assert!(verify(&backup[..at], "b").is_err() && verify(&flipped[..], "b").is_err());
        }
    }
}
