//! What a file is called, what kind it is, and how large it may be.

use std::fmt::{self, Display};
use std::str::FromStr;

use data_encoding::BASE64_NOPAD;
use serde::{Deserialize, Serialize};

use crate::suggest::quoted;
use crate::{Error, Limits, ProjectId, Result};

pub const UNKNOWN_TYPE: &str = "application/octet-stream";

/// It names its project, so that a URL needs nothing else. Knowing one grants nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    pub project: ProjectId,
    /// Drawn at random.
    pub number: u64,
}

impl Display for FileId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "f{:x}-{:016x}", self.project.0, self.number)
    }
}

impl FromStr for FileId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let parts = text.trim().strip_prefix(['f', 'F']).and_then(|rest| rest.split_once('-'));
        let id = parts.and_then(|(project, number)| {
            Some(Self { project: ProjectId(hex(project)?), number: hex(number)? })
        });
        id.ok_or_else(|| no_such_file(text))
    }
}

/// The same whether the file is absent or hidden.
pub fn no_such_file(id: impl Display) -> Error {
    Error::not_found(format!(
        "There is no file {} that you can read here. Pass an `id` from file_upload or from a \
         row's `files`.",
        quoted(&id.to_string())
    ))
}

/// The kinds that a model can look at, and that no browser runs.
pub fn is_picture(media_type: &str) -> bool {
    ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type)
}

/// The kind of picture that begins with these bytes. A model's maker refuses a mislabelled one.
pub fn picture_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

pub fn checked_name(name: &str) -> Result<&str> {
    Limits::check_label("name", Some(name))?;
    match name.trim() {
        name if name.is_empty() || name.contains(char::is_control) => {
            Err(Error::invalid_argument("`name` must be one line, such as report.txt."))
        }
        name => Ok(name),
    }
}

/// The type that was given, without its parameters, or else the one that the name suggests.
pub fn media_type(given: Option<&str>, name: &str) -> Result<Option<String>> {
    let Some(given) = given else { return Ok(type_of_name(name)) };
    Limits::check_label("media_type", Some(given))?;
    match given.trim().parse::<mime_guess::Mime>() {
        Ok(parsed) if !parsed.subtype().as_str().is_empty() => {
            Ok(Some(parsed.essence_str().to_owned()))
        }
        _ => Err(Error::invalid_argument(format!(
            "{} is not a media type. Write one such as text/plain, or leave it out.",
            quoted(given)
        ))),
    }
}

fn type_of_name(name: &str) -> Option<String> {
    // Among programmers `.ts` is not a video.
    let guess = mime_guess::from_path(name).first_raw();
    guess.map(|it| if it == "video/vnd.dlna.mpeg-tts" { "text/plain" } else { it }.to_owned())
}

/// Reads base64 in either alphabet, padded or not, in lines, or as a `data:` URL.
pub fn from_base64(text: &str) -> Result<Vec<u8>> {
    let text = text
        .trim()
        .strip_prefix("data:")
        .and_then(|url| url.split_once(','))
        .map_or(text, |it| it.1);
    let digits =
        text.trim_end().trim_end_matches('=').bytes().filter(|byte| !byte.is_ascii_whitespace());
    let digits: Vec<u8> = digits
        .map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        })
        .collect();
    BASE64_NOPAD.decode(&digits).map_err(|why| {
        Error::invalid_argument(format!("`base64` is not base64: {why}. For text, use `text`."))
    })
}

pub fn checked_sha256(text: &str) -> Result<String> {
    let digits = text.trim().trim_start_matches("sha256:").to_ascii_lowercase();
    if digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(digits);
    }
    Err(Error::invalid_argument("`sha256` must be 64 hex digits, as `sha256sum` prints them."))
}

/// A limit for one kind of file, written `image/png=1000000` or `video/*=0`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cap {
    pattern: String,
    bytes_max: u64,
}

impl FromStr for Cap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (pattern, bytes) = text.split_once('=').unwrap_or_default();
        match (pattern.trim().to_ascii_lowercase(), bytes.trim().parse()) {
            (pattern, Ok(bytes_max)) if pattern.contains('/') => Ok(Self { pattern, bytes_max }),
            _ => Err(Error::invalid_argument("Write TYPE=BYTES, such as image/*=10000000.")),
        }
    }
}

/// The most exact cap counts. The name's own type is held to its cap too, so a label cannot lift
/// it.
pub fn check_caps(caps: &[Cap], name: &str, media_type: &str, size: u64) -> Result<()> {
    for kind in [Some(media_type), type_of_name(name).as_deref()].into_iter().flatten() {
        let fits = |cap: &&Cap| {
            cap.pattern == kind
                || cap.pattern.strip_suffix('*').is_some_and(|start| kind.starts_with(start))
        };
        if let Some(Cap { pattern, bytes_max }) =
            caps.iter().filter(fits).max_by_key(|cap| cap.pattern.len())
            && size > *bytes_max
        {
            return Err(Error::too_large(format!(
                "The file has {size} bytes, and the limit for {pattern} is {bytes_max} bytes."
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_is_read_as_tools_write_it() {
        for text in ["+/8=", "-_8", " +/\r\n8=\n", "data:image/png;base64,+/8="] {
            assert_eq!(from_base64(text).unwrap(), [0xfb, 0xff], "{text}");
        }
        assert!(from_base64("hello, world").is_err());
    }

    #[test]
    fn the_most_exact_cap_counts_and_a_label_does_not_lift_it() {
        let caps = ["Image/*=10", "image/png=20"].map(|cap| cap.parse().unwrap());
        let passes = |name, kind| check_caps(&caps, name, kind, 15).is_ok();
        assert!(passes("a.png", "image/png") && passes("a.txt", "text/plain"));
        assert!(!passes("a", "image/gif") && !passes("a.GIF", "text/plain"));
    }
}
