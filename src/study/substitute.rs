//! `${name}` and `${name.field}`.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use shmake_core::Problem;
use shmake_core::tree::{Body, Entry, MAX_DEPTH, MAX_NODES, Node, Scalar};

use super::matrix::Setting;

const MAX_TEXT: usize = 1 << 20;
/// The most values in all cells of a study together.
const MAX_VALUES: usize = 10_000_000;

/// The study's params. They may refer to each other, in any order.
pub struct Params {
    written: HashMap<Arc<str>, Node>,
    used: RefCell<HashSet<Arc<str>>>,
    /// What has been filled in so far, towards [`MAX_VALUES`].
    spent: Cell<usize>,
}

impl Params {
    pub fn new(section: Option<&Node>) -> Self {
        let written =
            section.map_or(&[][..], Node::entries).iter().map(|entry| (entry.key.clone(), entry.value.clone()));
        Params { written: written.collect(), used: RefCell::default(), spent: Cell::new(0) }
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.used.borrow().contains(name)
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    /// Refuses a study that would be too large with so many more values, and from then on everything.
    pub fn afford(&self, values: usize) -> Result<(), Vec<Problem>> {
        if self.spent().saturating_add(values) <= MAX_VALUES {
            return Ok(());
        }
        self.spent.set(self.spent().max(MAX_VALUES + 1));
        let problem = Problem::new(format!("the study holds more than {MAX_VALUES} values in all its cells"));
        Err(vec![problem.hint("sweep fewer values, or move long lists into files")])
    }

    /// `node` with every reference replaced. A matrix axis hides a param of its name.
    pub fn substitute(&self, node: &Node, axes: &[Setting]) -> Result<Node, Vec<Problem>> {
        self.afford(0)?;
        let pass = Pass { params: self, budget: Cell::new(MAX_NODES), problems: RefCell::default() };
        let node = pass.node(node, axes, &[], 0);
        // What was only passed over on the way to a field takes time, but no memory.
        self.spent.set(self.spent() + size(&node) + (MAX_NODES - pass.budget.get()) / 16);
        let problems = pass.problems.into_inner();
        if problems.is_empty() { self.afford(0).map(|()| node) } else { Err(problems) }
    }
}

/// How many values a tree is read as. A range counts in full, and a text as one more for every 16 bytes.
fn size(node: &Node) -> usize {
    let number = |name| node.get(name)?.text()?.parse::<f64>().ok();
    match (&node.body, number("from").zip(number("to"))) {
        (_, Some((from, to))) => 1 + (((to - from) / number("step").unwrap_or(1.0)) as usize).min(MAX_NODES),
        (Body::Scalar(scalar), _) => 1 + scalar.text.len() / 16,
        (Body::List(items), _) => 1 + items.iter().map(size).sum::<usize>(),
        (Body::Map(entries), _) => entries.iter().fold(1, |sum, entry| sum + entry.key.len() / 16 + size(&entry.value)),
    }
}

struct Pass<'a> {
    params: &'a Params,
    /// How many more nodes may be made.
    budget: Cell<usize>,
    problems: RefCell<Vec<Problem>>,
}

