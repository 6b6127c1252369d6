//! The last line of a file that `hubbub catalog pull` wrote. It says which version the file is, and
//! shows whether it has been edited since. It is a comment at the end, since front matter must be
//! first.

use std::fmt::Write;

use super::document::is_fence;
use super::{ItemName, normalized, sha256};
use crate::{Error, Result};

const OPENING: &str = "<!-- hubbub-catalog ";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    pub item: ItemName,
    /// The version of canon that the text is, or that it departs from.
    pub version: u64,
    /// Which of the project's overrides it is.
    pub revision: Option<u64>,
    check: String,
}

/// Blind to what git and editors change unasked.
fn check_of(text: &str) -> String {
    sha256(normalized(text).trim_end())[..16].to_owned()
}

impl Stamp {
    pub fn new(item: ItemName, version: u64, revision: Option<u64>, text: &str) -> Self {
        Self { item, version, revision, check: check_of(text) }
    }

    pub fn is_of(&self, text: &str) -> bool {
        self.check == check_of(text)
    }

    pub fn put_on(&self, text: &str) -> String {
        let Self { item, version, revision, check } = self;
        let mut file = format!("{text}\n{OPENING}format={FORMAT} item={item} version={version}");
        if let Some(revision) = revision {
            let _ = write!(file, " override={revision}");
        }
        file + " check=" + check + " -->\n"
    }

    /// A file's stamp, and every other byte of it. People add text below the stamp too.
    pub fn take_off(file: &str) -> Result<(Option<Self>, String)> {
        let (mut starts, mut example, mut at) = (Vec::new(), None, 0);
        for line in file.split_inclusive('\n') {
            // A stamp in a code block is an example, but only if the block ends.
            match example {
                Some(count) if is_fence(line) => {
                    starts.truncate(count);
                    example = None;
                }
                None if is_fence(line) => example = Some(starts.len()),
                _ if at > 0 && line.starts_with(OPENING) => starts.push(at - 1),
                _ => {}
            }
            at += line.len();
        }
        let Some(start) = starts.pop() else {
            return Ok((None, file.to_owned()));
        };
        let (above, rest) = (&file[..start], &file[start + 1 + OPENING.len()..]);
        let (line, below) = rest.split_once('\n').unwrap_or((rest, ""));
        let stamp = Self::read(line)?;
        let (above, line_end) = match above.strip_suffix('\r') {
            Some(above) => (above, "\r\n"),
            None => (above, "\n"),
        };
        let is_joined = below.is_empty() || above.ends_with('\n');
        Ok((Some(stamp), [above, if is_joined { "" } else { line_end }, below].concat()))
    }

    fn read(line: &str) -> Result<Self> {
        let field = |name: &str| {
            line.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        if field("format").and_then(|it| it.parse().ok()).is_some_and(|it: u32| it > FORMAT) {
            return Err(Error::invalid_argument("A newer hubbub stamped this file. Upgrade."));
        }
        let read = || {
            Some(Self {
                item: field("item")?.parse().ok()?,
                version: field("version")?.parse().ok()?,
                revision: field("override").map(str::parse).transpose().ok()?,
                check: field("check")?.to_owned(),
            })
        };
        read().filter(|_| line.trim_end().ends_with("-->")).ok_or_else(|| {
            Error::invalid_argument(format!(
                "The line that starts with \"{OPENING}\" is damaged. Restore it, or delete it."
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stamp(text: &str, revision: Option<u64>) -> Stamp {
        Stamp::new("skills/a".parse().unwrap(), 3, revision, text)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_stamp_comes_off_without_a_trace(text in "[a界\n <!-]{0,30}", revision: Option<u64>) {
            let stamp = stamp(&text, revision);
            let file = stamp.put_on(&text);
            prop_assert_eq!(Stamp::take_off(&file), Ok((Some(stamp.clone()), text.clone())));
            let saved_on_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
            let (found, rest) = Stamp::take_off(&saved_on_windows).unwrap();
            prop_assert!(found.unwrap().is_of(&rest));
            prop_assert_eq!(normalized(&rest), text);
        }

        #[test]
        fn an_edit_on_either_side_of_it_shows(text in "[a\n]{0,9}") {
            let stamp = stamp(&text, None);
            for file in [stamp.put_on(&format!("{text}b")), stamp.put_on(&text) + "b"] {
                let (_, rest) = Stamp::take_off(&file).unwrap();
                prop_assert!(!stamp.is_of(&rest) && rest.ends_with('b'));
            }
        }
    }

    #[test]
    fn a_stamp_in_a_code_block_is_text() {
        let text = format!("Like this:\n```\n{OPENING}… -->\n```\n```\nnever closed");
        assert_eq!(Stamp::take_off(&text), Ok((None, text.clone())));
        let stamp = stamp(&text, None);
        assert_eq!(Stamp::take_off(&stamp.put_on(&text)), Ok((Some(stamp), text)));
    }

    #[test]
    fn a_stamp_that_cannot_be_read_is_not_guessed_at() {
        let file = stamp("a", None).put_on("a");
        for (from, to, cause) in [
            ("format=1", "format=2", "newer"),
            ("version", "", "damaged"),
            ("-->", "--> b", "damaged"),
        ] {
            assert!(Stamp::take_off(&file.replace(from, to)).unwrap_err().message.contains(cause));
        }
    }
}
