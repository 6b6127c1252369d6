//! Reads arguments as models write them. The operation's schema says what each one should be; a
//! value with one obvious meaning is taken, and anything else is refused with the fix.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ops::{Common, Operation};
use crate::schema::Object;
use crate::suggest::{listed, near, quoted};
use crate::{Error, Limits, Result};

/// Arguments that a harness adds to every call.
const ADDED_BY_HARNESSES: [&str; 1] = ["wait_for_previous"];

/// Words that models reach for, and the arguments that they may mean.
const SYNONYMS: [(&[&str], &[&str]); 11] = [
    (&["to", "recipient", "recipients", "target", "dm"], &["audience"]),
    (&["message", "text", "content", "msg"], &["body", "text"]),
    (&["task", "task_id"], &["task", "task_id"]),
    (&["tags", "tag"], &["tags_add", "tag"]),
    (&["attachments", "files", "path"], &["files", "paths"]),
    (&["channel", "channels", "room", "rooms"], &["room", "rooms"]),
    (&["timeout", "timeout_ms", "wait", "wait_seconds"], &["wait_ms"]),
    (&["name", "project"], &["slug", "room", "agent"]),
    (&["from", "sender", "persona", "handle", "agent_id"], &["agent"]),
    (&["next_cursor", "after", "ack"], &["cursor"]),
    (&["thread", "parent", "in_reply_to"], &["reply_to"]),
];

/// The common and the own arguments of a call. `schema` is the operation's input schema.
pub fn parse<O: Operation>(schema: &Object, arguments: Object) -> Result<(Common, O)> {
    let mut own = tidy(schema, arguments)?;
    let common = O::common_names().filter_map(|name| own.swap_remove_entry(name)).collect();
    Ok((typed(common)?, typed(own)?))
}

/// The arguments under their proper names and with their proper types, without the omitted ones.
pub fn tidy(schema: &Object, arguments: Object) -> Result<Object> {
    let none = Object::new();
    let properties = schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
    let mut tidied = Object::new();
    for (typed, value) in arguments {
        if ADDED_BY_HARNESSES.contains(&typed.as_str()) {
            continue;
        }
        let (name, property) = properties
            .get_key_value(&typed)
            .or_else(|| properties.iter().find(|(name, _)| letters(name).eq(letters(&typed))))
            .ok_or_else(|| unknown(&typed, properties))?;
        let Some(value) = coerce(name, property, value)? else { continue };
        if tidied.insert(name.clone(), value).is_some_and(|first| first != tidied[name]) {
            let message = format!("`{name}` is given twice, with different values. Give it once.");
            return Err(Error::invalid_argument(message));
        }
    }
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    match required.filter_map(Value::as_str).find(|name| !tidied.contains_key(*name)) {
        Some(name) => Err(Error::invalid_argument(format!("`{name}` is required and not empty."))),
        None => Ok(tidied),
    }
}

fn typed<T: DeserializeOwned>(arguments: Object) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| Error::invalid_argument(format!("`{}`: {}", error.path(), error.inner())))
}

/// What `tags_add`, `tagsAdd` and `Tags-Add` have in common.
fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
}

fn unknown(typed: &str, properties: &Object) -> Error {
    let lower = typed.to_lowercase();
    let synonym = SYNONYMS
        .iter()
        .filter(|(words, _)| words.contains(&lower.as_str()))
        .flat_map(|(_, meant)| meant.iter().copied())
        .find(|name| properties.contains_key(*name));
    let spellings = properties.keys().map(|name| (name.as_str(), name.as_str()));
    let advice = match synonym.or_else(|| near(&lower, spellings).first().copied()) {
        Some(name) => format!("Did you mean `{name}`?"),
        None if properties.is_empty() => "It takes none.".to_owned(),
        None => format!("It takes {}.", listed(properties.keys())),
    };
    let typed = quoted(typed);
    Error::invalid_argument(format!(
        "This tool has no argument {typed}. {advice} Nothing was done."
    ))
}

