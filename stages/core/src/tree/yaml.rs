//! Builds the tree from the parser's events.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::{Body, Entry, Node, Place, Scalar};
use crate::Problem;

/// Limits on a tree, with aliases and `${...}` expanded.
pub const MAX_NODES: usize = 1_000_000;
pub const MAX_DEPTH: usize = 64;

/// Parses a document. Slips that leave the tree usable, such as a duplicate key, come with it.
pub fn parse(text: &str) -> Result<Node, (Option<Node>, Vec<Problem>)> {
    build(text, None)
}

/// Parses the value of the `--set` argument with this index. Only lists, mappings and quoted text are
/// read as YAML, so that a path may hold `#` or `: `.
pub fn parse_argument(text: &str, index: usize) -> Result<Node, Vec<Problem>> {
    if text.starts_with(['[', '{', '"', '\'']) {
        build(text, Some(index)).map_err(|(_, problems)| problems)
    } else {
        Ok(Node::scalar(text, Place::Argument(index)))
    }
}

fn build(text: &str, argument: Option<usize>) -> Result<Node, (Option<Node>, Vec<Problem>)> {
    let mut builder = Builder { argument, ..Builder::default() };
    let fatal = builder.consume(text).err();
    let root = builder.root.unwrap_or_else(|| Node::scalar("", Place::File { line: 1, column: 1 }));
    let mut problems = builder.problems;
    match fatal {
        None if problems.is_empty() => Ok(root),
        None => Err((Some(root), problems)),
        Some(fatal) => {
            problems.push(fatal);
            Err((None, problems))
        }
    }
}

/// A list or mapping whose end has not come yet. A mapping's keys and values alternate in `items`.
struct Open {
    place: Place,
    anchor: usize,
    items: Vec<Node>,
}

#[derive(Default)]
struct Builder {
    argument: Option<usize>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    nodes: usize,
    anchored: usize,
    root: Option<Node>,
    problems: Vec<Problem>,
}

impl Builder {
    fn place(&self, line: usize, column: usize) -> Place {
        self.argument.map_or(Place::File { line, column: column + 1 }, Place::Argument)
    }

    fn consume(&mut self, text: &str) -> Result<(), Problem> {
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| self.syntax(&error, text))?;
            let place = self.place(span.start.line(), span.start.col());
            match event {
                Event::Scalar { value, style, anchor_id, .. } => {
                    let quoted = !matches!(style, ScalarStyle::Plain { .. });
                    let text = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { &*value };
                    let scalar = Scalar { text: text.into(), quoted, from_command_line: self.argument.is_some() };
                    self.grow((1, 1), place)?;
                    self.add(Node { place, body: Body::Scalar(scalar) }, anchor_id)?;
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    self.grow((1, 1), place)?;
                    self.open.push(Open { place, anchor: anchor_id, items: Vec::new() });
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Open { place, anchor, items } = self.open.pop().expect("the parser pairs starts and ends");
                    let body = if matches!(event, Event::SequenceEnd { .. }) {
                        Body::List(items)
                    } else {
                        self.mapping(items)
                    };
                    self.add(Node { place, body }, anchor)?;
                }
                Event::Alias { anchor_id, .. } => {
                    let circular =
                        || Problem::new("this alias is inside what it refers to").hint("move it out").at(place);
                    let node = self.anchors.get(&anchor_id).ok_or_else(circular)?.clone();
                    self.grow(node.extent(), place)?;
                    self.add(node, 0)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn grow(&mut self, (size, depth): (usize, usize), place: Place) -> Result<(), Problem> {
        self.nodes += size;
        let message = if self.nodes > MAX_NODES {
            format!("the study holds more than {MAX_NODES} values, aliases expanded")
        } else if self.open.len() + depth > MAX_DEPTH {
            format!("the study nests deeper than {MAX_DEPTH} levels")
        } else {
            return Ok(());
        };
        Err(Problem::new(message).hint("split it, or move long tables into files").at(place))
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            // Anchors within anchors would otherwise hold many copies of the tree.
            self.anchored += node.extent().0;
            if self.anchored > 2 * MAX_NODES {
                self.grow((self.anchored, 0), node.place)?;
            }
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(open) => open.items.push(node),
            None if self.root.is_none() => self.root = Some(node),
            None if node.is_null() => {}
            None => {
                return Err(Problem::new("a study is one YAML document").hint("remove the `---` above").at(node.place));
            }
        }
        Ok(())
    }

    fn mapping(&mut self, items: Vec<Node>) -> Body {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
        let mut items = items.into_iter();
        while let Some((key, value)) = items.next().zip(items.next()) {
            let place = key.place;
            let Body::Scalar(Scalar { text: key, quoted, .. }) = key.body else {
                self.problems.push(Problem::new("a key must be plain text").hint(QUOTE_HINT).at(place));
                continue;
            };
            if &*key == "<<" && !quoted {
                merged.extend(if let Body::List(sources) = value.body { sources } else { vec![value] });
            } else if let Some(first) = seen.get(&key) {
                let hint = match first {
                    Place::File { line, .. } => format!("it is also on line {line}; keep one"),
                    Place::Argument(_) => "keep one".into(),
                };
                self.problems.push(Problem::new(format!("duplicate key `{key}`")).hint(hint).at(place));
            } else {
                seen.insert(key.clone(), place);
                entries.push(Entry { key, place, value });
            }
        }
        for source in merged {
            let Body::Map(inherited) = source.body else {
                self.problems
                    .push(Problem::new("`<<` merges mappings").hint("give it an alias of one").at(source.place));
                continue;
            };
            entries.extend(inherited.into_iter().filter(|entry| seen.insert(entry.key.clone(), entry.place).is_none()));
        }
        Body::Map(entries)
    }

    fn syntax(&self, error: &ScanError, text: &str) -> Problem {
        let (mut line, mut column) = (error.marker().line(), error.marker().col());
        // A tab that follows a plain value is reported at that value.
        let is_tabbed = |text: &str| text.trim_start_matches(' ').starts_with('\t');
        if error.info().contains("tab")
            && let Some(ahead) = text.lines().skip(line.saturating_sub(1)).position(is_tabbed)
        {
            (line, column) = (line + ahead, 0);
        }
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or("");
        let in_flow = source.char_indices().any(|(at, c)| c == '{' && at > 0 && !source[..at].ends_with([' ', '[']));
        let hint = if is_tabbed(source) {
            "indent with spaces, not tabs"
        } else if in_flow {
            QUOTE_HINT
        } else if source.contains(['*', '{', '[']) {
            "check that brackets are closed, and put quotes around text that begins with `*`, `{` or `[`"
        } else {
            "check the indentation and the colons on this line and the one before"
        };
        Problem::new(format!("this is not valid YAML: {}", error.info())).hint(hint).at(self.place(line, column))
    }
}

const QUOTE_HINT: &str = "inside {...} and [...], YAML needs text with braces quoted: \"${name}\"";
