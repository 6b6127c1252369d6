//! MCP resources. Each is the result of an operation, asked for as the token alone, so a token sees
//! the same ones on every connection, and nothing that it could not call for.

use hubbub_bus::unwritable;
use hubbub_model::catalog::ItemName;
use hubbub_model::ops::{
    Identity, ListMemory, ListPeers, ListRooms, Operation, OverrideList, ProjectList, SystemList,
    SystemRead, TaskFeed, Whoami,
};
use hubbub_model::schema::Object;
use hubbub_model::suggest::quoted;
use hubbub_model::{Code, Error, Limits, Name, Result};
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Backend;
use crate::table;

const ABOUT: &str = include_str!("about.md");
const MARKDOWN: &str = "text/markdown";
const JSON: &str = "application/json";
/// What a cursor starts with says which list it is in.
const IN_PROJECTS: &str = "projects:";
const IN_CATALOG: &str = "catalog:";

enum Address {
    About,
    Index,
    Item(ItemName, Option<u64>),
    Project(Name),
    Memory(Name),
    /// The project's override of an item, or else canon.
    InForce(Name, ItemName),
}

impl Address {
    fn read(uri: &str) -> Result<Self> {
        let unknown = || {
            Error::not_found(format!(
                "There is no resource {}. hubbub://about names them all.",
                quoted(uri)
            ))
        };
        let path = uri.strip_prefix("hubbub://").ok_or_else(unknown)?;
        let item = |kind: &str, name: &str| format!("{kind}/{name}").parse();
        Ok(match path.trim_end_matches('/').splitn(6, '/').collect::<Vec<_>>()[..] {
            ["about"] => Self::About,
            ["catalog"] => Self::Index,
            ["catalog", kind, name] => Self::Item(item(kind, name)?, None),
            ["catalog", kind, name, version] => {
                Self::Item(item(kind, name)?, Some(version.parse().map_err(|_| unknown())?))
            }
            ["projects", project] => Self::Project(project.parse()?),
            ["projects", project, "memory"] => Self::Memory(project.parse()?),
            ["projects", project, "catalog", kind, name] => {
                Self::InForce(project.parse()?, item(kind, name)?)
            }
            _ => return Err(unknown()),
        })
    }
}

fn resource(path: &str, name: &str, description: &str, media_type: &str) -> Resource {
    Resource::new(format!("hubbub://{path}"), name)
        .with_description(description)
        .with_mime_type(media_type)
}

pub(super) fn templates() -> Vec<ResourceTemplate> {
    [
        ("catalog/{kind}/{name}", "catalog-item", "An item's latest version.", MARKDOWN),
        ("catalog/{kind}/{name}/{version}", "catalog-version", "One version of an item.", MARKDOWN),
        ("projects/{project}", "project", "A project's summary.", JSON),
        ("projects/{project}/memory", "project-memory", "A project's newest memories.", JSON),
        (
            "projects/{project}/catalog/{kind}/{name}",
            "project-item",
            "An item as a project follows it: its override, or else the latest version.",
            MARKDOWN,
        ),
    ]
    .map(|(path, name, description, media_type)| {
        let template = ResourceTemplate::new(format!("hubbub://{path}"), name);
        template.with_description(description).with_mime_type(media_type)
    })
    .into()
}

pub(super) struct Resources<'a, B>(pub &'a B);