/// The value as `schema` wants it, or `None` for one of the ways to say "omitted".
fn coerce(name: &str, schema: &Value, value: Value) -> Result<Option<Value>> {
    let kind = schema["type"].as_str().unwrap_or_default();
    let value = match value {
        Value::String(text) if kind == "array" && text.trim_start().starts_with('[') => {
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        }
        value => value,
    };
    match value {
        Value::Null => Ok(None),
        Value::String(text) if text.is_empty() => Ok(None),
        Value::Array(items) if items.is_empty() => Ok(None),
        value if kind == "array" => {
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            Limits::check(name, items.len(), "items", Limits::LIST_ITEMS_MAX)?;
            let kind = schema["items"]["type"].as_str().unwrap_or_default();
            items.into_iter().map(|item| scalar(name, kind, item)).collect::<Result<_>>().map(Some)
        }
        value => scalar(name, kind, value).map(Some),
    }
}

fn scalar(name: &str, kind: &str, value: Value) -> Result<Value> {
    let (coerced, wanted) = match (kind, &value) {
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) => return Ok(value),
        ("string", Value::Bool(flag)) => return Ok(flag.to_string().into()),
        // A fraction is refused: 1.10 has lost its last digit by now.
        ("string", _) => (value.as_i64().map(|number| number.to_string().into()), "text in quotes"),
        ("integer", _) => (whole_number(&value).map(Value::from), "a whole number, 0 or more"),
        ("boolean", _) => (flag(&value).map(Value::from), "true or false"),
        _ => return Ok(value),
    };
    coerced.ok_or_else(|| {
        let given = quoted(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        Error::invalid_argument(format!("`{name}` must be {wanted}, not {given}."))
    })
}

fn whole_number(value: &Value) -> Option<u64> {
    let number = match value {
        Value::Number(number) => number.clone(),
        Value::String(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    let whole = |float: &f64| float.fract() == 0.0 && *float >= 0.0;
    number.as_u64().or_else(|| number.as_f64().filter(whole).map(|float| float as u64))
}

fn flag(value: &Value) -> Option<bool> {
    value.as_str()?.trim().to_ascii_lowercase().parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::ops::{CheckMessages, Join, SendMessage};
    use crate::{Code, schema};

    fn read<O: Operation>(arguments: Value) -> Result<(Common, O)> {
        parse(&schema::input::<O>(), serde_json::from_value(arguments).unwrap())
    }

    #[test]
    fn sloppy_values_mean_the_obvious_thing() {
        let sloppy = json!({
            "audience": "[\"bob\"]", "body": "[1]", "replyTo": "5", "room": null, "subject": [],
            "Project": " Demo", "agent": "", "wait_for_previous": true,
        });
        let clean = json!({ "audience": ["bob"], "body": "[1]", "reply_to": 5, "project": "demo" });
        assert_eq!(read::<SendMessage>(sloppy), read(clean));

        let (_, join) = read::<Join>(json!({ "rooms": "#Ops", "takeover": "True" })).unwrap();
        assert_eq!((join.rooms, join.takeover), (vec!["ops".parse().unwrap()], true));

        let (_, check) = read::<CheckMessages>(json!({ "since": 7, "limit": 5.0 })).unwrap();
        assert_eq!((check.since.as_deref(), check.limit), (Some("7"), Some(5)));
    }

    #[test]
    fn a_refusal_names_the_fix() {
        for (arguments, fix) in [
            (json!({ "body": "hi", "to": "bob" }), "`audience`"),
            (json!({ "body": "hi", "audiance": "bob" }), "`audience`"),
            (json!({ "message": "hi" }), "`body`"),
            (json!({ "body": "" }), "`body` is required"),
            (json!({ "body": { "a": 1 } }), "text in quotes"),
            (json!({ "body": "hi", "reply_to": -1 }), "whole number"),
            (json!({ "body": "hi", "reply_to": 1, "replyTo": 2 }), "given twice"),
            (json!({ "body": "hi", "room": "Code Review" }), "\"code-review\""),
            // An audience that names nobody must not become a broadcast.
            (json!({ "body": "hi", "audience": [""] }), "`audience[0]`"),
            (json!({ "body": "hi", "audience": [null] }), "text in quotes"),
            (json!({ "body": "hi", "audience": "[bob" }), "`audience[0]`"),
        ] {
            let refusal = read::<SendMessage>(arguments).unwrap_err();
            assert_eq!(refusal.code, Code::InvalidArgument);
            assert!(refusal.message.contains(fix), "{refusal} lacks {fix}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_is_kept_byte_for_byte(body in "(?s).{1,50}|\\[\\]|null| 5 |\\x{feff}a\r\n") {
            let (_, send) = read::<SendMessage>(json!({ "body": body })).unwrap();
            prop_assert_eq!(send.body, body);
        }
    }
}
