//! Paths within a repository, with `*`, `?` and `**` as the only wildcards.

use serde::{Deserialize, Serialize};

use crate::suggest::quoted;
use crate::{Error, Limits, Result};

const ANY_DEPTH: &str = "**";

/// In its one spelling: `/` between the parts, and no `.` or `..` among them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Glob(String);

pub fn is_absolute(path: &str) -> bool {
    let path = path.trim();
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'~', b'/' | b'\\', ..])
        || path.starts_with("file://")
        || matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

impl Glob {
    pub fn new(typed: &str) -> Result<Self> {
        Limits::check_label("paths", Some(typed))?;
        let refuse = |why| {
            Err(Error::invalid_argument(format!(
                "{} {why}. Write it from the top of the repository, such as src/main.rs.",
                quoted(typed)
            )))
        };
        if is_absolute(typed) {
            return refuse("is an absolute path");
        } else if typed.trim().is_empty() || typed.trim().contains(char::is_control) {
            return refuse("is not a path");
        }
        let mut parts = Vec::new();
        for part in typed.trim().split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if parts.pop().is_some_and(|last| last != ANY_DEPTH) => {}
                ".." => return refuse("leads out of the repository"),
                _ if part.starts_with("**.") => parts.extend([ANY_DEPTH, &part[1..]]),
                _ => parts.push(part),
            }
        }
        if typed.trim().ends_with(['/', '\\'])
            && parts.last().is_some_and(|name| has_extension(name))
        {
            parts.push(ANY_DEPTH);
        }
        Ok(Self(if parts.is_empty() { ANY_DEPTH.to_owned() } else { parts.join("/") }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether some path could match both. A folder covers what is in it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.could_share_a_start(other) && (self.reaches(other) || other.reaches(self))
    }

    /// Whether this matches what `other` does, or a folder above it.
    pub fn reaches(&self, other: &Self) -> bool {
        let (mut own, other) = (self.parts(), other.parts());
        // Taken for a folder, README.md would clash with `**/*.rs`. So a name with an extension
        // counts as one only where the other path goes through it by name.
        if own.last().is_some_and(|name| has_extension(name)) {
            let through = |end: &usize| *end == other.len() || other[end - 1] != ANY_DEPTH;
            return (1..=other.len()).filter(through).any(|end| paths_meet(&own, &other[..end]));
        }
        own.push(ANY_DEPTH);
        paths_meet(&own, &other)
    }

    /// Whether it is `wider`, is written as lying in it, or is a plain path that `wider` reaches.
    pub fn is_within(&self, wider: &Self) -> bool {
        if self == wider || (!self.0.contains(['*', '?']) && wider.reaches(self)) {
            return true;
        }
        let folder = wider.0.trim_end_matches(ANY_DEPTH).trim_end_matches('/');
        let rest = self.0.strip_prefix(folder);
        rest.is_some_and(|rest| folder.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }

    fn parts(&self) -> Vec<&str> {
        self.0.split('/').collect()
    }

    /// Rules out most pairs without splitting them.
    fn could_share_a_start(&self, other: &Self) -> bool {
        let first_difference =
            self.0.bytes().zip(other.0.bytes()).find(|(a, b)| a != b || b"*?".contains(a));
        first_difference.is_none_or(|(a, b)| b"*?".contains(&a) || b"*?".contains(&b))
    }
}

fn has_extension(name: &str) -> bool {
    name.trim_start_matches('.').contains('.')
}

fn paths_meet(a: &[&str], b: &[&str]) -> bool {
    let names_meet = |a: &&str, b: &&str| {
        let (a, b): (Vec<_>, Vec<_>) = (a.chars().collect(), b.chars().collect());
        meet(&a, &b, &'*', |a, b| a == b || [a, b].contains(&&'?'))
    };
    meet(a, b, &ANY_DEPTH, names_meet)
}

/// Whether one sequence fits both patterns. `star` stands for any number of items, and `agree`
/// says whether two other items could be the same one.
fn meet<T: PartialEq>(a: &[T], b: &[T], star: &T, agree: impl Fn(&T, &T) -> bool) -> bool {
    let fits = |a: &[T], b: &[T]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b));
    let (pattern, mut plain) = match (a.contains(star), b.contains(star)) {
        (false, false) => return fits(a, b),
        // Each one's star can take in all that the other has between its ends.
        (true, true) => {
            let is_fixed = |(a, b): &(&T, &T)| *a != star && *b != star;
            let starts = a.iter().zip(b).take_while(is_fixed);
            let ends = a.iter().rev().zip(b.iter().rev()).take_while(is_fixed);
            return starts.chain(ends).all(|(a, b)| agree(a, b));
        }
        (true, false) => (a, b),
        (false, true) => (b, a),
    };
    let mut pieces = pattern.split(|item| item == star);
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    if !plain.split_off(..first.len()).is_some_and(|start| fits(first, start)) {
        return false;
    }
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let Some(at) = plain.windows(piece.len()).position(|window| fits(piece, window)) else {
            return false;
        };
        plain = &plain[at + piece.len()..];
    }
    plain.len().checked_sub(last.len()).is_some_and(|at| fits(last, &plain[at..]))
}