impl Pass<'_> {
    /// `within` holds the params whose values are being read, outermost first.
    fn node(&self, node: &Node, axes: &[Setting], within: &[&str], depth: usize) -> Node {
        let or_report = |result: Result<Node, Problem>, place| {
            result.unwrap_or_else(|problem| {
                self.problems.borrow_mut().push(problem.at(place));
                Node::scalar("", place)
            })
        };
        if self.budget.get() == 0 {
            return Node::scalar("", node.place);
        }
        self.budget.set(if depth > MAX_DEPTH { 0 } else { self.budget.get() - 1 });
        if self.budget.get() == 0 {
            let message =
                format!("with `${{...}}` filled in, this holds more than {MAX_NODES} values or {MAX_DEPTH} levels");
            return or_report(Err(Problem::new(message).hint("move long tables into files")), node.place);
        }
        let body = match &node.body {
            Body::Scalar(scalar) if scalar.text.contains("${") => {
                return or_report(self.scalar(node, scalar, axes, within, depth), node.place);
            }
            Body::Scalar(_) => return node.clone(),
            Body::List(items) => {
                Body::List(items.iter().map(|item| self.node(item, axes, within, depth + 1)).collect())
            }
            Body::Map(entries) => {
                let entry = |entry: &Entry| {
                    let key = self.node(&Node::scalar(entry.key.clone(), entry.place), axes, within, depth + 1);
                    let key = if let Body::Scalar(scalar) = key.body { scalar.text } else { entry.key.clone() };
                    Entry { key, place: entry.place, value: self.node(&entry.value, axes, within, depth + 1) }
                };
                Body::Map(entries.iter().map(entry).collect())
            }
        };
        Node { place: node.place, body }
    }

    fn scalar(
        &self,
        node: &Node,
        scalar: &Scalar,
        axes: &[Setting],
        within: &[&str],
        depth: usize,
    ) -> Result<Node, Problem> {
        let (mut text, mut rest) = (String::new(), &*scalar.text);
        let mut from_command_line = scalar.from_command_line;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                text.extend([before, "${"]);
                rest = after;
                continue;
            }
            let unclosed =
                || Problem::new("`${` is never closed").hint("write ${name}, or $${ for the characters themselves");
            let (path, after) = after.split_once('}').ok_or_else(unclosed)?;
            let value = self.lookup(path.trim(), axes, within, depth)?;
            let is_first = before.is_empty() && rest.len() == scalar.text.len();
            if (is_first && after.is_empty()) || self.budget.get() == 0 {
                return Ok(value);
            }
            let piece = match &value.body {
                Body::Scalar(piece) if piece.quoted || !piece.text.is_empty() => piece,
                Body::Scalar(_) => {
                    return Err(
                        Problem::new(format!("`{path}` has no value")).hint(format!("give it one: --set {path}=..."))
                    );
                }
                _ => {
                    let message = format!("`{path}` is {}, which cannot stand inside text", value.describe());
                    return Err(Problem::new(message).hint(format!("take one of its parts: ${{{path}.name}}")));
                }
            };
            if is_first {
                from_command_line = piece.from_command_line;
            }
            text.extend([before, &piece.text]);
            self.budget.set(self.budget.get().saturating_sub(piece.text.len() / 256).max(self.budget.get().min(1)));
            if text.len() > MAX_TEXT {
                self.budget.set(0);
                return Err(Problem::new(format!(
                    "with `${{...}}` filled in, this text is longer than {MAX_TEXT} bytes"
                )));
            }
            rest = after;
        }
        let scalar = Scalar { text: (text + rest).into(), quoted: true, from_command_line };
        Ok(Node { place: node.place, body: Body::Scalar(scalar) })
    }

    fn lookup(&self, path: &str, axes: &[Setting], within: &[&str], depth: usize) -> Result<Node, Problem> {
        let mut steps = path.split('.');
        let name = steps.next().unwrap_or("");
        let whole = if let Some(setting) = axes.iter().find(|setting| *setting.axis == *name) {
            self.budget.set(self.budget.get().saturating_sub(setting.value.extent().0).max(1));
            Node::clone(&setting.value)
        } else if let Some((name, written)) = self.params.written.get_key_value(name) {
            let within = [within, &[name]].concat();
            if within[..within.len() - 1].contains(&&**name) {
                return Err(Problem::new(format!("params refer to each other: {}", within.join(" -> ")))
                    .hint("give one of them a value"));
            }
            self.params.used.borrow_mut().insert(name.clone());
            self.node(written, &[], &within, depth + 1)
        } else {
            let mut known: Vec<&str> = self
                .params
                .written
                .keys()
                .chain(axes.iter().map(|setting| &setting.axis))
                .map(|name| &**name)
                .collect();
            known.sort();
            let problem = Problem::unknown("param or matrix axis", name, &known);
            return Err(if known.is_empty() { problem.hint("declare it under `params`") } else { problem });
        };
        let part = steps.try_fold(&whole, |node, step| {
            let keys = || node.entries().iter().map(|entry| entry.key.clone()).collect::<Vec<_>>();
            node.child(step).ok_or_else(|| Problem::unknown(&format!("field of `{name}`:"), step, &keys()))
        });
        part.cloned()
    }
}
