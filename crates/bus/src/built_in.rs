//! The skills that come with hubbub.

use std::sync::LazyLock;

use hubbub_store::control::Draft;

const SKILLS: [(&str, &str); 2] = [
    ("skills/switchboard", include_str!("../skills/switchboard/SKILL.md")),
    ("skills/teaching-surface-review", include_str!("../skills/teaching-surface-review/SKILL.md")),
];

pub static DRAFTS: LazyLock<[Draft; 2]> = LazyLock::new(|| {
    SKILLS.map(|(name, content)| {
        let provenance = format!("built into hubbub {}", env!("CARGO_PKG_VERSION"));
        let draft = name.parse().and_then(|name| Draft::new(name, content, provenance));
        draft.expect("the tests read each built-in skill")
    })
});
