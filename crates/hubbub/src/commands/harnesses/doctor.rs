//! `hubbub doctor`. It changes nothing, and starts nothing.

use std::fmt::Display;

use hubbub_client::setup::Setup;
use hubbub_client::{Credentials, NodeUrls};
use hubbub_harness::install::{self, Installation, Machine};
use hubbub_harness::local_node::LocalNode;
use hubbub_harness::{Harness, access};
use hubbub_model::ops::Common;
use hubbub_model::suggest::listed;
use hubbub_model::{Code, Name, Result};
use serde::Serialize;

use crate::commands::{Format, InProject};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Note,
    Problem,
}

#[derive(Serialize)]
struct Check {
    status: Status,
    subject: String,
    detail: String,
}

#[derive(Default)]
struct Report {
    checks: Vec<Check>,
    /// The agents' credentials, if they work.
    agents: Option<Credentials>,
    /// The advice that renews the agents' access.
    again: String,
}

pub async fn run(format: Format) -> anyhow::Result<()> {
    let (machine, mut report) = (Machine::here()?, Report::default());
    let found: Vec<_> = Harness::all().map(|it| (it, install::inspect(&machine, it))).collect();
    let first = found.iter().flat_map(|(_, scopes)| scopes).find_map(|(_, it)| it.as_ref().ok());
    report.again = first.map_or("Run `hubbub mcp add all`.", |it| &it.again).to_owned();
    if let Err(error) = report.connection(first.is_some()).await {
        report.add(Status::Problem, "settings", error);
    }
    for (harness, scopes) in found {
        if scopes.is_empty() && machine.has(harness) {
            let advice = format!("It does not have hubbub. Run `hubbub mcp add {harness}`.");
            report.add(Status::Note, harness, advice);
        }
        for (_, installation) in scopes {
            match installation {
                Ok(installation) => report.harness(harness, installation).await,
                Err(error) => report.add(Status::Problem, harness, error),
            }
        }
    }
    format.print_list(("checks", &report.checks), ["STATUS", "WHAT", "DETAIL"], |check| {
        let status = format!("{:?}", check.status).to_lowercase();
        [status, check.subject.clone(), check.detail.clone()]
    })?;
    match report.checks.iter().filter(|check| check.status == Status::Problem).count() {
        0 => Ok(()),
        1 => anyhow::bail!("Found a problem."),
        count => anyhow::bail!("Found {count} problems."),
    }
}

impl Report {
    fn add(&mut self, status: Status, subject: impl Display, detail: impl Display) {
        self.checks.push(Check {
            status,
            subject: subject.to_string(),
            detail: detail.to_string(),
        });
    }

    async fn connection(&mut self, has_agents: bool) -> Result<()> {
        let place = InProject { project: hubbub_client::local::variable("HUBBUB_PROJECT")? };
        let project = place.or_default()?;
        let setup = access::read(&Setup::file()?).await?;
        let (person, agents) = (Credentials::find(), access::saved().await);
        if let Some(node) = setup.as_ref().and_then(LocalNode::of)
            && person.as_ref().is_ok_and(|person| person.nodes == node.url)
            && !node.is_listening().await
        {
            let idle = format!("{} is stopped. A harness or `hubbub start` starts it.", node.url);
            self.add(Status::Note, "local node", idle);
            return Ok(());
        }
        match &person {
            Ok(person) => self.person(person, project).await?,
            Err(error) if agents.is_ok() => self.add(Status::Note, "token", error),
            Err(error) => self.add(Status::Problem, "token", error),
        }
        match agents {
            Ok(agents) if has_agents || setup.is_some() => self.agents(agents).await,
            _ => {}
        }
        if let (Some(setup), Ok(person)) = (setup, person)
            && !person.nodes.iter().any(|url| setup.url.iter().any(|theirs| theirs == url))
        {
            let apart =
                format!("They were set up for {}, and you use {}.", setup.url, person.nodes);
            self.add(Status::Problem, "agents", format!("{apart} {}", self.again));
        }
        Ok(())
    }

