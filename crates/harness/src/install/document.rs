//! A settings file in JSON with comments or in TOML, edited so that all else in it stays.

use std::path::Path;

use hubbub_model::{Error, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

const BOM: &str = "\u{feff}";

/// What the harnesses themselves accept at most.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Document<'a> {
    file: &'a Path,
    original: &'a str,
    tree: Tree,
    is_edited: bool,
}

enum Tree {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl<'a> Document<'a> {
    pub fn parse(file: &'a Path, original: &'a str) -> Result<Self> {
        let text = original.trim_start_matches(BOM);
        // The parsers' own reports quote the line, which may hold a secret.
        let tree = if file.extension().is_some_and(|it| it == "toml") {
            text.parse().map(Tree::Toml).map_err(|error: toml_edit::TomlError| {
                let before = error.span().and_then(|span| text.get(..span.start));
                (before.unwrap_or_default().split('\n').count(), error.message().to_owned())
            })
        } else {
            let root = CstRootNode::parse(text, &JSON_WITH_COMMENTS);
            root.map(Tree::Json).map_err(|error| (error.line_display(), error.kind().to_string()))
        };
        let tree = tree.map_err(|(line, why)| refuse(file, &format!("line {line}: {why}")))?;
        Ok(Self { file, original, tree, is_edited: false })
    }

    pub fn text(&self) -> String {
        if !self.is_edited {
            return self.original.to_owned();
        }
        let bom = if self.original.starts_with(BOM) { BOM } else { "" };
        match &self.tree {
            Tree::Json(root) => format!("{bom}{root}"),
            // toml_edit writes only line feeds.
            Tree::Toml(root) if self.original.contains("\r\n") => {
                format!("{bom}{root}").replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Tree::Toml(root) => format!("{bom}{root}"),
        }
    }

    pub fn get(&self, path: &[&str]) -> Option<Value> {
        let mut value = match &self.tree {
            Tree::Json(root) => {
                let (first, _) = path.split_first()?;
                let member = root.object_value()?.get(first)?.to_serde_value()?;
                Value::from_iter([(*first, member)])
            }
            Tree::Toml(root) => {
                serde_json::to_value(root.to_string().parse::<toml::Table>().ok()?).ok()?
            }
        };
        for key in path {
            value = value.get_mut(key)?.take();
        }
        Some(value)
    }

    pub fn set(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        self.require_single(path)?;
        if self.get(path).as_ref() == Some(value) {
            return Ok(());
        }
        self.is_edited = true;
        let done = match &mut self.tree {
            Tree::Json(root) => json_object(root, parents).map(|object| match object.get(key) {
                Some(member) => member.set_value(json_input(value)),
                None => drop(object.append(key, json_input(value))),
            }),
            Tree::Toml(root) => toml_table(root, parents)
                .map(|table| *table.entry(key).or_insert(Item::None) = toml_input(value).into()),
        };
        done.ok_or_else(|| self.misshapen(parents))
    }

    /// Of two members with one name, a harness reads the last, and an edit goes to the first.
    fn require_single(&self, path: &[&str]) -> Result<()> {
        let Tree::Json(root) = &self.tree else { return Ok(()) };
        let mut object = root.object_value();
        for key in path {
            let members = object.iter().flat_map(CstObject::properties);
            let names = members.filter_map(|member| member.name()?.decoded_value().ok());
            if names.filter(|name| name == key).count() > 1 {
                return Err(refuse(self.file, &format!("it has the key \"{key}\" twice")));
            }
            object = object.and_then(|object| object.object_value(key));
        }
        Ok(())
    }

    /// Whether the object or list holds nothing, not even a comment.
    fn is_bare(&self, path: &[&str]) -> bool {
        let is_blank =
            |text: String| text.chars().all(|it| "{}[],".contains(it) || it.is_whitespace());
        match (self.get(path), &self.tree) {
            (Some(Value::Object(members)), Tree::Toml(root)) if members.is_empty() => {
                let item = path.iter().try_fold(root.as_item(), |item, key| item.get(key));
                !item.and_then(Item::as_table).is_some_and(|table| {
                    let around = [table.decor().prefix(), table.decor().suffix()];
                    around.iter().flatten().any(|it| it.as_str().is_some_and(|it| it.contains('#')))
                })
            }
            (Some(Value::Object(_)), Tree::Json(root)) => {
                json_object(root, path).is_some_and(|it| is_blank(it.to_string()))
            }
            (Some(Value::Array(_)), Tree::Json(_)) => {
                self.list(path).is_some_and(|it| is_blank(it.to_string()))
            }
            _ => false,
        }
    }

    /// Also removes the parents that this leaves empty.
    pub fn remove(&mut self, path: &[&str]) {
        let Some((key, parents)) = path.split_last() else { return };
        if self.get(path).is_none() {
            return;
        }
        self.is_edited = true;
        match &mut self.tree {
            Tree::Json(root) => {
                json_object(root, parents).and_then(|it| it.get(key)).map(|it| it.remove())
            }
            Tree::Toml(root) => toml_table(root, parents).and_then(|it| it.remove(key)).map(drop),
        };
        if self.is_bare(parents) {
            self.remove(parents);
        }
    }

    /// Adds to a list. Only JSON files have lists of ours.
    pub fn push(&mut self, path: &[&str], value: &Value) -> Result<()> {
        self.require_single(path)?;
        self.is_edited = true;
        self.list(path).ok_or_else(|| self.misshapen(path))?.append(json_input(value));
        Ok(())
    }

    /// Removes the items of a list that are `doomed`, also from the lists that its items have
    /// under `inner`, and then whatever that leaves empty.
    pub fn remove_items(&mut self, path: &[&str], inner: &str, doomed: impl Fn(&Value) -> bool) {
        let Some(list) = self.get(path).and_then(|_| self.list(path)) else { return };
        if sweep(&list, inner, &doomed) {
            self.is_edited = true;
            if self.is_bare(path) {
                self.remove(path);
            }
        }
    }

    fn list(&self, path: &[&str]) -> Option<CstArray> {
        let (Tree::Json(root), (key, parents)) = (&self.tree, path.split_last()?) else {
            return None;
        };
        json_object(root, parents)?.array_value_or_create(key)
    }

    fn misshapen(&self, path: &[&str]) -> Error {
        let place = if path.is_empty() { "its top level".into() } else { path.join(".") };
        refuse(self.file, &format!("{place} does not have the shape that the harness expects"))
    }
}

fn refuse(file: &Path, why: &str) -> Error {
    let (file, why) = (file.display(), why.trim().trim_end_matches('.'));
    Error::invalid_argument(format!("{file}: {why}. It was left alone. Fix it, and try again."))
}

/// Tells whether anything was removed.
fn sweep(list: &CstArray, inner: &str, doomed: &impl Fn(&Value) -> bool) -> bool {
    let mut has_removed = false;
    for item in list.elements() {
        let nested = item.as_object().and_then(|object| object.array_value(inner));
        let swept = nested.filter(|nested| sweep(nested, inner, doomed));
        has_removed |= swept.is_some();
        if swept.is_some_and(|nested| nested.elements().is_empty())
            || item.to_serde_value().is_some_and(|value| doomed(&value))
        {
            item.remove();
            has_removed = true;
        }
    }
    has_removed
}

fn json_object(root: &CstRootNode, path: &[&str]) -> Option<CstObject> {
    let top = root.object_value_or_create()?;
    path.iter().try_fold(top, |object, key| object.object_value_or_create(key))
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(key, value)| (key.clone(), json_input(value))).collect(),
        ),
    }
}

