//! Fits a baseline to one fold.

use std::collections::{BTreeMap, BTreeSet};

use shmake_baseline::{Examples, Linear, Rocket};
use shmake_core::{Context, Packed, Problem, Progress, Result, Seed, cores};
use shmake_data::Fold;

use super::labels::{Labelled, Labels};
use crate::baseline::{Baseline, Fit, Transform};
use crate::scaler::Scaler;

/// The most features and outputs of all training and validation rows: 4 GiB of them.
const MAX_VALUES: usize = 1 << 30;

/// The most equations of a ridge regression, which has as many as rows or as features, whichever are fewer.
const MAX_EQUATIONS: usize = 12_000;

/// Without validation rows, the training rows are dealt into this many parts to try penalties on.
const PARTS: usize = 5;

/// All that a baseline may learn from.
pub struct Lesson<'a> {
    pub data: &'a Packed,
    pub labels: &'a Labels,
    pub scaler: &'a Scaler,
    pub fold: &'a Fold,
}

impl Lesson<'_> {
    /// Also gives the ridge regression's penalty, if there is one.
    pub fn fit(&self, baseline: Baseline, seed: Seed, cx: &dyn Context) -> Result<(Fit, Option<f64>)> {
        let Lesson { data, labels: Labels { head, training, validation }, scaler, .. } = *self;
        let (rows, channels) = ([&training.rows[..], &validation.rows].concat(), data.layout.channels.len());
        let width = baseline.width(channels);
        baseline.require_length(data.samples)?;
        require_room(rows.len(), width, head.outputs())?;
        let channel = |at: usize, channel| scaler.channel(data, training.rows[at], channel).collect();
        let rocket = || Rocket::fit([training.rows.len(), channels, data.samples], &channel, seed, cx);
        let transform = Transform((baseline == Baseline::Minirocket).then(rocket).transpose()?);

        let (mut features, progress) = (vec![0.0; rows.len() * width], Progress::new(2 * rows.len(), cx));
        cores::for_each(rows.iter().zip(features.chunks_exact_mut(width.max(1))), |(&row, out)| {
            let write = || {
                transform.write(scaler, data, row, out);
                Ok(())
            };
            drop(progress.step(write));
        });
        cx.proceed()?;
        let wanted = |of: &Labelled| of.wanted(&Vec::from_iter(0..of.rows.len()), head.outputs()).to_vec();
        let wanted = [wanted(training), wanted(validation)].concat();
        let examples = Examples { features, width, wanted, outputs: head.outputs(), training: training.rows.len() };

        let classifies = training.classes().is_some();
        if baseline == Baseline::Majority {
            return Ok((Fit { transform, linear: Linear::constant(&examples, classifies) }, None));
        }
        let trials =
            if validation.rows.is_empty() { self.parts() } else { vec![(training.rows.len()..rows.len()).collect()] };
        let (linear, penalty) = Linear::ridge(examples, &trials, classifies, cx)?;
        Ok((Fit { transform, linear }, Some(penalty)))
    }

    /// Deals the places of the training rows into parts, class by class. The split's groups stay whole, so that no
    /// window is scored by its own copies and neighbours. A class of one group is cut along its records instead.
    fn parts(&self) -> Vec<Vec<usize>> {
        let training = &self.labels.training;
        let mut classes: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for at in 0..training.rows.len() {
            classes.entry(training.classes().map_or(0, |classes| classes[at])).or_default().push(at);
        }
        let mut parts = vec![Vec::new(); PARTS];
        for places in classes.values() {
            let lineage = |at: usize| self.data.lineage(training.rows[at]);
            let group = |at: usize| {
                let (record, start, end) = lineage(at);
                (&*self.fold.place(record, start, end).expect("a training row has a span").group, 0)
            };
            let is_one_group = places.iter().all(|&at| group(at) == group(places[0]));
            let unit = |at: usize| if is_one_group { (lineage(at).0, lineage(at).1) } else { group(at) };
            let units = Vec::from_iter(BTreeSet::from_iter(places.iter().map(|&at| unit(at))));
            for &at in places.iter().filter(|_| units.len() > 1) {
                let rank = units.partition_point(|&other| other < unit(at));
                parts[if is_one_group { rank * PARTS / units.len() } else { rank % PARTS }].push(at);
            }
        }
        parts.iter_mut().for_each(|part| part.sort_unstable());
        parts
    }
}

fn require_room(rows: usize, width: usize, outputs: usize) -> Result<()> {
    let limit = match rows.saturating_mul(width + outputs) {
        values if values > MAX_VALUES => format!("{MAX_VALUES} values in all"),
        _ if rows.min(width) > MAX_EQUATIONS => {
            format!("{MAX_EQUATIONS} rows, unless there are fewer features than that")
        }
        _ => return Ok(()),
    };
    let message = format!("there are {rows} rows of {width} features and {outputs} outputs; a baseline takes {limit}");
    Err(Problem::new(message).hint("narrow the rows with `fit_on`, or cut fewer windows").field("model").into())
}
