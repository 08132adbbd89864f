//! Reads how each stage is wired: its kind, its own matrix, and the stages it names.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use shmake_core::tree::{self, Body, Entry, Place};
use shmake_core::{About, Gather, Kind, Problem, Type};

use super::Findings;
use super::matrix::{self, Reference, Setting};
use super::source::SHOWN;
use super::substitute::Params;
use crate::kinds;

pub struct Declared<'a> {
    pub entry: &'a Entry,
    pub kind: Option<&'static Kind>,
    /// One per combination of the stage's own axes.
    pub variants: Vec<Variant>,
    /// Whether the wiring is free of errors, so that the stage's cells can be known.
    pub sound: bool,
}

pub struct Variant {
    pub own: Vec<Setting>,
    pub inputs: Vec<Wire>,
    pub split: Option<Wire>,
    /// The axes to gather.
    pub over: Vec<String>,
}

impl Variant {
    pub fn wires(&self) -> impl Iterator<Item = &Wire> {
        self.inputs.iter().chain(&self.split)
    }
}

pub struct Wire {
    /// The position of the stage that is named.
    pub stage: usize,
    pub reference: Reference,
    pub place: Place,
}

pub fn declare<'a>(stages: &'a [Entry], params: &Params, findings: &mut Findings) -> Vec<Declared<'a>> {
    let kinds: Vec<_> = stages.iter().map(|entry| findings.take(&entry.key, kind(entry, params))).collect();
    let positions = stages.iter().enumerate().map(|(at, entry)| (entry.key.clone(), at)).collect();
    let reader = Reader { stages, kinds: &kinds, positions, params, hints: Cell::new(SHOWN) };
    let mut cells = 0;
    let declared = stages.iter().zip(&kinds).map(|(entry, &kind)| {
        let mut problems = Vec::new();
        problems.extend(matrix::check_name("a stage", &entry.key).err().map(|problem| problem.at(entry.place)));
        let mut variants = Vec::new();
        if let Some(kind) = kind.filter(|_| cells <= matrix::MAX_CELLS) {
            let matrix = entry.value.get("matrix").map(|matrix| matrix::combinations(&params.substitute(matrix, &[])?));
            let afforded = |all: Vec<_>| params.afford(all.len() * entry.value.entries().len()).map(|()| all);
            match matrix.unwrap_or(Ok(vec![Vec::new()])).and_then(afforded) {
                Ok(all) => variants.extend(all.into_iter().map(|own| reader.variant(entry, kind, own, &mut problems))),
                Err(found) => problems.extend(found),
            }
            cells += variants.len();
            problems.extend((cells > matrix::MAX_CELLS).then(|| matrix::too_many_cells().at(entry.place)));
        }
        let sound = problems.is_empty() && !variants.is_empty();
        findings.extend(&entry.key, problems);
        Declared { entry, kind, variants, sound }
    });
    declared.collect()
}

fn kind(entry: &Entry, params: &Params) -> Result<&'static Kind, Vec<Problem>> {
    let Some(node) = entry.value.get("kind") else {
        let keys: Vec<_> = entry.value.entries().iter().map(|field| field.key.clone()).collect();
        let hint = match (&entry.value.body, shmake_core::suggest("kind", &keys)) {
            (_, Some(slip)) => format!("did you mean `kind` for `{slip}`?"),
            (Body::Map(_), _) => "add one, such as `kind: load`; `shmake kinds` lists them".into(),
            _ => format!("a stage is a mapping: `{}: {{kind: ..., ...}}`; check the indentation", entry.key),
        };
        return Err(vec![Problem::new("the stage has no `kind`").hint(hint).at(entry.place)]);
    };
    let name: String = tree::read(&params.substitute(node, &[])?)?;
    // The one kind whose type is the user's to say.
    let says = |field: &str, word: &str| {
        let node = entry.value.get(field).and_then(|node| params.substitute(node, &[]).ok());
        node.is_some_and(|node| node.text().is_some_and(|text| text.eq_ignore_ascii_case(word)))
    };
    if name == "command" && says("gives", "table") {
        return Ok(shmake_command::giving_table(says("together", "true")));
    }
    kinds::find(&name).map_err(|problem| vec![problem.at(node.place)])
}

struct Reader<'a> {
    stages: &'a [Entry],
    kinds: &'a [Option<&'static Kind>],
    positions: HashMap<Arc<str>, usize>,
    params: &'a Params,
    /// How many more wrong names get a hint, for which every stage is looked at.
    hints: Cell<usize>,
}

