use std::borrow::Cow;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

/// A path or pattern as the user typed it. Where a file lies never enters a key, so this serialises
/// as a constant; the file's content enters through [`crate::Stage::files`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename = "$path")]
pub struct UserPath(String, bool);

impl UserPath {
    /// A path that starts at the study's folder.
    pub fn new(text: impl Into<String>) -> Self {
        UserPath(text.into(), false)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The folder that the path starts from: the study's, or the current one if it came from `--set`.
    pub fn base<'a>(&self, study_folder: &'a Path) -> &'a Path {
        if self.1 { Path::new("") } else { study_folder }
    }

    pub fn resolve(&self, study_folder: &Path) -> PathBuf {
        self.base(study_folder).join(&self.0)
    }
}

impl Serialize for UserPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("a file")
    }
}

impl JsonSchema for UserPath {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "path".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "path"})
    }
}
