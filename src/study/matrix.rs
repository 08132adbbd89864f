//! Matrix axes, and the names of cells.

use std::sync::Arc;

use shmake_core::tree::{Body, Node};
use shmake_core::{Problem, listing};

/// The most cells a study may have.
pub const MAX_CELLS: usize = 100_000;

/// The most inputs of all cells together.
pub const MAX_INPUTS: usize = 1_000_000;
const MAX_AXES: usize = 64;

pub fn check_axes(axes: usize) -> Result<(), Problem> {
    let problem = || Problem::new(format!("the stage has more than {MAX_AXES} axes")).hint("make fixed values params");
    if axes > MAX_AXES { Err(problem()) } else { Ok(()) }
}

pub fn too_many_inputs() -> Problem {
    Problem::new(format!("the study's cells have more than {MAX_INPUTS} inputs in all"))
        .hint("sweep fewer values in the stages that gather cells")
}

pub fn too_many_cells() -> Problem {
    Problem::new(format!("the study has more than {MAX_CELLS} cells"))
        .hint("sweep fewer values, or split it into several studies")
}

/// One axis at one of its values.
#[derive(Clone)]
pub struct Setting {
    pub axis: Arc<str>,
    /// What stands in the cell's name.
    pub label: Arc<str>,
    /// What `${axis}` gives.
    pub value: Arc<Node>,
}

pub fn labels<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Vec<(String, String)> {
    settings.into_iter().map(|setting| (setting.axis.to_string(), setting.label.to_string())).collect()
}

pub fn cell_name(stage: &str, values: &[(String, String)]) -> String {
    let values: Vec<String> = values.iter().map(|(axis, value)| format!("{axis}={value}")).collect();
    if values.is_empty() { stage.to_owned() } else { format!("{stage}[{}]", values.join(",")) }
}

/// Names of stages and axes appear in `--set`, `${...}` and cell names, so they avoid those marks.
pub fn check_name(noun: &str, name: &str) -> Result<(), Problem> {
    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Ok(());
    }
    Err(Problem::new(format!("`{name}` cannot be the name of {noun}")).hint("use letters, digits, `-` and `_`"))
}

/// Every combination of a `matrix`'s axes, the last axis varying fastest.
pub fn combinations(matrix: &Node) -> Result<Vec<Vec<Setting>>, Vec<Problem>> {
    if !matrix.is_null() && !matches!(matrix.body, Body::Map(_)) {
        let problem = Problem::new(format!("`matrix` must be a mapping, not {}", matrix.describe()));
        return Err(vec![problem.hint("name each axis: {view: [history, svd]}").at(matrix.place)]);
    }
    check_axes(matrix.entries().len()).map_err(|problem| vec![problem.at(matrix.place)])?;
    let (mut combinations, mut problems) = (vec![Vec::new()], Vec::new());
    for entry in matrix.entries() {
        match check_name("an axis", &entry.key).and_then(|()| axis(&entry.key, &entry.value)) {
            Err(problem) => problems.push(Problem { place: problem.place.or(Some(entry.place)), ..problem }),
            Ok(axis) if axis.len() * combinations.len() > MAX_CELLS => {
                return Err(vec![too_many_cells().at(entry.place)]);
            }
            Ok(axis) => {
                let extended = |before: &Vec<Setting>| {
                    axis.iter().map(|setting| [&before[..], std::slice::from_ref(setting)].concat()).collect::<Vec<_>>()
                };
                combinations = combinations.iter().flat_map(extended).collect();
            }
        }
    }
    if problems.is_empty() { Ok(combinations) } else { Err(problems) }
}

fn axis(name: &Arc<str>, values: &Node) -> Result<Vec<Setting>, Problem> {
    let setting =
        |label: &str, value: &Node| Setting { axis: name.clone(), label: label.into(), value: Arc::new(value.clone()) };
    let scalars = |items: &[Node]| -> Result<Vec<Setting>, Problem> {
        let unnamed = |item: &Node| {
            Problem::new(format!("a value of the axis `{name}` is {}, which cannot name a cell", item.describe()))
                .hint(format!("give each value a short name: {name}: {{small: ..., large: ...}}"))
                .at(item.place)
        };
        items
            .iter()
            .map(|item| Ok(setting(item.text().filter(|text| !text.is_empty()).ok_or_else(|| unnamed(item))?, item)))
            .collect()
    };
    let settings = match &values.body {
        _ if values.is_null() => Vec::new(),
        _ if values.is_range() => scalars(&values.expand_range()?)?,
        Body::Map(entries) => entries.iter().map(|entry| setting(&entry.key, &entry.value)).collect(),
        Body::List(items) => scalars(items)?,
        Body::Scalar(_) => scalars(std::slice::from_ref(values))?,
    };
    let mut seen = std::collections::HashSet::new();
    if let Some(twice) = settings.iter().find(|setting| !seen.insert(&setting.label)) {
        return Err(Problem::new(format!("the axis `{name}` lists `{}` twice", twice.label)).hint("remove one"));
    }
    if settings.is_empty() {
        return Err(Problem::new(format!("the axis `{name}` has no values")).hint("list at least one"));
    }
    Ok(settings)
}

/// `stage` or `stage[axis=value,...]`.
#[derive(Clone)]
pub struct Reference {
    pub stage: String,
    pub picks: Vec<(String, String)>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Reference, Problem> {
        let Some((stage, picks)) = text.split_once('[') else {
            return Ok(Reference { stage: text.to_owned(), picks: Vec::new() });
        };
        let pick =
            |pick: &str| pick.split_once('=').map(|(axis, value)| (axis.trim().to_owned(), value.trim().to_owned()));
        let picks = picks.strip_suffix(']').and_then(|picks| picks.split(',').map(pick).collect());
        let malformed =
            || Problem::new(format!("`{text}` is not the name of a cell")).hint("write stage[axis=value,axis=value]");
        Ok(Reference { stage: stage.trim().to_owned(), picks: picks.ok_or_else(malformed)? })
    }

    /// The positions of the cells, each given by its values, that this picks. Never none.
    pub fn pick<'a>(&self, cells: impl Iterator<Item = &'a [(String, String)]> + Clone) -> Result<Vec<usize>, Problem> {
        let matching =
            cells.clone().enumerate().filter(|(_, values)| self.picks.iter().all(|pick| values.contains(pick)));
        let picked: Vec<usize> = matching.map(|(at, _)| at).collect();
        if !picked.is_empty() {
            return Ok(picked);
        }
        let name = cell_name(&self.stage, &self.picks);
        let names = listing(cells.map(|values| cell_name(&self.stage, values)));
        Err(Problem::new(format!("there is no cell `{name}`")).hint(format!("its stage has {names}")))
    }
}
