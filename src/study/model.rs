//! What the stages that train, apply and score models must know of the stages before them.

use petgraph::graph::DiGraph;
use shmake_core::tree::{self, Body, Entry, Node, Place};
use shmake_core::{Problem, Type};
use shmake_learn::Baseline;

use super::{Cell, CellId, Link, Study};

type Graph = DiGraph<Cell, ()>;

/// A cell and the signals and tables that it derives from, the source first.
fn ancestry(graph: &Graph, cell: CellId) -> Vec<CellId> {
    let has_rows = |&input: &CellId| matches!(graph[input].about.gives, Type::Signals | Type::Table);
    let parent = |&cell: &CellId| Some(graph[cell].inputs.first()?.cell).filter(has_rows);
    let mut cells: Vec<CellId> = std::iter::successors(Some(cell), parent).collect();
    cells.reverse();
    cells
}

/// The input of the `concat-channels` in an ancestry.
fn joined(graph: &Graph, ancestry: &[CellId]) -> Option<CellId> {
    ancestry.array_windows().find(|[_, cell]| graph[*cell].about.name == "concat-channels").map(|[input, _]| *input)
}

impl Study {
    /// What can mislead in a cell for the way that it is wired, which no stage sees on its own.
    pub fn caution(&self, cell: CellId) -> Option<&str> {
        let cell = &self.graph[cell];
        let by = self.graph[cell.split?].parsed.fields.get("by")?;
        let steps = ancestry(&self.graph, cell.inputs.first()?.cell);
        let mut uncut = steps.iter().map(|&step| self.graph[step].about.name).take_while(|&kind| kind != "window");
        let reaches = uncut.any(|kind| matches!(kind, "filter" | "resample"));
        let cuts_records = matches!(by[0].as_str(), Some("time" | "window"));
        if cuts_records && steps.iter().any(|&step| self.graph[step].about.name == "command") {
            return Some(
                "a `command` sees whole records, which the split then cuts, so whatever its program takes from other \
                 rows or samples of a record leaks from test to training; split by record",
            );
        }
        (reaches && cuts_records).then_some(
            "a `filter` or `resample` runs over whole records, which the split then cuts, so test samples near a cut \
             reach the training rows; put it after `window`, or split by record",
        )
    }

    /// A cell's [`ancestry`], and where its channels are [`joined`].
    pub fn route(&self, cell: CellId) -> (Vec<CellId>, Option<CellId>) {
        let cells = ancestry(&self.graph, cell);
        let joined = joined(&self.graph, &cells);
        (cells, joined)
    }
}

impl Cell {
    /// Whether rows for a model must pass through this cell as the training rows did.
    pub fn transforms(&self) -> bool {
        self.about.transforms || self.about.gives == Type::Table
    }

    /// The labels whose values a split keeps on one side. There are none if it only keeps records or spans whole.
    pub fn grouping(&self) -> Vec<String> {
        let by = self.parsed.fields["by"].as_array().into_iter().flatten();
        let by: Vec<String> = by.filter_map(|column| Some(column.as_str()?.to_owned())).collect();
        let is_word = self.about.name == "split" && (by == ["time"] || by == ["window"]);
        if is_word || by.iter().any(|column| column == "record") { Vec::new() } else { by }
    }
}

/// What follows the rows and the trained stage, if there is one, among the inputs of a stage that applies a model. It
/// is an error if the rows have not been transformed as the training rows were.
pub fn further_inputs(graph: &Graph, inputs: &[Link]) -> Result<Vec<Link>, Problem> {
    let link = |cell, values| Link { cell, source: String::new(), values };
    let steps =
        |cells: &[CellId]| Vec::from_iter(cells.iter().map(|&cell| &graph[cell]).filter(|cell| cell.transforms()));
    let ours = ancestry(graph, inputs[0].cell);
    let Some(&Link { cell: model, .. }) = inputs.get(1) else {
        let step = |cell: &Cell| (cell.about.name.to_owned(), serde_json::json!(cell.parsed.fields).to_string());
        let source = link(ours[0], steps(&ours).into_iter().map(step).collect());
        return Ok([source].into_iter().chain(joined(graph, &ours).map(|cell| link(cell, Vec::new()))).collect());
    };
    let theirs = ancestry(graph, model);
    let (our_steps, their_steps) = (steps(&ours), steps(&theirs));
    // Each `track` numbers the modes in its own way.
    let meaning = |step: Option<&&'_ Cell>| {
        step.map(|cell| {
            (cell.about.name, cell.parsed.fields.clone(), (cell.about.name == "track").then(|| cell.name.clone()))
        })
    };
    let pairs = (0..our_steps.len().max(their_steps.len())).map(|at| (our_steps.get(at), their_steps.get(at)));
    if let Some((ours, theirs)) = pairs.into_iter().find(|&(ours, theirs)| meaning(ours) != meaning(theirs)) {
        let name = |step: Option<&&Cell>| {
            step.map_or("nothing".into(), |cell| format!("`{}` ({})", cell.name, cell.about.name))
        };
        let message =
            format!("the input passes through {} where the training rows passed through {}", name(ours), name(theirs));
        return Err(Problem::new(message).hint("give it the same stages that change the samples, with the same fields"));
    }
    let split = graph[model].split.expect("a model is trained under a split");
    let by = graph[split].grouping().into_iter().map(|column| ("by".to_owned(), column)).collect();
    let joined = joined(graph, &ours).zip(joined(graph, &theirs)).into_iter().flat_map(<[CellId; 2]>::from);
    let others = [ours[0], theirs[0]].into_iter().chain(joined).map(|cell| link(cell, Vec::new()));
    Ok([link(split, by)].into_iter().chain(others).collect())
}

