//! JSON Schemas in the plain subset that every harness accepts: no references, unions, type
//! arrays or formats.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

use crate::ops::Operation;

pub type Object = Map<String, Value>;

/// An operation's arguments, with the common ones that it takes.
pub fn input<O: Operation>() -> Object {
    let mut schema = plain::<O>(SchemaSettings::draft2020_12().for_deserialize());
    let properties = schema.entry("properties").or_insert_with(|| Object::new().into());
    for name in O::common_names() {
        properties[name] = serde_json::json!({ "type": "string" });
    }
    schema
}

pub fn output<O: Operation>() -> Object {
    plain::<O::Output>(SchemaSettings::draft2020_12().for_serialize())
}

fn plain<T: JsonSchema>(mut settings: SchemaSettings) -> Object {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

/// An unset field is left out, never `null`, so a nullable type is just that type.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    for keyword in ["format", "minimum", "default"] {
        schema.shift_remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(kind) = types.iter().find(|kind| *kind != "null").cloned()
    {
        schema.insert("type".to_owned(), kind);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Makes a type with `FromStr` a string in schemas, and parses it when it is deserialized.
macro_rules! parsed_from_text {
    ($type:ident) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text: smol_str::SmolStr = serde::Deserialize::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <String as schemars::JsonSchema>::json_schema(generator)
            }
        }
    };
}
pub(crate) use parsed_from_text;
