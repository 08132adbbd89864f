//! A lock file's text: YAML whose values are JSON. Cells stand in the order of their names, each in a
//! paragraph of its own and with no times, so that edits to different cells merge.

use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

use serde_json::Value as Json;
use shmake_core::Problem;
use shmake_core::tree::{self, Body, Node, Place};

use super::Lock;

const HEADING: &str = "# Written by `shmake lock`.";
const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;

impl Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| Json::from(text);
        let is_given = |value: &Json| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
        writeln!(f, "{HEADING} After a merge conflict, run that again.\nformat: {FORMAT}\ncells:")?;
        for (name, entry) in &self.0 {
            writeln!(f, "\n  {}:\n    settings:", quoted(name))?;
            let settings = serde_json::to_value(&entry.settings).map_err(|_| fmt::Error)?;
            for (field, value) in settings.as_object().into_iter().flatten().filter(|(_, value)| is_given(value)) {
                writeln!(f, "      {field}: {value}")?;
            }
            writeln!(f, "    made: {}\n    digest: \"{}\"\n    keys:", Json::from(&entry.made[..]), entry.digest)?;
            entry.keys.iter().try_for_each(|key| writeln!(f, "      - \"{key}\""))?;
            if !entry.scores.is_empty() {
                writeln!(f, "    scores:")?;
            }
            entry
                .scores
                .iter()
                .try_for_each(|(name, &value)| writeln!(f, "      {}: {}", quoted(name), Json::from(value)))?;
        }
        Ok(())
    }
}

fn json(node: &Node) -> Json {
    match &node.body {
        Body::Scalar(_) if node.is_null() => Json::Null,
        Body::Scalar(scalar) if scalar.quoted => Json::from(&*scalar.text),
        Body::Scalar(scalar) => scalar.text.parse().unwrap_or_else(|_| Json::from(&*scalar.text)),
        Body::List(items) => items.iter().map(json).collect(),
        Body::Map(entries) => entries.iter().map(|entry| (&*entry.key, json(&entry.value))).collect(),
    }
}

impl Lock {
    /// Whether a file is one of ours, perhaps with a merge conflict, and not another tool's of the same name.
    pub fn is_at(path: &Path) -> bool {
        let mut start = Vec::new();
        let _ = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
        encoding_rs::UTF_8.decode(&start).0.contains(HEADING)
    }

    /// An empty file pins nothing, as when git is asked for a lock file that a branch does not have yet.
    pub fn read(path: &Path) -> Result<Lock, Problem> {
        let mend = "`shmake lock STUDY` writes a lock file";
        let unread = |error: std::io::Error| Problem::new(error.to_string()).hint(mend);
        let wrong = |place: Option<Place>, cause: &str| {
            let line = if let Some(Place::File { line, .. }) = place { format!(":{line}") } else { String::new() };
            Problem::new(format!("{}{line}: {cause}", path.display())).hint(mend)
        };
        if fs_err::metadata(path).map_err(unread)?.len() > MAX_BYTES {
            return Err(wrong(None, "it is too large to be a lock file"));
        }
        let bytes = fs_err::read(path).map_err(unread)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if text.trim().is_empty() {
            return Ok(Lock::default());
        }
        if let Some(at) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Err(wrong(Some(Place::File { line: at + 1, column: 1 }), "it holds a merge conflict"));
        }
        let root = tree::parse(&text).map_err(|(_, problems)| wrong(problems[0].place, &problems[0].message))?;
        match root.get("format").and_then(|format| json(format).as_u64()) {
            Some(FORMAT) => {}
            Some(_) => return Err(wrong(None, "it has the format of a later release").hint("update shmake")),
            None => return Err(wrong(None, "it is not a lock file of shmake")),
        }
        let cells = root.get("cells").map_or(&[][..], Node::entries).iter().map(|cell| {
            let entry = serde_json::from_value(json(&cell.value));
            Ok((cell.key.to_string(), entry.map_err(|error| wrong(Some(cell.place), &error.to_string()))?))
        });
        cells.collect::<Result<_, _>>().map(Lock)
    }
}