/// Where a param, an axis or `--set` puts a baseline in a network's place, removes the network's settings from `node`.
/// `written` is the stage's mapping before that was filled in.
pub fn pass_over_settings(written: &Node, node: &mut Node) {
    let is_filled = |model: &Node| {
        matches!(model.place, Place::Argument(_)) || model.text().is_some_and(|text| text.contains("${"))
    };
    let baseline = node.get("model").and_then(Node::text).and_then(Baseline::named);
    let is_train = node.get("kind").and_then(Node::text) == Some("train");
    if let (Some(baseline), Body::Map(entries)) =
        (baseline.filter(|_| is_train && written.get("model").is_some_and(is_filled)), &mut node.body)
    {
        entries.retain(|entry| {
            !(baseline.idle_fields().contains(&&*entry.key) || (&*entry.key == "seed" && baseline.is_trivial()))
        });
    }
}

/// Gives `node` the fields whose defaults depend on what its inputs are.
pub fn fill_in(graph: &Graph, kind: &str, inputs: &[CellId], node: &mut Node) -> Result<(), Problem> {
    match (kind, inputs) {
        ("train", &[input]) => features(graph, input, node)?,
        ("evaluate", _) => {
            let trivial = inputs.iter().filter(|&&input| is_trivial(graph, input)).map(|&input| &*graph[input].name);
            by_default(node, "baselines", &Vec::from_iter(trivial));
        }
        _ => {}
    }
    Ok(())
}

/// Only the kind that made a table knows which of its columns were measured. Any other may be a label.
fn features(graph: &Graph, input: CellId, node: &mut Node) -> Result<(), Problem> {
    let has_features =
        |node: &Node| node.get("features").is_some_and(|names| tree::read(names) != Ok(Vec::<String>::new()));
    let maker = &graph[input];
    if maker.about.gives != Type::Table {
        let problem = Problem::new("`features` has no effect on signals").hint("pick channels with a `select` stage");
        return if has_features(node) { Err(problem.at(node.place_of("features"))) } else { Ok(()) };
    }
    match maker.about.name {
        "modal" => {
            by_default(node, "features", &["frequency", "damping"]);
            by_default(node, "across", &["mode"]);
        }
        "track" => by_default(node, "features", &["frequency_#", "damping_#"]),
        "embed" => {
            let problem = Problem::new(format!("`{}` places each row by all the others, test rows too", maker.name));
            return Err(problem.hint("train on its signals instead").at(node.place_of("input")));
        }
        "detect" => {
            let message = format!("`{}` is fitted on its baseline, which can hold test rows", maker.name);
            return Err(Problem::new(message).hint("train on its input instead").at(node.place_of("input")));
        }
        _ => {}
    }
    if has_features(node) {
        return Ok(());
    }
    let problem = Problem::new(format!("`{}` gives a table, whose columns may hold labels", maker.name));
    Err(problem.hint("list the measured ones: `features: [rms, peak]`").at(node.place_of("input")))
}

/// Whether a cell's predictions come from trivial baselines alone.
fn is_trivial(graph: &Graph, cell: CellId) -> bool {
    let Cell { about, parsed, inputs, .. } = &graph[cell];
    if about.per_fold {
        return parsed.fields["model"].as_str().and_then(Baseline::named).is_some_and(Baseline::is_trivial);
    }
    let mut members = inputs.iter().filter(|link| graph[link.cell].about.gives == Type::Predictions).peekable();
    members.peek().is_some() && members.all(|link| is_trivial(graph, link.cell))
}

fn by_default(node: &mut Node, field: &str, values: &[&str]) {
    let (place, is_wanted) = (node.place, node.get(field).is_none() && !values.is_empty());
    let body = match values {
        [value] => Node::scalar(*value, place).body,
        _ => Body::List(values.iter().map(|&value| Node::scalar(value, place)).collect()),
    };
    if let (Body::Map(entries), true) = (&mut node.body, is_wanted) {
        entries.push(Entry { key: field.into(), place, value: Node { place, body } });
    }
}
