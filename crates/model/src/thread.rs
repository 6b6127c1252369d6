//! The labels by which rows hang together: pointers such as `demo:#46`, and tags.

use crate::name::undecorated;
use crate::{Error, Limits, Name, Result};

/// A pointer in its one spelling. One that names no project points into `project`.
pub fn pointer(what: &str, typed: &str, project: &Name) -> Result<String> {
    let typed = label(what, typed.trim())?;
    // Such as Makefile:12.
    let is_line = |first: &str, rest: &str| {
        rest.parse::<u32>().is_ok()
            && first.contains(char::is_uppercase)
            && !first.eq_ignore_ascii_case(project.as_str())
    };
    let named = typed
        .split_once(':')
        .filter(|(first, rest)| !first.starts_with(['#', '@']) && !is_line(first, rest));
    Ok(match named.and_then(|(first, rest)| Some((first.parse::<Name>().ok()?, rest))) {
        Some((project, rest)) => format!("{project}:{}", rest.trim_start()),
        None => format!("{project}:{typed}"),
    })
}

/// A tag in its one spelling.
pub fn tag(what: &str, typed: &str) -> Result<String> {
    Ok(label(what, undecorated(typed))?.to_lowercase())
}

fn label<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    Limits::check(what, text.len(), "bytes", Limits::TAG_BYTES_MAX)?;
    if text.is_empty() || text.contains(char::is_control) {
        return Err(Error::invalid_argument(format!("`{what}` must be one line, and not blank.")));
    }
    Ok(text)
}

/// The tags that a thread carries after a row. One that the row both adds and removes is gone.
pub fn carried(before: &[String], add: &[String], remove: &[String]) -> Vec<String> {
    let mut tags: Vec<String> = Vec::new();
    for tag in before.iter().chain(add) {
        if !remove.contains(tag) && !tags.contains(tag) {
            tags.push(tag.clone());
        }
    }
    tags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_has_one_spelling() {
        let spelled = |typed| pointer("refs", typed, &"demo".parse().unwrap());
        for typed in ["demo:#46", " DEMO: #46\r\n", "#46"] {
            assert_eq!(spelled(typed).unwrap(), "demo:#46");
        }
        assert_eq!(spelled("src/A.rs:12").unwrap(), "demo:src/A.rs:12");
        assert_eq!(spelled("Makefile:12").unwrap(), "demo:Makefile:12");
        assert!(spelled(" ").is_err() && spelled("a\nb").is_err());
    }
}
