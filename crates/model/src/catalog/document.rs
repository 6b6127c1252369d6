//! A Markdown file that may open with YAML front matter.

use saphyr_parser::{Event, Parser};

use super::{CONTENT_BYTES_MAX, ItemKind, ItemName, one_line};
use crate::{Error, Limits, Result};

/// As in the Agent Skills format.
const DESCRIPTION_CHARS_MAX: usize = 1024;

/// The text without what differs between editors: a byte order mark and the kind of line end.
pub fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

pub(super) struct Document<'a> {
    /// The top-level keys of the front matter whose values are text.
    pub fields: Vec<(String, String)>,
    /// The lines after it, numbered from the top of the file.
    pub body: Vec<(usize, &'a str)>,
}

impl<'a> Document<'a> {
    /// `text` is normalized.
    pub fn read(text: &'a str) -> Result<Self> {
        Limits::check("content", text.len(), "bytes", CONTENT_BYTES_MAX)?;
        if text.contains('\0') {
            return Err(Error::invalid_argument(
                "The text has NUL characters, as UTF-16 has when it is read as UTF-8. Save the \
                 file as UTF-8.",
            ));
        }
        let mut lines: Vec<_> = (1..).zip(text.lines()).collect();
        let first = lines.iter().position(|(_, line)| !line.trim().is_empty());
        let first = first.ok_or_else(|| Error::invalid_argument("The text is blank."))?;
        if lines[first].1.trim() != "---" {
            return Ok(Self { fields: Vec::new(), body: lines });
        }
        let closes = |(_, line): &(usize, &str)| matches!(line.trim_end(), "---" | "...");
        let length = lines[first + 1..].iter().position(closes).ok_or_else(|| {
            Error::invalid_argument(format!(
                "The front matter that opens on line {} never closes. End it with a line of ---.",
                first + 1
            ))
        })?;
        let body = lines.split_off(first + length + 2);
        let yaml: Vec<_> = lines[first + 1..][..length].iter().map(|(_, line)| *line).collect();
        Ok(Self { fields: fields(&yaml.join("\n"), first + 1)?, body })
    }

    fn field(&self, name: &str) -> Option<&str> {
        let is_it = |(key, value): &&(String, String)| {
            key.eq_ignore_ascii_case(name) && !value.trim().is_empty()
        };
        self.fields.iter().find(is_it).map(|(_, value)| value.as_str())
    }

    fn description(&self) -> String {
        let lines = || self.body.iter().map(|(_, line)| line.trim()).filter(|it| !it.is_empty());
        let prose = || lines().find(|line| line.starts_with(char::is_alphanumeric));
        let title = || lines().next().map(|line| line.trim_start_matches('#'));
        let text = self.field("description").or_else(prose).or_else(title);
        one_line(text.unwrap_or_default(), DESCRIPTION_CHARS_MAX)
    }
}

/// Reads events and builds no tree, so aliases cannot blow a small file up.
fn fields(yaml: &str, lines_before: usize) -> Result<Vec<(String, String)>> {
    let (mut depth, mut nodes) = (0, Vec::new());
    for event in Parser::new_from_str(yaml) {
        let (event, _) = event.map_err(|error| {
            let advice = match yaml.contains('\u{a0}') {
                true => "It has no-break spaces. Replace them with plain ones.",
                false => "A value with a colon in it goes in quotes, all of it.",
            };
            Error::invalid_argument(format!(
                "The front matter is not YAML at line {}: {}. {advice}",
                lines_before + error.marker().line(),
                error.info()
            ))
        })?;
        match event {
            Event::Scalar(text, ..) if depth == 1 => nodes.push(Some(text.into_owned())),
            Event::Alias(_) if depth == 1 => nodes.push(None),
            Event::SequenceStart(..) if depth == 0 => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                nodes.extend((depth == 1).then_some(None));
                depth += 1;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            _ => {}
        }
    }
    let pairs = nodes.as_chunks().0.iter();
    Ok(pairs.filter_map(|[key, value]| key.clone().zip(value.clone())).collect())
}

