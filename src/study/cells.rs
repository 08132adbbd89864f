//! Which cells a stage has: its own axes joined, by name, with those it inherits and does not gather.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use shmake_core::{Gather, Kind, Outline, Problem};

use super::CellId;
use super::declare::{Declared, Variant, Wire};
use super::matrix::{self, MAX_CELLS, MAX_INPUTS, Setting};

/// What later stages need to know of a cell, even if its parameters are wrong.
pub struct Draft {
    pub settings: Vec<Setting>,
    /// The labels of `settings`.
    pub values: Vec<(String, String)>,
    pub id: Option<CellId>,
    pub outline: Outline,
    /// The cell that loaded or simulated the records that this one derives from.
    pub origin: Option<Arc<str>>,
}

#[derive(Clone)]
pub struct Taken<'a> {
    pub draft: &'a Draft,
    pub source: String,
    /// The axes that were gathered.
    pub values: Vec<(String, String)>,
}

/// A cell with its inputs found.
#[derive(Clone)]
pub struct Wired<'a> {
    pub settings: Vec<Setting>,
    pub inputs: Vec<Taken<'a>>,
    pub split: Option<&'a Draft>,
}

/// The cells of one wire's stage that feed one cell, and the axes that they pass on.
struct Offer<'a> {
    settings: Vec<Setting>,
    taken: Vec<Taken<'a>>,
}

/// `None` if the cells of an input are not known. `inputs` counts those of the study's cells so far.
pub fn expand<'a>(
    stage: &Declared,
    kind: &Kind,
    drafts: &'a [Option<Vec<Draft>>],
    inputs: &mut usize,
) -> Option<Result<Vec<Wired<'a>>, Problem>> {
    if stage.variants.iter().flat_map(Variant::wires).any(|wire| drafts[wire.stage].is_none()) {
        return None;
    }
    let mut cells = Vec::new();
    for variant in &stage.variants {
        let more = expand_variant(stage, variant, kind.about.gather, drafts);
        *inputs += more.iter().flatten().map(|cell| cell.inputs.len()).sum::<usize>();
        match more {
            Ok(_) if *inputs > MAX_INPUTS => return Some(Err(matrix::too_many_inputs().at(stage.entry.place))),
            Ok(more) if cells.len() + more.len() <= MAX_CELLS => cells.extend(more),
            Ok(_) => return Some(Err(matrix::too_many_cells().at(stage.entry.place))),
            Err(problem) => return Some(Err(problem)),
        }
    }
    Some(Ok(cells))
}

fn expand_variant<'a>(
    stage: &Declared,
    variant: &Variant,
    gather: Gather,
    drafts: &'a [Option<Vec<Draft>>],
) -> Result<Vec<Wired<'a>>, Problem> {
    let mut cells = vec![Wired { settings: variant.own.clone(), inputs: Vec::new(), split: None }];
    let mut seen_axes: Vec<&str> = Vec::new();
    for (at, wire) in variant.wires().enumerate() {
        let is_split = at == variant.inputs.len();
        let candidates = drafts[wire.stage].as_deref().unwrap_or_default();
        let offers = offers(wire, candidates, variant, if is_split { Gather::Nothing } else { gather })?;
        for setting in offers.iter().flat_map(|offer| &offer.taken).flat_map(|taken| &taken.draft.settings) {
            if !seen_axes.contains(&&*setting.axis) && !wire.reference.picks.iter().any(|pick| *pick.0 == *setting.axis)
            {
                seen_axes.push(&setting.axis);
            }
        }
        cells = join(cells, &offers, is_split, &variant.own, &wire.reference.stage)
            .map_err(|problem| problem.at(wire.place))?;
    }
    if let Some(axis) = variant.over.iter().find(|axis| !seen_axes.contains(&axis.as_str())) {
        let problem = Problem::unknown("matrix axis", axis, &seen_axes).at(stage.entry.value.place_of("over"));
        return Err(if seen_axes.is_empty() {
            problem.hint("the input has no matrix; remove `over`")
        } else {
            problem
        });
    }
    matrix::check_axes(cells[0].settings.len()).map_err(|problem| problem.at(stage.entry.place))?;
    // Inherited axes come first in a cell's name.
    cells.iter_mut().for_each(|cell| cell.settings.rotate_left(variant.own.len()));
    Ok(cells)
}

