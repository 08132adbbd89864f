use std::fmt;

use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::tree::{self, Node};
use crate::{Check, Outline, Problem, Stage};

/// What a stage gives, and so where it can be an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Signals,
    Split,
    Predictions,
    Table,
    Structure,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Signals => "signals",
            Type::Split => "a split",
            Type::Predictions => "predictions",
            Type::Table => "a table",
            Type::Structure => "a structure",
        })
    }
}

/// What a kind does with the matrix axes of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gather {
    /// It has one input, and one cell for each of that input's.
    Nothing,
    /// It takes together the cells that differ only in the axes named in `over`.
    Over,
    /// It takes every cell of every input, and sees their stages' names.
    All,
}

/// The facts about a kind that its parameters do not hold.
#[derive(Clone, Copy, Debug)]
pub struct About {
    pub name: &'static str,
    /// Raised whenever the same parameters and inputs would give another result.
    pub version: u32,
    /// The types that `input` takes; empty if the kind has no input.
    pub takes: &'static [Type],
    pub gives: Type,
    /// Whether the kind has a `split` field and runs per fold.
    pub per_fold: bool,
    /// Whether the kind has a `model` field. After its own input it then gets that stage, its split, and the
    /// stages that load or simulate the records of its own input and of the model's. The split comes with the
    /// columns that it is `by` as its cell. If `model` names a file, it is a parameter, and only the source of the
    /// input follows, with the kind and the fields of each stage that `transforms` it as its cell.
    /// Last come the inputs of any `concat-channels` that the rows passed through.
    pub applies_model: bool,
    /// Whether it changes what the samples mean, so that signals for a model must pass through it as the
    /// training rows did.
    pub transforms: bool,
    pub gather: Gather,
}

impl About {
    pub const fn new(name: &'static str, version: u32, takes: &'static [Type], gives: Type) -> Self {
        About {
            name,
            version,
            takes,
            gives,
            per_fold: false,
            applies_model: false,
            transforms: false,
            gather: Gather::Nothing,
        }
    }

    /// A kind that turns signals into signals.
    pub const fn signals(name: &'static str, version: u32) -> Self {
        About::new(name, version, &[Type::Signals], Type::Signals)
    }

    /// Whether a `model` field names an exported file. A stage's name cannot end so.
    pub fn is_model_file(name: &str) -> bool {
        name.to_lowercase().ends_with(".safetensors")
    }

    /// The fields that the engine reads for this kind, as opposed to its parameters.
    pub fn wiring(&self) -> Vec<&'static str> {
        let optional = [
            ("input", !self.takes.is_empty()),
            ("split", self.per_fold),
            ("model", self.applies_model),
            ("over", self.gather == Gather::Over),
        ];
        ["kind", "matrix", "seed", "slurm"]
            .into_iter()
            .chain(optional.into_iter().filter(|field| field.1).map(|field| field.0))
            .collect()
    }
}

/// A stage whose parameters have been read and checked.
pub struct Parsed {
    pub stage: Box<dyn Stage>,
    /// The resolved parameters, as they enter the key.
    pub fields: serde_json::Map<String, serde_json::Value>,
    pub outline: Outline,
    pub notes: Vec<String>,
}

/// A kind with its parameter type erased, so that kinds can stand in one list.
#[derive(Clone, Copy)]
pub struct Kind {
    pub about: About,
    pub schema: fn() -> Schema,
    /// Reads a stage's mapping, passing over its wiring, given what is known of its input.
    pub parse: fn(&Node, Outline) -> Result<Parsed, Vec<Problem>>,
    /// Reads [`Parsed::fields`] back. They spell out every default, so none is refused for having no effect.
    pub restore: fn(&Node) -> Result<Parsed, Vec<Problem>>,
}

impl Kind {
    pub fn of<S: Stage + Serialize + DeserializeOwned + JsonSchema + 'static>() -> Self {
        Kind {
            about: S::about(),
            schema: || schemars::schema_for!(S),
            parse: |node, input| {
                let given = node.entries().iter().filter(|entry| !entry.value.is_null());
                let given = given.map(|entry| entry.key.to_string()).collect();
                parse::<S>(node, Check { input, given, ..Check::default() })
            },
            restore: |node| parse::<S>(node, Check::default()),
        }
    }
}

fn parse<S>(node: &Node, mut check: Check) -> Result<Parsed, Vec<Problem>>
where
    S: Stage + Serialize + DeserializeOwned + JsonSchema + 'static,
{
    let mut wiring = S::about().wiring();
    wiring.retain(|&field| field != "model" || !node.get(field).and_then(Node::text).is_some_and(About::is_model_file));
    let tree::Reading { value, mut problems, excused } = tree::read_leniently::<S>(node, &wiring);
    let Some(mut stage) = value else {
        // Serde names only the first missing field; the schema knows them all.
        let schema = schemars::schema_for!(S);
        let required = schema.get("required").and_then(|names| names.as_array()).into_iter().flatten();
        for name in required.filter_map(|name| name.as_str()) {
            let problem = tree::missing(name).at(node.place);
            let known = excused.iter().any(|field| field == name)
                || problems.iter().any(|other| other.message == problem.message);
            if node.get(name).is_none() && !known {
                problems.push(problem);
            }
        }
        return Err(problems);
    };
    let outline = stage.check(&mut check);
    // A field that could not be read fell back to its default, which the user has not asked for.
    let is_excused = |field: &str| excused.iter().any(|name| field.split('.').next() == Some(name));
    problems.extend(check.problems.into_iter().filter(|problem| !problem.field.as_deref().is_some_and(is_excused)));
    if !problems.is_empty() {
        return Err(problems);
    }
    let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(&stage) else {
        unreachable!("a kind's parameters are a struct with named fields");
    };
    Ok(Parsed { stage: Box::new(stage), fields, outline, notes: check.notes })
}