/// What an item is for: the `description` of its front matter, or else its first line of prose.
pub fn describe(content: &str) -> Result<String> {
    Ok(Document::read(&normalized(content))?.description())
}

/// The content as a harness needs it: normalized, and for a skill or an agent opening with front
/// matter that has a name and a description, without which it is not loaded.
pub fn with_front_matter(name: &ItemName, content: &str) -> String {
    let text = normalized(content);
    let is_loaded = matches!(name.kind(), ItemKind::Skills | ItemKind::Agents);
    let (text, after_opening) = match text.trim_start() {
        start if start.starts_with("---") => (start, start.split_once('\n').map(|it| it.1)),
        _ => (text.as_str(), None),
    };
    let Some(document) = Document::read(text).ok().filter(|_| is_loaded) else {
        return text.to_owned();
    };
    let description = document.description();
    let mut missing = String::new();
    for (key, value) in [("name", name.leaf()), ("description", description.as_str())] {
        if !document.fields.iter().any(|(given, _)| given == key) {
            // A JSON string is a YAML one.
            missing += &format!("{key}: {}\n", serde_json::Value::from(value));
        }
    }
    let whole = match after_opening {
        Some(rest) if text.lines().next().map(str::trim) == Some("---") => {
            format!("---\n{missing}{rest}")
        }
        _ => format!("---\n{missing}---\n\n{text}"),
    };
    // Front matter that is not a plain list of keys cannot be added to.
    let has_grown = after_opening.is_none() || Document::read(&whole).is_ok();
    if has_grown && !missing.is_empty() { whole } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_description_is_found_as_people_write_it() {
        for text in [
            "---\nname: ship\ndescription: Ship it.\n---\n# Title\n",
            "\u{feff}---\r\ndescription: 'Ship it.'\r\n---\r\n",
            "\n--- \nmetadata:\n  description: no\ntools: [a, b]\ndescription: >\n  Ship\n  it.\n---",
            "# Title\n\nShip it.\nMore.",
            "---\n---\n# Ship it.",
        ] {
            assert_eq!(describe(text).unwrap(), "Ship it.", "{text:?}");
        }
    }

    #[test]
    fn front_matter_gets_the_keys_that_it_lacks_and_only_once() {
        let name = "skills/a".parse().unwrap();
        let whole = with_front_matter(&name, "---\ntools: b\n---\nShip it.");
        assert_eq!(whole, "---\nname: \"a\"\ndescription: \"Ship it.\"\ntools: b\n---\nShip it.");
        assert_eq!(with_front_matter(&name, &whole), whole);
    }

    #[test]
    fn a_broken_file_is_refused_with_the_cause() {
        for (text, cause) in [
            ("---\nname: a\n\nBody", "line 1 never closes"),
            ("---\nname: a\ndescription: Use when: x\n---\n", "line 3"),
            ("---\na:\u{a0}b\nc: d\n---\n", "no-break"),
            ("#\0 \0a\0", "UTF-16"),
            ("\u{feff} \r\n", "blank"),
        ] {
            let refusal = describe(text).unwrap_err();
            assert!(refusal.message.contains(cause), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_front_matter_is_read_or_refused(yaml in "[a:界 \n\\[\\]{}&*>|\"'#?-]{0,30}") {
            let text = format!("---\n{yaml}\n---\nx");
            prop_assert_eq!(describe(&text), describe(&text.replace('\n', "\r\n")));
        }

        #[test]
        fn made_up_front_matter_says_the_same(text in "[a界][a界:\"'#\\\\ \n]{0,30}") {
            let whole = with_front_matter(&"skills/a".parse().unwrap(), &text);
            prop_assert!(whole.starts_with("---\n") && whole.ends_with(&text));
            prop_assert_eq!(describe(&whole), describe(&text));
        }
    }
}