impl Reader<'_> {
    fn variant(&self, entry: &Entry, kind: &Kind, own: Vec<Setting>, problems: &mut Vec<Problem>) -> Variant {
        let about = kind.about;
        let mut names = |field: &str, wanted: bool, required: bool| -> Vec<(String, Place)> {
            let Some(node) = entry.value.get(field).filter(|_| wanted) else {
                // A misspelt field is reported as such, with this one as the suggestion.
                let is_misspelt =
                    entry.value.entries().iter().any(|other| shmake_core::suggest(&other.key, &[field]).is_some());
                problems.extend((wanted && required && !is_misspelt).then(|| tree::missing(field).at(entry.place)));
                return Vec::new();
            };
            let names = self.params.substitute(node, &own).and_then(|node| match tree::read::<Vec<String>>(&node)? {
                names if names.is_empty() && required => {
                    Err(vec![Problem::new(format!("`{field}` is empty")).hint("name a stage").at(node.place)])
                }
                names => {
                    Ok(names.into_iter().enumerate().map(|(at, name)| (name, node.place_of(&at.to_string()))).collect())
                }
            });
            names.unwrap_or_else(|found| {
                problems.extend(found);
                Vec::new()
            })
        };
        let inputs = names("input", !about.takes.is_empty(), true);
        let splits = names("split", about.per_fold, true);
        let models = names("model", about.applies_model, true);
        let over = names("over", about.gather == Gather::Over, false).into_iter().map(|(axis, _)| axis).collect();

        for (field, names, is_single) in
            [("input", &inputs, about.gather == Gather::Nothing), ("split", &splits, true), ("model", &models, true)]
        {
            if let Some((_, place)) = names.get(1).filter(|_| is_single) {
                let hint = format!("to run it on each, write matrix: {{from: [a, b]}} and {field}: \"${{from}}\"");
                problems.push(Problem::new(format!("`{}` takes one `{field}`", about.name)).hint(hint).at(*place));
            }
        }
        let mut seen = HashSet::new();
        if let Some((name, place)) = inputs.iter().find(|input| !seen.insert(&input.0)) {
            problems.push(Problem::new(format!("`input` lists `{name}` twice")).hint("remove one").at(*place));
        }
        let mut wires = |field: &str, names: &[(String, Place)], takes: &[Type]| -> Vec<Wire> {
            let wires = names
                .iter()
                .map(|(name, place)| self.wire(field, name, *place, takes).map_err(|problem| problem.at(*place)));
            wires.filter_map(|wire| wire.map_err(|problem| problems.push(problem)).ok()).collect()
        };
        let (mut inputs, split) = (wires("input", &inputs, about.takes), wires("split", &splits, &[Type::Split]).pop());
        // A file is a parameter.
        let models = Vec::from_iter(models.into_iter().filter(|(name, _)| !About::is_model_file(name)));
        if let Some(model) = wires("model", &models, &[Type::Predictions]).pop() {
            if self.kinds[model.stage].is_some_and(|kind| !kind.about.per_fold) {
                let problem = Problem::new(format!("`{}` has predictions, but no networks", model.reference.stage));
                problems.push(
                    problem
                        .hint("name a `train` stage, or the cell of one that `--output choices` shows to win")
                        .at(model.place),
                );
            }
            inputs.push(model);
        }
        if about.name == "command" {
            let mend = "for a table or predictions, write `gives: table` and `together: true`";
            let of_type = problems.iter_mut().filter(|problem| problem.message.starts_with("`input` must be signals,"));
            of_type.for_each(|problem| problem.hint = Some(mend.into()));
        }
        Variant { inputs, split, over, own }
    }

    fn wire(&self, field: &str, name: &str, place: Place, takes: &[Type]) -> Result<Wire, Problem> {
        let reference = Reference::parse(name)?;
        let fits = |at: usize| self.kinds[at].is_none_or(|kind| takes.contains(&kind.about.gives));
        let fitting =
            || (0..self.stages.len()).filter(|&at| fits(at)).map(|at| &*self.stages[at].key).collect::<Vec<_>>();
        let wanted = takes.iter().map(Type::to_string).collect::<Vec<_>>().join(" or ");
        let hint = || match &fitting()[..] {
            [] => format!("add a stage that gives {wanted}; `shmake kinds` lists them"),
            names => format!("stages that give {wanted}: {}", shmake_core::listing(names)),
        };
        let Some(&stage) = self.positions.get(&*reference.stage) else {
            if self.hints.replace(self.hints.get().saturating_sub(1)) == 0 {
                return Err(Problem::new(format!("unknown stage `{}`", reference.stage)));
            }
            let names: Vec<&str> = self.stages.iter().map(|entry| &*entry.key).collect();
            let problem = Problem::unknown("stage", &reference.stage, &names);
            return Err(if shmake_core::suggest(&reference.stage, &names).is_some() {
                problem
            } else {
                problem.hint(hint())
            });
        };
        match self.kinds[stage] {
            Some(kind) if !fits(stage) => Err(Problem::new(format!(
                "`{field}` must be {wanted}, but `{}` gives {}",
                reference.stage, kind.about.gives
            ))
            .hint(hint())),
            _ => Ok(Wire { stage, reference, place }),
        }
    }
}
