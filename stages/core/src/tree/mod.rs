//! YAML as a tree of raw scalars with positions.
//!
//! A scalar gets its type only from the field that reads it, so `1.10` stays a label where a label is
//! wanted. Two conveniences come with every `Vec` field: a single value stands for a list of one, and
//! `{from, to, step}` for a list of numbers. Every struct refuses unknown fields. `#[serde(untagged)]`
//! and `flatten` do not work here, as they would have to guess types: use [`Shape`].

mod de;
mod range;
mod shape;
mod yaml;

use std::sync::Arc;

pub use de::{Reading, missing, read, read_leniently};
pub use shape::{Label, Shape};
pub use yaml::{MAX_DEPTH, MAX_NODES, parse, parse_argument};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// Both count from 1.
    File { line: usize, column: usize },
    /// Within the `--set` argument with this index.
    Argument(usize),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: Arc<str>,
    pub quoted: bool,
    /// Whether the text begins with something typed on the command line. A path is then relative to the
    /// current folder.
    pub from_command_line: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Arc<str>,
    pub place: Place,
    pub value: Node,
}

impl Node {
    pub fn scalar(text: impl Into<Arc<str>>, place: Place) -> Self {
        let from_command_line = matches!(place, Place::Argument(_));
        Node { place, body: Body::Scalar(Scalar { text: text.into(), quoted: false, from_command_line }) }
    }

    pub fn text(&self) -> Option<&str> {
        if let Body::Scalar(scalar) = &self.body { Some(&scalar.text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.body, Body::Scalar(scalar) if !scalar.quoted && matches!(&*scalar.text, "" | "~" | "null"))
    }

    /// A mapping's entries; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        if let Body::Map(entries) = &self.body { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| *entry.key == *key).map(|entry| &entry.value)
    }

    /// The child that one step of a dotted path names: a key, or a position in a list.
    pub fn child(&self, step: &str) -> Option<&Node> {
        match &self.body {
            Body::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => self.get(step),
        }
    }

    /// The place of as much of a dotted path as the tree has.
    pub fn place_of(&self, path: &str) -> Place {
        let (mut node, mut place) = (self, self.place);
        for step in path.split('.') {
            let Some(child) = node.child(step) else { break };
            place = node.entries().iter().find(|entry| *entry.key == *step).map_or(child.place, |entry| entry.place);
            node = child;
        }
        place
    }

    /// How many nodes the tree has, and how deep they nest.
    pub fn extent(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), child: &Node| {
            let (child_size, child_depth) = child.extent();
            (size + child_size, depth.max(child_depth + 1))
        };
        match &self.body {
            Body::Scalar(_) => (1, 1),
            Body::List(items) => items.iter().fold((1, 1), add),
            Body::Map(entries) => entries.iter().map(|entry| &entry.value).fold((1, 1), add),
        }
    }

    /// What the node is, for messages.
    pub fn describe(&self) -> String {
        match &self.body {
            Body::Scalar(scalar) if scalar.text.is_empty() => "nothing".into(),
            Body::Scalar(scalar) => format!("`{}`", scalar.text),
            Body::List(_) => "a list".into(),
            Body::Map(_) => "a mapping".into(),
        }
    }
}
