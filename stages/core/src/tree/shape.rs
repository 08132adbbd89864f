use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

/// A field that is read by the shape it is written in. A range counts as a list. Convert it with
/// `#[serde(from = "Shape<..>")]`, so that two spellings of one meaning give one key.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename = "$shape")]
pub enum Shape<S, L, M> {
    Scalar(S),
    List(L),
    Map(M),
}

impl<S: Serialize, L: Serialize, M: Serialize> Serialize for Shape<S, L, M> {
    fn serialize<T: Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
        match self {
            Shape::Scalar(scalar) => scalar.serialize(serializer),
            Shape::List(list) => list.serialize(serializer),
            Shape::Map(map) => map.serialize(serializer),
        }
    }
}

impl<S: JsonSchema, L: JsonSchema, M: JsonSchema> JsonSchema for Shape<S, L, M> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{} or {} or {}", S::schema_name(), L::schema_name(), M::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut shapes =
            vec![generator.subschema_for::<S>(), generator.subschema_for::<L>(), generator.subschema_for::<M>()];
        shapes.dedup();
        json_schema!({"anyOf": shapes})
    }
}

/// A value of a label column, as written: `no`, `007` and `1.10` stay what they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Label(pub String);

impl std::ops::Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for Label {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "label".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"], "format": "label"})
    }
}
