//! Writes docs/tools.md from the table, and fails when the committed page differs.

use std::fmt::Write;

use hubbub_model::schema::Object;
use serde_json::Value;

use crate::mcp::Toolset;
use crate::table::{self, Entry};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tools.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --workspace --lib reference";

const INTRODUCTION: &str = "\
Call a tool over [MCP or REST](mcp.md), or with `hubbub call TOOL JSON`. Arguments in bold are
required. A result leaves out the fields that are not set.

| Argument | Meaning wherever a tool takes it |
| --- | --- |
| `project` | The project. Default: the connection's, else the token's only one. |
| `agent` | Who is speaking: a name of yours, or the full handle that `join` returned. See [Who is speaking](mcp.md#who-is-speaking). |
| `host`, `path` | The agent's seat: its machine and its working tree. The stdio front end fills them in. |
| `idempotency_key` | For 24 hours, the same key from the same agent returns the first result and writes nothing. With other arguments it is a `conflict`. |
| `limit`, `cursor` | The size of a page, and the `next_cursor` of the page before. |
| `max_bytes` | The size of a page of rows as JSON. A row that alone is larger comes cut, with `next_offset`. |
| `wait_ms` | How long to wait when there is no row yet. |";

fn page() -> Result<String, std::fmt::Error> {
    let mut page = format!(
        "<!-- Generated from the operation table by: {REGENERATE} -->\n\n# Tools\n\n{INTRODUCTION}\n"
    );
    for toolset in Toolset::ALL.map(Some).into_iter().chain([None]) {
        match toolset {
            Some(toolset) => writeln!(page, "\n## The `{}` toolset", toolset.as_str())?,
            None => writeln!(page, "\n## REST and the command line only")?,
        }
        for entry in table::entries().iter().filter(|entry| entry.toolset == toolset) {
            section(&mut page, entry)?;
        }
    }
    Ok(page)
}

fn section(page: &mut String, entry: &Entry) -> std::fmt::Result {
    writeln!(page, "\n### {}\n\n{}", entry.name, entry.description)?;
    if let Some(scope) = entry.scope {
        writeln!(page, "Needs the `{scope}` scope.")?;
    }
    let arguments = &entry.input_schema;
    if fields(arguments).next().is_some() {
        writeln!(page, "\n| Argument | Type | Meaning |\n| --- | --- | --- |")?;
    }
    let required = arguments.get("required").and_then(Value::as_array);
    for (name, field) in fields(arguments) {
        let bold = if required.is_some_and(|all| all.contains(&name.into())) { "**" } else { "" };
        writeln!(page, "| {bold}`{name}`{bold} | {}", cells(field))?;
    }
    writeln!(page, "\n| Result | Type | Meaning |\n| --- | --- | --- |")?;
    result_rows(page, "", &(entry.output_schema)())
}

fn result_rows(page: &mut String, prefix: &str, schema: &Object) -> std::fmt::Result {
    for (name, field) in fields(schema) {
        writeln!(page, "| `{prefix}{name}` | {}", cells(field))?;
        let (inner, step) = field.get("items").map_or((field, "."), |items| (items, "[]."));
        result_rows(page, &format!("{prefix}{name}{step}"), inner.as_object().unwrap())?;
    }
    Ok(())
}

fn fields(schema: &Object) -> impl Iterator<Item = (&str, &Value)> {
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flatten().map(|(name, field)| (name.as_str(), field))
}

fn cells(field: &Value) -> String {
    let kind = match field["items"]["type"].as_str() {
        Some(item) => format!("list of {item}s"),
        None => field["type"].as_str().unwrap().to_owned(),
    };
    format!("{kind} | {} |", field["description"].as_str().unwrap_or_default())
}

#[test]
fn the_committed_page_matches_the_table() {
    let page = page().unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let committed = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(committed.lines().eq(page.lines()), "docs/tools.md is stale. Run: {REGENERATE}");
}
