//! The steps that an exported model carries: which of its study's stages they are, and how they are read back.

use serde_json::{Map, Value, json};
use shmake_core::tree::{self, Body, Node};
use shmake_core::{Context, Data, Error, Parsed, Problem, Result, Work};
use shmake_data::Layout;
use shmake_learn::{Fitted, Origin, Step};

use crate::kinds;
use crate::run::Engine;
use crate::study::{Cell, CellId};

/// How the rows of a `train` cell that is up to date were made.
pub fn of(engine: &Engine, trained: CellId, fold: usize, cx: &dyn Context) -> Result<Origin> {
    let graph = &engine.study.graph;
    let ((cells, joined), split) = (engine.study.route(trained), graph[trained].split.expect("a model has a split"));
    let results = engine.status(&engine.study.closure(&[trained]))?.results;
    let data = |cell: CellId| Ok::<Data, Error>(engine.data(results.get(&cell).ok_or(Error::Damaged)?));
    let (source, records) = (&graph[cells[0]], data(cells[0])?);
    let Layout { channels, axis, .. } = records.layout().cloned().ok_or_else(|| {
        Problem::new(format!("the model's rows come from `{}`, which has no records", source.name))
            .hint("train on signals, or on a table that is made from them")
    })?;

    let mut route = Route { made: vec!["start".into(), "end".into()], ..Route::default() };
    for &[before, after] in cells[..cells.len() - 1].array_windows() {
        let labels = |cell| Ok::<_, Error>(data(cell)?.layout().map_or(Vec::new(), |layout| layout.labels.clone()));
        let (old, mut added) = (labels(before)?, labels(after)?);
        added.retain(|label| !old.contains(label));
        route.pass(&graph[after], added);
    }
    let load = match source.about.name {
        "load" => reading(source.parsed.fields.clone()),
        _ => fields(json!({"channels": Vec::from_iter(channels.iter().map(|channel| &channel.name))})),
    };
    let folds = data(split)?.split()?.folds;
    Ok(Origin {
        load,
        channels,
        axis,
        steps: route.steps,
        joined: joined.map(data).transpose()?.and_then(|data| data.layout().cloned()),
        obstacle: route.obstacle,
        fitted: Fitted::new(&records, &folds[fold], graph[split].grouping(), cx)?,
    })
}

/// Those of `load`'s fields that say how a new file is read. Labels within a file stay, since they tell its arrays apart.
fn reading(mut load: Map<String, Value>) -> Map<String, Value> {
    let labels = load.contains_key("labels_from").then_some("labels");
    let of_the_study = ["labels_from", "start_time", "day_first", "skip_unreadable"];
    load.retain(|name, _| !of_the_study.contains(&&**name) && Some(&**name) != labels);
    load
}

#[derive(Default)]
struct Route {
    steps: Vec<Step>,
    obstacle: Option<String>,
    /// The columns that the steps give to the rows of any file.
    made: Vec<String>,
    /// Labels that a table gave to each channel's rows.
    of_channels: Vec<String>,
}

impl Route {
    /// Takes in the next cell, which adds these labels.
    fn pass(&mut self, cell: &Cell, added: Vec<String>) {
        let own = &cell.parsed.fields;
        let step = |kind: &str, fields| {
            let version = kinds::find(kind).expect("the kind exists").about.version;
            Step { kind: kind.into(), version, fields, transforms: cell.transforms() }
        };
        match cell.about.name {
            // Its copies are for training, and it keeps the original as it is.
            "augment-noise" => {}
            // But for a slice, of which the original is the middle one.
            "augment" if own["slice"].is_null() => {}
            "augment" => self.steps.extend([
                step("augment", fields(json!({"slice": own["slice"]}))),
                step("select", fields(json!({"where": {"variant": 0}}))),
            ]),
            // It changes no sample.
            "join" if own["by"].as_array().is_some_and(|by| by.contains(&json!("channel"))) => {
                self.of_channels.extend(added)
            }
            "join" => {}
            // A label picks the records of the study, but `channel` or `start` picks within each record.
            "select" => {
                let conditions = cell.node.get("where").map_or(&[][..], Node::entries);
                if let Some(label) =
                    conditions.iter().find(|entry| self.of_channels.iter().any(|label| **label == *entry.key))
                {
                    self.block(cell, &format!("picks channels by `{}`, which comes from a table", label.key));
                }
                let within = conditions.iter().filter(|entry| self.made.iter().any(|column| **column == *entry.key));
                let within: Map<_, _> = within.map(|entry| (entry.key.to_string(), written(&entry.value))).collect();
                if !within.is_empty() || own["channels"] != json!([]) {
                    self.steps.push(step("select", fields(json!({"where": within, "channels": own["channels"]}))));
                }
            }
            kind => {
                let step = step(kind, own.clone());
                if kind == "sdc" {
                    self.block(cell, "compares each record with the baseline records of its own specimen");
                } else if kind == "command" {
                    self.block(cell, "runs a program, which a model's file never does");
                } else if !restore(&step).is_ok_and(|again| again.fields == *own) {
                    self.block(cell, "needs more than the one record");
                }
                self.steps.push(step);
                self.made.extend(added);
            }
        }
    }

    fn block(&mut self, cell: &Cell, reason: &str) {
        self.obstacle.get_or_insert_with(|| format!("`{}` ({}) {reason}", cell.name, cell.about.name));
    }
}

fn fields(object: Value) -> Map<String, Value> {
    serde_json::from_value(object).expect("it is written as an object")
}

/// A filter's resolved form cannot be read back, so it is kept as the study spells it.
fn written(node: &Node) -> Value {
    match &node.body {
        _ if node.is_null() => Value::Null,
        Body::Scalar(scalar) => (*scalar.text).into(),
        Body::List(items) => items.iter().map(written).collect(),
        Body::Map(entries) => entries.iter().map(|entry| (&*entry.key, written(&entry.value))).collect(),
    }
}

/// Reads a stage of this kind from its resolved fields, and from `entries` in place of some.
pub fn stage(
    kind: &str,
    fields: &Map<String, Value>,
    entries: Vec<tree::Entry>,
) -> std::result::Result<Parsed, Problem> {
    let first = |mut problems: Vec<Problem>| problems.swap_remove(0);
    let mut node = tree::parse(&json!(fields).to_string()).map_err(|(_, problems)| first(problems))?;
    if let Body::Map(own) = &mut node.body {
        own.retain(|old| entries.iter().all(|new| new.key != old.key));
        own.extend(entries);
    }
    (kinds::find(kind)?.restore)(&node).map_err(first)
}

/// A step that treats each record alone. A model's file is somebody else's data, so no other is ever run.
pub fn restore(step: &Step) -> std::result::Result<Parsed, Problem> {
    let (Step { kind, version, fields, .. }, ours) = (step, kinds::find(&step.kind)?.about.version);
    if *version != ours {
        let problem = Problem::new(format!(
            "the model's rows went through version {version} of `{kind}`, and this shmake has {ours}"
        ));
        return Err(problem.hint("use the release that exported it, or train it again"));
    }
    let refusal = Problem::new(format!("`{kind}` cannot be a step of a model")).hint("export the model again");
    let parsed = if kind == "command" { return Err(refusal) } else { stage(kind, fields, Vec::new())? };
    let is_alone = matches!(parsed.stage.work(), Work::Rows(_) | Work::Tables(_)) && parsed.stage.files().is_empty();
    if is_alone { Ok(parsed) } else { Err(refusal) }
}