fn offers<'a>(
    wire: &Wire,
    candidates: &'a [Draft],
    variant: &Variant,
    gather: Gather,
) -> Result<Vec<Offer<'a>>, Problem> {
    let picked = wire
        .reference
        .pick(candidates.iter().map(|draft| &draft.values[..]))
        .map_err(|problem| problem.at(wire.place))?;
    let mut offers: IndexMap<Vec<(String, String)>, Offer> = IndexMap::new();
    for draft in picked.into_iter().map(|at| &candidates[at]) {
        let is_picked = |setting: &Setting| wire.reference.picks.iter().any(|pick| *pick.0 == *setting.axis);
        let is_gathered = |setting: &&Setting| match gather {
            Gather::Nothing => false,
            Gather::Over => is_picked(setting) || variant.over.iter().any(|axis| **axis == *setting.axis),
            Gather::All => true,
        };
        let settings: Vec<Setting> =
            draft.settings.iter().filter(|setting| !is_gathered(setting) && !is_picked(setting)).cloned().collect();
        let source = if gather == Gather::All { wire.reference.stage.clone() } else { String::new() };
        let taken = Taken { draft, source, values: matrix::labels(draft.settings.iter().filter(is_gathered)) };
        offers.entry(matrix::labels(&settings)).or_insert(Offer { settings, taken: Vec::new() }).taken.push(taken);
    }
    Ok(offers.into_values().collect())
}

/// Pairs each cell with the offers that agree with it on the axes they share. Only the stage's `own`
/// axes may leave an offer unused: between two inputs, that would drop part of a sweep unnoticed.
fn join<'a>(
    cells: Vec<Wired<'a>>,
    offers: &[Offer<'a>],
    is_split: bool,
    own: &[Setting],
    from: &str,
) -> Result<Vec<Wired<'a>>, Problem> {
    let agree =
        |a: &[Setting], b: &[Setting]| a.iter().all(|x| b.iter().all(|y| x.axis != y.axis || x.label == y.label));
    let unmatched = |settings: &[Setting], side: &str| {
        let values = matrix::cell_name("", &matrix::labels(settings));
        Problem::new(format!("{side} has no cell that goes with {values}"))
            .hint("axes are matched by name: give them the same values, or different names")
    };
    // An axis that every offer has narrows the search, which keeps two large sweeps from taking n * n.
    let shared = cells[0].settings.iter().map(|setting| setting.axis.clone()).find(|axis| {
        offers.iter().all(|offer| offer.settings.iter().any(|setting| setting.axis == *axis))
            && cells.iter().all(|cell| cell.settings.iter().any(|setting| setting.axis == *axis))
    });
    let label = |settings: &[Setting]| {
        settings.iter().find(|setting| Some(&setting.axis) == shared.as_ref()).map(|setting| setting.label.clone())
    };
    let mut by_label: HashMap<_, Vec<usize>> = HashMap::new();
    offers.iter().enumerate().for_each(|(at, offer)| by_label.entry(label(&offer.settings)).or_default().push(at));

    let (mut joined, mut used, mut inputs) = (Vec::new(), vec![false; offers.len()], 0);
    for cell in cells {
        let before = joined.len();
        for &at in by_label
            .get(&label(&cell.settings))
            .into_iter()
            .flatten()
            .filter(|&&at| agree(&cell.settings, &offers[at].settings))
        {
            let (offer, mut next) = (&offers[at], cell.clone());
            next.settings.extend(
                offer.settings.iter().filter(|new| cell.settings.iter().all(|old| old.axis != new.axis)).cloned(),
            );
            if is_split {
                next.split = Some(offer.taken[0].draft);
            } else {
                next.inputs.extend(offer.taken.iter().cloned());
            }
            used[at] = true;
            inputs += next.inputs.len();
            if inputs > MAX_INPUTS {
                return Err(matrix::too_many_inputs());
            }
            joined.push(next);
        }
        if joined.len() == before {
            return Err(unmatched(&cell.settings, &format!("`{from}`")));
        }
        if joined.len() > MAX_CELLS {
            return Err(matrix::too_many_cells());
        }
    }
    match offers.iter().zip(used).find(|(offer, used)| !used && agree(own, &offer.settings)) {
        Some((offer, _)) => Err(unmatched(&offer.settings, "the other input")),
        None => Ok(joined),
    }
}
