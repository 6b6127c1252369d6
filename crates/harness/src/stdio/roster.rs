//! Which agent a call speaks as. Two agents must never become one by accident, so where a
//! conversation's call could be either's, it is refused.

use hubbub_client::Speaker;
use hubbub_model::suggest::listed;
use hubbub_model::{AgentRef, Error, Name, Result};

/// Whether two spellings can be the same persona of one project.
fn same_persona(a: &AgentRef, b: &AgentRef) -> bool {
    a.name == b.name && (a.account.is_none() || b.account.is_none() || a.account == b.account)
}

pub fn same_speaker(a: &Speaker, b: &Speaker) -> bool {
    a.project == b.project
        && match (&a.agent, &b.agent) {
            (Some(a), Some(b)) => same_persona(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
}

/// The speaker of a full handle.
pub fn speaker_of(handle: &AgentRef) -> Speaker {
    Speaker { project: handle.project.clone(), agent: Some(handle.clone()) }
}

/// The project that a call's arguments name or imply.
pub fn named_project(named: &Speaker) -> Option<Name> {
    named.agent.as_ref().and_then(|agent| agent.project.clone()).or(named.project.clone())
}

/// The project that all of the conversation's agents are in, else the default.
pub fn default_project(joined: &[AgentRef], defaults: &Speaker) -> Option<Name> {
    match joined {
        [first, others @ ..] if others.iter().all(|other| other.project == first.project) => {
            first.project.clone()
        }
        _ => defaults.project.clone(),
    }
}

/// The speaker of a call whose arguments are `named`, in a conversation that has `joined` as these
/// full handles.
pub fn resolve(named: &Speaker, joined: &[AgentRef], defaults: &Speaker) -> Result<Speaker> {
    let project = named_project(named);
    let fits = |handle: &&AgentRef| {
        (project.is_none() || handle.project == project)
            && named.agent.as_ref().is_none_or(|agent| same_persona(agent, handle))
    };
    match joined.iter().filter(fits).collect::<Vec<_>>()[..] {
        [handle] => Ok(speaker_of(handle)),
        [] => {
            let project = project.or_else(|| default_project(joined, defaults));
            let is_here = |agent: &AgentRef| agent.project.is_none() || agent.project == project;
            let agent = named.agent.clone().or_else(|| defaults.agent.clone().filter(is_here));
            Ok(Speaker { project, agent })
        }
        ref several => Err(Error::invalid_argument(format!(
            "This conversation has joined as several agents: {}. Pass `agent` with your own \
             handle, or join with a new name in `agent`.",
            listed(several)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `project/agent`, where either may be empty.
    fn speaker(text: &str) -> Speaker {
        let (project, agent) = text.split_once('/').unwrap();
        Speaker { project: project.parse().ok(), agent: agent.parse().ok() }
    }

    #[test]
    fn arguments_come_before_the_joined_agent_and_that_before_the_defaults() {
        let (one, two) = (&["p:kim.a"][..], &["p:kim.a", "p:kim.b"][..]);
        let twins = &["p:kim.a", "q:kim.a"][..];
        for (named, joined, defaults, expected) in [
            ("/", &[][..], "/", Some("/")),
            ("/", &[], "env/x", Some("env/x")),
            ("q/", &[], "env/env:kim.x", Some("q/")),
            ("/q:kim.b", &[], "env/x", Some("q/q:kim.b")),
            ("/", one, "env/x", Some("p/p:kim.a")),
            ("/a", one, "env/x", Some("p/p:kim.a")),
            ("/b", one, "env/x", Some("p/b")),
            ("/lee.a", one, "/", Some("p/lee.a")),
            ("q/", one, "/", Some("q/")),
            ("/", two, "env/x", None),
            ("p/", two, "/", None),
            ("/kim.b", two, "/", Some("p/p:kim.b")),
            ("/a", twins, "/", None),
            ("q/", twins, "/", Some("q/q:kim.a")),
        ] {
            let joined: Vec<AgentRef> = joined.iter().map(|name| name.parse().unwrap()).collect();
            let resolved = resolve(&speaker(named), &joined, &speaker(defaults));
            assert_eq!(resolved.ok(), expected.map(speaker), "{named} after joining {joined:?}");
        }
    }
}
