//! Says when a model does no better than a baseline.

use std::collections::{BTreeMap, BTreeSet};

use shmake_core::{Context, Input, Problem, Result, listing};
use shmake_data::Value;

use crate::metrics::{Metric, Tally};
use crate::predicted::Predicted;

/// One input's accuracy or mean absolute error for one target, and the groups that it was tested on.
struct Standing<'a> {
    metric: Metric,
    value: f64,
    groups: BTreeSet<&'a Value>,
}

fn standings<'a>(source: &'a Predicted, rows: &[usize]) -> Result<BTreeMap<Vec<Value>, Standing<'a>>> {
    let metric = Metric::for_source(None, source)?;
    let standing = |(target, rows): (Vec<Value>, Vec<usize>)| {
        let groups = rows.iter().map(|&row| &source.table.rows[row][source.group]).collect();
        Some((target, Standing { metric, value: metric.of(&Tally::new(source, [&rows]).total())?, groups }))
    };
    Ok(source.table.group(rows.iter().copied(), &[source.target]).into_iter().filter_map(standing).collect())
}

/// Raises a caution for each of the `baselines` that equals or beats another input on the same groups of a split.
/// `scored` holds each input's rows.
pub fn compare(
    baselines: &[String],
    inputs: &[Input],
    sources: &[Predicted],
    scored: &[Vec<usize>],
    cx: &dyn Context,
) -> Result<()> {
    if baselines.is_empty() {
        return Ok(());
    }
    let is_named = |at: usize, name: &String| inputs[at].source == *name || sources[at].name.trim_matches('`') == name;
    if let Some(name) = baselines.iter().find(|name| !(0..inputs.len()).any(|at| is_named(at, name))) {
        let known = Vec::from_iter(sources.iter().map(|source| source.name.trim_matches('`')));
        return Err(Problem::unknown("input", name, &known).field("baselines").into());
    }
    let all = sources.iter().zip(scored).map(|(source, rows)| standings(source, rows)).collect::<Result<Vec<_>>>()?;
    let (simple, others): (Vec<usize>, _) =
        (0..inputs.len()).partition(|&at| baselines.iter().any(|name| is_named(at, name)));
    for &baseline in &simple {
        for (target, Standing { metric, value, groups }) in &all[baseline] {
            let equalled = |&other: &usize| {
                let theirs =
                    all[other].get(target).filter(|theirs| (theirs.metric, &theirs.groups) == (*metric, groups))?;
                (metric.merit(*value) >= metric.merit(theirs.value))
                    .then(|| format!("{} ({})", sources[other].name, figure(theirs.value)))
            };
            let equalled = listing(others.iter().filter_map(equalled));
            if !equalled.is_empty() {
                cx.caution(&format!(
                    "the baseline {} ({} {} for `{}`) does at least as well as {equalled}; a score that so simple a model reaches may come from a shortcut, such as a sensor's offset or gain",
                    sources[baseline].name, metric.name(), figure(*value), target[0]
                ));
            }
        }
    }
    Ok(())
}

/// With three digits.
fn figure(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a number reads back")
}