impl<B: Backend> Resources<'_, B> {
    /// A page, and the cursor of the next. The projects come first, and then the catalog.
    pub async fn list(&self, cursor: Option<&str>) -> Result<(Vec<Resource>, Option<String>)> {
        let mut page = Vec::new();
        let after = |list| cursor.and_then(|it| it.strip_prefix(list)).map(str::to_owned);
        let (in_projects, in_catalog) = (after(IN_PROJECTS), after(IN_CATALOG));
        match cursor {
            None => page.extend([
                resource("about", "about", "What hubbub is, and how to start.", MARKDOWN),
                resource(
                    "catalog",
                    "catalog",
                    "The team's skills and processes, a line each.",
                    "text/plain",
                ),
            ]),
            Some(_) if in_projects.is_some() || in_catalog.is_some() => {}
            Some(_) => return Err(Error::invalid_argument("That is not a cursor of this list.")),
        }
        if in_catalog.is_none() {
            let found = self.ask(ProjectList { limit: None, cursor: in_projects }, None).await?;
            for name in found.projects.iter().map(|it| &it.project) {
                let (summary, memory) =
                    (format!("projects/{name}"), format!("projects/{name}/memory"));
                page.extend([
                    resource(
                        &summary,
                        &summary,
                        "Its role, rooms, agents, open tasks and overrides.",
                        JSON,
                    ),
                    resource(
                        &memory,
                        &memory,
                        "What its agents have remembered, newest first.",
                        JSON,
                    ),
                ]);
                page.extend(self.overrides(name).await?.iter().map(|path| {
                    let about = "In this project, follow this in place of the catalog's item.";
                    resource(path, path, about, MARKDOWN)
                }));
            }
            if let Some(next) = found.more.next_cursor {
                return Ok((page, Some(format!("{IN_PROJECTS}{next}"))));
            }
        }
        let found = self
            .items(SystemList { verbose: true, cursor: in_catalog, ..Default::default() })
            .await?;
        page.extend(found.items.into_iter().flatten().map(|item| {
            let path = format!("catalog/{}", item.name);
            resource(&path, item.name.as_str(), &item.description, MARKDOWN)
                .with_size(item.size as u64)
        }));
        Ok((page, found.more.next_cursor.map(|next| format!("{IN_CATALOG}{next}"))))
    }

    pub async fn read(&self, uri: &str) -> Result<ResourceContents> {
        let (text, media_type) = match Address::read(uri)? {
            Address::About => (ABOUT.to_owned(), MARKDOWN),
            Address::Index => (self.index().await?, "text/plain"),
            Address::Item(name, version) => (self.item(name, version).await?, MARKDOWN),
            Address::Project(project) => (self.summary(&project).await?.to_string(), JSON),
            Address::Memory(project) => {
                let memory: Value = self.call(ListMemory::NAME, json!({}), Some(&project)).await?;
                (memory.to_string(), JSON)
            }
            Address::InForce(project, name) => {
                let list = OverrideList { name: Some(name.clone()), ..Default::default() };
                let latest = self.ask(list, Some(&project)).await?.overrides.pop();
                match latest.filter(|it| it.tombstone.is_none()).and_then(|it| it.content) {
                    Some(content) => (content, MARKDOWN),
                    None => (self.item(name, None).await?, MARKDOWN),
                }
            }
        };
        Ok(ResourceContents::text(text, uri).with_mime_type(media_type))
    }

    /// A resource has no field for a tombstone, so a retired item is served only by version.
    async fn item(&self, name: ItemName, version: Option<u64>) -> Result<String> {
        let item = self.ask(SystemRead { name, version }, None).await?;
        match item.info.tombstone.filter(|_| version.is_none()) {
            None => Ok(item.content.to_string()),
            Some(tombstone) => Err(Error::not_found(format!(
                "{0} was retired{1}. Its last version is at hubbub://catalog/{0}/{2}.",
                item.info.name,
                tombstone.reason.map(|why| format!(" ({})", quoted(&why))).unwrap_or_default(),
                item.info.version,
            ))),
        }
    }

    async fn index(&self) -> Result<String> {
        let found = self.items(SystemList::default()).await?;
        let rest = if found.more.truncated { "\nThere are more: list the resources." } else { "" };
        let digest = found.digest.unwrap_or_default();
        let mut index = format!("Read one at hubbub://catalog/KIND/NAME.\n{digest}{rest}\n");
        let projects = self.ask(ProjectList { limit: None, cursor: None }, None).await?.projects;
        for name in projects.iter().map(|it| &it.project) {
            for path in self.overrides(name).await? {
                index += &format!("In the project {name}, read hubbub://{path} instead.\n");
            }
        }
        Ok(index)
    }

    /// The paths of the items that a project has its own version of.
    async fn overrides(&self, project: &Name) -> Result<Vec<String>> {
        let found = match self.ask(OverrideList::default(), Some(project)).await {
            Err(Error { code: Code::PermissionDenied, .. }) => return Ok(Vec::new()),
            found => found?,
        };
        let live = found.overrides.iter().filter(|it| it.tombstone.is_none());
        Ok(live.map(|it| format!("projects/{project}/catalog/{}", it.name)).collect())
    }

    /// The longest page.
    async fn items(&self, list: SystemList) -> Result<<SystemList as Operation>::Output> {
        self.ask(SystemList { limit: Some(Limits::DEFAULT.page_rows_max), ..list }, None).await
    }

    /// A part that the token's scopes do not reach is left out.
    async fn summary(&self, project: &Name) -> Result<Value> {
        let Identity { here, .. } = self.ask(Whoami::default(), Some(project)).await?;
        let mut summary = json!({"project": project, "decorations": here.decorations});
        if let Some(record) = here.record {
            summary["record"] = json!(record);
        }
        for (tool, field) in [
            (ListRooms::NAME, "rooms"),
            (ListPeers::NAME, "peers"),
            (TaskFeed::NAME, "tasks"),
            (OverrideList::NAME, "overrides"),
        ] {
            let mut page: Value = match self.call(tool, json!({}), Some(project)).await {
                Err(Error { code: Code::PermissionDenied, .. }) => continue,
                page => page?,
            };
            summary[field] = page[field].take();
            if page["truncated"] == true {
                summary["truncated"] = true.into();
            }
        }
        Ok(summary)
    }

    async fn ask<O: Operation>(&self, operation: O, project: Option<&Name>) -> Result<O::Output> {
        self.call(O::NAME, operation, project).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        tool: &str,
        arguments: impl Serialize,
        project: Option<&Name>,
    ) -> Result<T> {
        let mut arguments: Object =
            serde_json::to_value(arguments).and_then(serde_json::from_value).map_err(unwritable)?;
        arguments.extend(project.map(|name| ("project".to_owned(), name.as_str().into())));
        serde_json::from_value(self.0.look(table::find(tool)?, arguments).await?)
            .map_err(unwritable)
    }
}