fn toml_table<'a>(root: &'a mut DocumentMut, path: &[&str]) -> Option<&'a mut dyn TableLike> {
    let (mut table, mut is_inline): (&mut dyn TableLike, _) = (root.as_table_mut(), false);
    for key in path {
        let mut new = toml_edit::Table::new();
        new.set_implicit(true);
        let new = if is_inline { new.into_inline_table().into() } else { Item::Table(new) };
        let item = table.entry(key).or_insert(new);
        is_inline = item.is_inline_table();
        table = item.as_table_like_mut()?;
    }
    Some(table)
}

/// An entry in TOML holds only text and lists of text.
fn toml_input(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(toml_input).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_comment_keeps_the_place_that_it_is_in() {
        for (name, original) in
            [("a.json", "{\n  \"s\": {\n    // \"mine\": 1\n  }\n}\n"), ("a.toml", "# mine\n[s]\n")]
        {
            let mut document = Document::parse(Path::new(name), original).unwrap();
            document.set(&["s", "hubbub", "command"], &"a".into()).unwrap();
            let added = document.text();
            let mut document = Document::parse(Path::new(name), &added).unwrap();
            document.remove(&["s", "hubbub"]);
            assert_eq!(document.text(), original);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_path_of_a_program_reads_back_the_same(
            program in r#"[ -~界\t]{0,20}"#,
            (name, original) in prop::sample::select(vec![
                ("a.json", ""),
                ("a.json", "\u{feff}// mine\r\n{\"s\": {\"other\": 1,},}"),
                ("a.toml", "s = { other = 1 }"),
                ("a.toml", "s.other.a = 1 # mine\r\n[z]\r\n"),
            ]),
        ) {
            let (file, path) = (Path::new(name), ["s", "hubbub", "command"]);
            let mut document = Document::parse(file, original).unwrap();
            let other = document.get(&["s", "other"]);
            document.set(&path, &program.as_str().into()).unwrap();
            let text = document.text();
            let document = Document::parse(file, &text).unwrap();
            prop_assert_eq!(document.get(&path), Some(program.into()));
            prop_assert_eq!(document.get(&["s", "other"]), other);
            prop_assert_eq!(text.contains("mine"), original.contains("mine"));
        }
    }
}