    async fn person(&mut self, person: &Credentials, project: Option<Name>) -> Result<()> {
        let mut answer = None;
        for url in person.nodes.iter() {
            let one = Credentials { nodes: url.to_string().parse::<NodeUrls>()?, ..person.clone() };
            match access::identity(&one, &Common::default()).await {
                Err(error) if error.code != Code::Unauthenticated => {
                    self.add(Status::Problem, "node", format!("{url}: {error}"));
                }
                reply => {
                    self.add(Status::Ok, "node", url);
                    answer = Some((one, reply));
                }
            }
        }
        match answer {
            Some((node, Ok(identity))) => {
                let scopes = listed(&identity.scopes);
                self.add(Status::Ok, "token", format!("{} ({scopes})", identity.account));
                match access::identity(&node, &Common { project, ..Common::default() }).await {
                    Ok(it) => match (it.here.project, it.here.hint) {
                        (Some(project), _) => self.add(Status::Ok, "project", project),
                        (None, hint) => self.add(Status::Note, "project", hint.unwrap_or_default()),
                    },
                    Err(error) => self.add(Status::Problem, "project", error),
                }
            }
            Some((_, Err(error))) => {
                let advice = "Run `hubbub login` with a new one, or correct HUBBUB_TOKEN.";
                self.add(Status::Problem, "token", format!("{error} {advice}"));
            }
            None => {}
        }
        Ok(())
    }

    async fn agents(&mut self, agents: Credentials) {
        let again = &self.again;
        let (status, detail) = match access::identity(&agents, &Common::default()).await {
            Err(error) if error.code == Code::Unauthenticated => {
                (Status::Problem, format!("Their token is revoked or has expired. {again}"))
            }
            Err(error) => (Status::Problem, error.message),
            Ok(identity) if identity.scopes.iter().any(access::is_persons) => {
                if !access::gets_stand_in().await {
                    (Status::Problem, format!("They use your own token. {again}"))
                } else {
                    self.agents = Some(agents);
                    (Status::Ok, format!("{} (without human and admin)", identity.account))
                }
            }
            Ok(identity) => {
                self.agents = Some(agents);
                (Status::Ok, format!("{} ({})", identity.account, listed(&identity.scopes)))
            }
        };
        self.add(status, "agents", detail);
    }

    async fn harness(&mut self, harness: Harness, installation: Installation) {
        let Installation { file, transport, url, project, hooks, mut problems, nodes, again } =
            installation;
        if let Some(agents) = &self.agents {
            let is_ours =
                |url: &String| agents.nodes.iter().any(|it| url.starts_with(&format!("{it}/")));
            if !url.iter().all(is_ours) {
                problems.push(format!("Its URL is not that of {}. {again}", agents.nodes));
            }
            let are_ours =
                |it: &str| it.parse().is_ok_and(|it: NodeUrls| it.are_among(&agents.nodes));
            if !nodes.as_deref().is_none_or(are_ours) {
                let (nodes, file) = (&agents.nodes, file.display());
                problems.push(format!("Its HUBBUB_URL is not {nodes}. Take it out of {file}."));
            }
            let reached = async |project: String| {
                let common = Common { project: Some(project.parse()?), ..Common::default() };
                access::identity(agents, &common).await
            };
            if let Some(project) = project
                && let Err(error) = reached(project).await
            {
                problems.push(format!("{error} Choose another with `hubbub mcp add --project`."));
            }
        }
        if problems.is_empty() {
            let hooks = if hooks { "with hooks" } else { "no hooks" };
            self.add(Status::Ok, harness, format!("{transport}, {hooks}, in {}", file.display()));
        }
        problems.iter().for_each(|problem| self.add(Status::Problem, harness, problem));
    }
}
