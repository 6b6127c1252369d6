//! What a PROJECT.md says of its project. People state a fact in front matter, on a line of its
//! own, in a list or a table, or under a heading.

use super::document::{Document, is_fence, normalized};
use super::one_line;
use crate::glob::repository;
use crate::suggest::quoted;
use crate::{Error, Limits, Result};

/// Labels, in lower case and with only their letters.
const ROLE: &[&str] = &["role", "projectrole"];
const REMOTE: &[&str] =
    &["remote", "gitremote", "canonicalremote", "canonicalgitremote", "remoteurl"];
/// These may also label a name or a web page, so they count only where there is no `REMOTE`.
const REPOSITORY: &[&str] = &["repo", "repository"];
/// This may also head a history, so it counts last, and only for an address and nothing more.
const ORIGIN: &[&str] = &["origin"];
const PARAGRAPH_LINES_MAX: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProjectFile {
    pub role: Option<String>,
    pub remote: Option<String>,
}

struct Statement {
    /// 0 in the front matter.
    line: usize,
    label: String,
    value: String,
}

impl ProjectFile {
    pub fn read(text: &str) -> Result<Self> {
        let text = normalized(text);
        if let Some(index) = text.lines().position(|line| line.contains('\u{1b}')) {
            return Err(Error::invalid_argument(format!(
                "Line {} has a terminal's colour codes, which would hide a label. Remove them.",
                index + 1
            )));
        }
        let mut statements = statements(&Document::read(&text)?);
        statements.retain(|it| match it.label.as_str() {
            label if REPOSITORY.contains(&label) => remote(&it.value).is_ok(),
            label if ORIGIN.contains(&label) => {
                !it.value.contains(' ') && remote(&it.value).is_ok()
            }
            _ => true,
        });
        let role = stated(&statements, ROLE, |it| Ok(role(it)), str::to_owned)?;
        let remotes = [REMOTE, REPOSITORY, ORIGIN].into_iter();
        let mut remotes = remotes.map(|labels| stated(&statements, labels, remote, repository));
        let remote = remotes.find_map(Result::transpose).transpose()?;
        if role.is_none() && remote.is_none() {
            return Err(Error::invalid_argument(
                "The text states neither a role nor a remote. Add the lines `Role: what the \
                 project is for` and `Remote: its git URL`, in front matter or in the body.",
            ));
        }
        Limits::check_label("role", role.as_deref())?;
        Limits::check_label("remote", remote.as_deref())?;
        Ok(Self { role, remote })
    }
}

/// The one value under any of `labels`. Front matter has the last word.
fn stated(
    statements: &[Statement],
    labels: &[&str],
    read: impl Fn(&str) -> Result<String>,
    meaning: impl Fn(&str) -> String,
) -> Result<Option<String>> {
    let is_it = |it: &&Statement| labels.contains(&it.label.as_str()) && !it.value.is_empty();
    let mut found = statements.iter().filter(is_it);
    let Some(first) = found.next() else { return Ok(None) };
    let value = read(&first.value)?;
    let differs =
        |other: &&Statement| read(&other.value).is_ok_and(|it| meaning(&it) != meaning(&value));
    match found.find(differs).filter(|_| first.line > 0) {
        None => Ok(Some(value)),
        Some(other) => Err(Error::invalid_argument(format!(
            "Lines {} and {} each state a {2}, and they differ. Keep one, or put `{2}:` in front \
             matter.",
            first.line, other.line, labels[0]
        ))),
    }
}

fn statements(document: &Document<'_>) -> Vec<Statement> {
    let statement = |line, label: &str, value: &str| Statement {
        line,
        label: letters(label),
        value: undecorated(value).to_owned(),
    };
    let mut all: Vec<_> =
        document.fields.iter().map(|(key, value)| statement(0, key, value)).collect();
    let (body, mut is_code) = (uncommented(&document.body), false);
    for (index, &(number, line)) in body.iter().enumerate() {
        let line = line.trim();
        let below = || body[index + 1..].iter().map(|(_, line)| line.trim());
        is_code ^= is_fence(line);
        if is_code {
            continue;
        }
        if let Some(cells) = line.strip_prefix('|') {
            let is_heading_row = below().next().is_some_and(is_rule);
            let mut cells = cells.split('|').filter(|_| !is_heading_row);
            all.extend(cells.next().zip(cells.next()).map(|(a, b)| statement(number, a, b)));
            continue;
        }
        let (label, value) = line.split_once([':', '：']).unwrap_or((line, ""));
        let is_heading = line.starts_with('#') || below().next().is_some_and(is_rule);
        let mut found = statement(number, label, value);
        if is_known(label) && found.value.is_empty() && (is_heading || label != line) {
            let is_text = |line: &&str| !line.is_empty() && !is_fence(line) && !is_rule(line);
            let start = below().skip_while(|line| !is_text(line));
            let is_other = |line: &str| {
                line.starts_with('#')
                    || line.split_once([':', '：']).is_some_and(|it| is_known(it.0))
            };
            let paragraph = start.take_while(|line| is_text(line) && !is_other(line));
            let limited = paragraph.take(PARAGRAPH_LINES_MAX);
            found.value = undecorated(&limited.collect::<Vec<_>>().join(" ")).to_owned();
        }
        all.push(found);
    }
    all
}

