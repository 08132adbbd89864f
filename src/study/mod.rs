//! From a study's text to its plan: a graph of cells with resolved parameters. Nothing here reads data
//! or the cache.

mod cells;
mod declare;
mod matrix;
mod model;
mod overrides;
mod plan;
mod resources;
mod source;
mod substitute;

use std::path::Path;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use shmake_core::tree::{self, Node};
use shmake_core::{About, Parsed, Problem};

use matrix::Reference;
pub use resources::Resources;
pub use source::{Findings, Source};

pub type CellId = NodeIndex;

/// One stage at one combination of matrix values.
pub struct Cell {
    pub stage: Arc<str>,
    /// Axis and value.
    pub values: Vec<(String, String)>,
    /// As users write it: `cnn[view=svd]`.
    pub name: String,
    pub about: About,
    pub parsed: Parsed,
    /// The study's seed and the stage's, if it draws random numbers.
    pub seed: Option<[u64; 2]>,
    pub inputs: Vec<Link>,
    pub split: Option<CellId>,
    pub resources: Resources,
    /// The stage's mapping, which knows the place of each field.
    pub node: Node,
}

/// An input of a cell, with the names that the cell may see: those of [`shmake_core::Input`].
#[derive(Clone)]
pub struct Link {
    pub cell: CellId,
    pub source: String,
    pub values: Vec<(String, String)>,
}

impl Cell {
    /// The cells that must be done before this one.
    pub fn needs(&self) -> impl Iterator<Item = CellId> {
        self.inputs.iter().map(|link| link.cell).chain(self.split)
    }
}

pub struct Study {
    pub source: Source,
    /// Edges run from an input to its taker, and every cell comes after its inputs.
    pub graph: DiGraph<Cell, ()>,
}

impl Study {
    /// Reads and checks a study. The error is the text of every problem found.
    pub fn load(path: &Path, overrides: &[String]) -> Result<Study, String> {
        Study::new(Source::read(path, overrides)?)
    }

    pub fn new(source: Source) -> Result<Study, String> {
        let mut findings = Findings::default();
        let root = tree::parse(&source.text).map_or_else(
            |(root, problems)| {
                findings.extend("", problems);
                root
            },
            Some,
        );
        let mut graph = root.map(|root| plan::build(root, &source.overrides, &mut findings));
        for cell in graph.iter_mut().flat_map(DiGraph::node_weights_mut) {
            match cell.parsed.stage.locate(source.folder()) {
                Ok(names) if names.is_empty() => {}
                Ok(names) => _ = cell.parsed.fields.insert("found".into(), names.into()),
                Err(problem) => {
                    let place = cell.node.place_of(problem.field.as_deref().unwrap_or(""));
                    findings.add(&cell.stage, problem.at(place));
                }
            }
        }
        match graph {
            Some(graph) if findings.is_empty() => Ok(Study { source, graph }),
            _ => Err(source.render_all(findings)),
        }
    }

    /// The cells that `name` stands for: all of a stage's, or those that `stage[axis=value]` picks.
    pub fn find(&self, name: &str) -> Result<Vec<CellId>, Problem> {
        let reference = Reference::parse(name)?;
        let cells: Vec<CellId> =
            self.graph.node_indices().filter(|&id| *self.graph[id].stage == reference.stage).collect();
        if cells.is_empty() {
            let mut stages: Vec<&str> = self.graph.node_weights().map(|cell| &*cell.stage).collect();
            stages.dedup();
            return Err(Problem::unknown("stage", &reference.stage, &stages));
        }
        let picked = reference.pick(cells.iter().map(|&id| &self.graph[id].values[..]))?;
        Ok(picked.into_iter().map(|at| cells[at]).collect())
    }

    /// The cells that `names` stand for; all if there are no names.
    pub fn targets(&self, names: &[String]) -> Result<Vec<CellId>, Problem> {
        if names.is_empty() {
            return Ok(self.graph.node_indices().collect());
        }
        Ok(names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// `targets` and all that they need, inputs first.
    pub fn closure(&self, targets: &[CellId]) -> Vec<CellId> {
        let upstream = Reversed(&self.graph);
        let mut search = Dfs::empty(upstream);
        search.stack.extend(targets);
        let mut cells: Vec<CellId> = std::iter::from_fn(|| search.next(upstream)).collect();
        cells.sort();
        cells
    }
}
