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

/// Declares an enum of fixed words. It reads them in any letter case, and a refusal lists them.
macro_rules! words {
    ($(#[$doc:meta])* $type:ident, $what:literal: $($variant:ident = $word:literal,)*) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $type { $($variant,)* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let typed = |word: &Self| word.as_str().eq_ignore_ascii_case(text.trim());
                Self::ALL.iter().copied().find(typed).ok_or_else(|| {
                    let (text, all) =
                        ($crate::suggest::quoted(text), $crate::suggest::listed(Self::ALL));
                    $crate::Error::invalid_argument(format!(
                        "{text} is not {}. Write one of {all}.", $what
                    ))
                })
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        $crate::schema::parsed_from_text!($type);
    };
}

pub(crate) use words;