fn letters(label: &str) -> String {
    label.chars().filter(|it| it.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

fn is_known(label: &str) -> bool {
    [ROLE, REMOTE, REPOSITORY, ORIGIN].concat().contains(&letters(label).as_str())
}

/// Each line up to where an HTML comment opens, as templates have them.
fn uncommented<'a>(lines: &[(usize, &'a str)]) -> Vec<(usize, &'a str)> {
    let mut is_open = false;
    let shown = |&(number, line): &(usize, &'a str)| {
        let (before, comment) = match line.split_once("<!--") {
            _ if is_open => ("", Some(line)),
            Some((before, comment)) => (before, Some(comment)),
            None => (line, None),
        };
        is_open = comment.is_some_and(|it| !it.contains("-->"));
        (number, before)
    };
    lines.iter().map(shown).collect()
}

/// What underlines a heading, or a table's headings.
fn is_rule(line: &str) -> bool {
    line.contains(['-', '=']) && line.chars().all(|it| "-=|: ".contains(it))
}

fn undecorated(value: &str) -> &str {
    let value = value.trim_matches(|it: char| it.is_whitespace() || it == '*');
    let inside = |(open, close): (char, char)| {
        value.strip_prefix(open)?.strip_suffix(close).filter(|it| !it.contains(close))
    };
    [('`', '`'), ('"', '"'), ('“', '”')].into_iter().find_map(inside).unwrap_or(value)
}

/// Every member reads a role, so a URL in it loses its password too.
fn role(value: &str) -> String {
    let safe = |word: &str| match word.contains("://") {
        true => without_credentials(word),
        false => word.to_owned(),
    };
    one_line(&value.split_whitespace().map(safe).collect::<Vec<_>>().join(" "), usize::MAX)
}

/// The address in a value such as `<https://…>`, `[name](https://…)` or `git@host:a/b (main)`.
fn remote(value: &str) -> Result<String> {
    let words = value.split(|it: char| it.is_whitespace() || "<>()[]`\"'“”".contains(it));
    let mut words = words.map(|word| word.trim_end_matches(['.', ',', ';', ':']));
    let names_host = |word: &&str| {
        word.contains(':') || word.split_once('/').is_some_and(|(host, _)| host.contains('.'))
    };
    let address = words.clone().find(names_host).or_else(|| words.find(|it| it.starts_with('/')));
    address.map(without_credentials).ok_or_else(|| {
        Error::invalid_argument(format!(
            "The remote {} is not a git address. Write it as `git remote get-url origin` \
             prints it.",
            quoted(value)
        ))
    })
}

/// The remote without a password or a token. ssh's user `git` is neither.
pub fn without_credentials(remote: &str) -> String {
    let (scheme, rest) = remote.split_at(remote.find("://").map_or(0, |at| at + "://".len()));
    let place = match rest.rsplit_once('@') {
        Some((user, place)) if user != "git" => place,
        _ => rest,
    };
    format!("{scheme}{}", place.split(['?', '#']).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const URL: &str = "git@git.example:team/shop.git";

    #[test]
    fn each_way_to_state_the_facts_gives_the_same_record() {
        let expected = ProjectFile { role: Some("The web shop".into()), remote: Some(URL.into()) };
        for text in [
            "---\nrole: The web shop\ncanonical_remote: URL\n---\nRole: another\n",
            "# Shop\n\nRole: The web shop\nRemote: URL\nRepo: shop\n",
            "- **Role:** The web shop\n- **Git remote**: `URL` (main)\n",
            "| Field | Value |\n| --- | --- |\n| Role | The web shop |\n| Repository | <URL> |\n",
            "## Role\n\nThe web\nshop\n\nMore.\n## Remote\n```\nURL\n```\n",
            "Role\n====\nThe web shop\n\nRemote: URL.\n```yaml\nrole: an example\n```\n",
            "Role: The web shop\nRemote: URL\nOrigin: https://git.example/team/shop\n",
            "## Role\nThe web shop\nRemote: URL\n",
            "Role: The web shop\nRepository: URL\n## Origin\nForked from https://git.example/a/b\n",
            "<!-- Role: fill this in -->\n<!--\nRole: a\n-->\nRole: \"The web shop\" <!-- b -->\nOrigin: URL",
        ] {
            let text = text.replace("URL", URL);
            for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                assert_eq!(ProjectFile::read(&saved).as_ref(), Ok(&expected), "{saved:?}");
            }
        }
    }

    #[test]
    fn what_is_missing_or_ambiguous_is_named() {
        for (text, cause) in [
            ("# Shop\n\nWe sell things.", "neither a role nor a remote"),
            ("Remote: a.b/c\n\u{1b}[1mRole: a", "Line 2"),
            ("Role: a\n\nRole: b", "Lines 1 and 3"),
            ("Role: a\nRepo: a.b/c\nRepository: a.b/d", "Lines 2 and 3"),
            ("Role: a\nRemote: to be decided", "not a git address"),
        ] {
            let refusal = ProjectFile::read(text).unwrap_err();
            assert!(refusal.message.contains(cause), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_password_is_never_kept(user in "[a-z]{0,4}", password in "S[a-z@/:]{0,9}") {
                        let url = format!("https://{user}:{password}@git.example/a.git?key=S");
            let text = format!("Remote: {url}\nRole: `a` is at {url}");
            let ProjectFile { remote, role } = ProjectFile::read(&text).unwrap();
            prop_assert_eq!(role.as_deref(), Some("`a` is at https://git.example/a.git"));
            prop_assert_eq!(remote.as_deref(), Some("https://git.example/a.git"));
        }
    }
}
