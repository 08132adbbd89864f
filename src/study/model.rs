//! What a stage that applies a model must know of how that model's training rows were made.

use petgraph::graph::DiGraph;
use shmake_core::{Problem, Type};

use super::{Cell, CellId};

/// A cell and the signals that it derives from, the source first.
fn ancestry(graph: &DiGraph<Cell, ()>, cell: CellId) -> Vec<CellId> {
    let parent = |&cell: &CellId| {
        Some(graph[cell].inputs.first()?.cell).filter(|&input| graph[input].about.gives == Type::Signals)
    };
    let mut cells: Vec<CellId> = std::iter::successors(Some(cell), parent).collect();
    cells.reverse();
    cells
}

/// The model's split, and the sources of the signals and of the training rows. It is an error if the two have
/// not been transformed alike.
pub fn further_inputs(graph: &DiGraph<Cell, ()>, signals: CellId, model: CellId) -> Result<[CellId; 3], Problem> {
    let [ours, theirs] = [signals, model].map(|cell| ancestry(graph, cell));
    let [our_steps, their_steps] = [&ours, &theirs]
        .map(|cells| Vec::from_iter(cells.iter().map(|&cell| &graph[cell]).filter(|cell| cell.about.transforms)));
    let meaning = |step: Option<&&'_ Cell>| step.map(|cell| (cell.about.name, cell.parsed.fields.clone()));
    let pairs = (0..our_steps.len().max(their_steps.len())).map(|at| (our_steps.get(at), their_steps.get(at)));
    if let Some((ours, theirs)) = pairs.into_iter().find(|&(ours, theirs)| meaning(ours) != meaning(theirs)) {
        let name = |step: Option<&&Cell>| {
            step.map_or("nothing".into(), |cell| format!("`{}` ({})", cell.name, cell.about.name))
        };
        let message =
            format!("the input passes through {} where the training rows passed through {}", name(ours), name(theirs));
        return Err(Problem::new(message)
            .hint("give it the same `detrend`, `fdd` and `normalize` stages, with the same fields"));
    }
    Ok([graph[model].split.expect("a model is trained under a split"), ours[0], theirs[0]])
}