/// A repository's name, the same for the ssh and https spellings of its remote.
pub fn repository(typed: &str) -> String {
    let typed = typed.trim();
    let (has_scheme, rest) =
        typed.split_once("://").map_or((false, typed), |(_, rest)| (true, rest));
    let place = rest.rsplit('@').next().unwrap_or_default();
    let (host, path) =
        place.split_once(if has_scheme { &['/'][..] } else { &['/', ':'] }).unwrap_or((place, ""));
    let host = host.split(':').next().unwrap_or_default();
    let [host, path] = [host, path.trim_matches('/')].map(str::to_lowercase);
    // Some hosts serve ssh under another name, and Azure and Bitbucket under another path.
    let host = host.trim_start_matches("altssh.").trim_start_matches("ssh.");
    let name = match path.split('/').collect::<Vec<_>>()[..] {
        ["v3", team, project, name] | [team, project, "_git", name] => {
            format!("{host}/{team}/{project}/{name}")
        }
        ["scm", project, name] => format!("{host}/{project}/{name}"),
        _ => format!("{host}/{path}"),
    };
    name.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn glob(typed: &str) -> Glob {
        Glob::new(typed).unwrap()
    }

    #[test]
    fn a_host_that_spells_ssh_differently_has_one_name() {
        for (ssh, https) in [
            ("ssh://git@ssh.github.com:443/a/b.git", "https://github.com/a/b"),
            ("git@ssh.dev.azure.com:v3/a/b/c", "https://a@dev.azure.com/a/b/_git/c"),
            ("ssh://git@git.example:7999/a/b.git", "https://git.example/scm/A/b.git"),
        ] {
            assert_eq!(repository(ssh), repository(https));
        }
    }

    #[test]
    fn paths_clash_as_people_expect() {
        for (a, b, clash) in [
            (r"src\a.rs", "src/**", true),
            ("./src//x/../a.rs", "src/a.rs", true),
            ("src", "src/deep/a.rs", true),
            ("src/", "**/*.rs", true),
            ("v1.2", "v1.2/notes", true),
            ("conf.d/", "**/*.conf", true),
            (".", "a", true),
            ("src/a*", "src/*b", true),
            ("**.rs", "src/界.rs", true),
            ("?.rs", "界.rs", true),
            ("app/[id]/my page.tsx", "app/[id]/*", true),
            ("app/[id]/a", "app/i/a", false),
            ("src", "src2/a.rs", false),
            ("src/*.rs", "src/deep/a.rs", false),
            ("**/*.rs", "**/*.md", false),
            ("**/*.rs", "README.md", false),
        ] {
            assert_eq!(glob(a).overlaps(&glob(b)), clash, "{a} and {b}");
        }
        for typed in ["/etc", r"C:\src", r"\\host\x", "~/a", "../a", "a/../..", "**/..", " "] {
            assert!(Glob::new(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn spellings_of_one_remote_are_one_repository() {
        for typed in [
            "git@example.com:Team/app.git",
            "ssh://git@example.com:2222/team/app",
            "https://kim:secret@Example.com/team/app.git/",
            "example.com/team/app",
        ] {
            assert_eq!(repository(typed), "example.com/team/app");
        }
    }

    /// By trying every way to go on.
    fn meet_slowly(a: &[u8], b: &[u8]) -> bool {
        match (a, b) {
            ([b'*', rest @ ..], other) | (other, [b'*', rest @ ..]) if meet_slowly(rest, other) => {
                true
            }
            ([b'*', ..], [_, rest @ ..]) if meet_slowly(a, rest) => true,
            ([_, rest @ ..], [b'*', ..]) => meet_slowly(rest, b),
            ([b'*', ..], _) => false,
            ([x, a @ ..], [y, b @ ..]) => (x == y || [x, y].contains(&&b'?')) && meet_slowly(a, b),
            _ => a.is_empty() && b.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

        #[test]
        fn names_meet_exactly_when_some_name_fits_both(a in "[ab*?]{1,6}", b in "[ab*?]{1,6}") {
            prop_assume!(a != ANY_DEPTH && b != ANY_DEPTH);
            prop_assert_eq!(paths_meet(&[&a], &[&b]), meet_slowly(a.as_bytes(), b.as_bytes()));
        }

        #[test]
        fn globs_that_share_a_path_overlap(
            a in r"(a|b\.c|\*|\*\.c|\*\*)(/(a|b\.c|\*|\*\.c|\*\*)){0,2}",
            b in r"(a|b\.c|\*|\*\.c|\*\*)(/(a|b\.c|\*|\*\.c|\*\*)){0,2}",
            path in r"(a|b\.c)(/(a|b\.c)){0,3}",
        ) {
            let matches = |pattern: &str| paths_meet(&glob(pattern).parts(), &glob(&path).parts());
            prop_assert!(!(matches(&a) && matches(&b)) || glob(&a).overlaps(&glob(&b)));
            prop_assert_eq!(glob(&a).overlaps(&glob(&b)), glob(&b).overlaps(&glob(&a)));
        }
    }
}
