use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Data, Outline, Problem, Result, RowWise, Stage, Summary, Work, cores, count};
use shmake_data::{Layout, Part, Row};

use crate::measure::{extremes, mean, rms_about};

/// A spike is set against this many samples on either side.
const NEIGHBOURS: usize = 8;
/// So many samples are passed over at once if none of them is far out.
const BLOCK: usize = 1024;

/// Drops the rows in which a channel is dead, clipped or spiking, and says how many there were of each.
///
/// Each row is judged on its own. To lose only the faulty channel, put `split-channels` first. Screen raw
/// signals: a filter smears clipping and spikes.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Screen {
    /// The faults to look for.
    faults: Vec<Fault>,
    /// The largest standard deviation of a dead channel, in its unit.
    floor: f64,
    /// How many samples must share a channel's highest or lowest value for it to be clipped.
    pile: usize,
    /// How many times a spike exceeds both the channel's standard deviation and its 16 neighbours.
    spike: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    /// It varies by no more than `floor`, or holds a value that is not finite.
    Dead,
    /// Samples pile up at its highest or lowest value: at least `pile`, and over three times as many as at the
    /// next value.
    Clipped,
    /// A lone sample stands out by `spike`.
    Spiking,
}

impl Fault {
    const ALL: [(Fault, &str, &str); 3] =
        [(Fault::Dead, "dead", "floor"), (Fault::Clipped, "clipped", "pile"), (Fault::Spiking, "spiking", "spike")];
}

impl Default for Screen {
    fn default() -> Self {
        Screen { faults: Fault::ALL.map(|fault| fault.0).into(), floor: 0.0, pile: 5, spike: 5.0 }
    }
}

impl Screen {
    /// The first fault, in the order of [`Fault`], that any of the row's channels has.
    fn fault(&self, row: &Row, layout: &Layout) -> Option<Fault> {
        row.channels(layout).filter_map(|channel| self.fault_in(channel)).min()
    }

    fn fault_in(&self, channel: &[f32]) -> Option<Fault> {
        let mean = mean(channel);
        let deviation = rms_about(channel, mean);
        let stands_out = |at: usize| {
            let size = |at: usize| (f64::from(channel[at]) - mean).abs();
            let mut around = at.saturating_sub(NEIGHBOURS)..channel.len().min(at + NEIGHBOURS + 1);
            size(at) > self.spike * deviation && around.all(|other| other == at || size(at) > self.spike * size(other))
        };
        let holds_spike = |(block, x): (usize, &[f32])| {
            let (low, high) = extremes(x);
            (f64::from(high) - mean).max(mean - f64::from(low)) > self.spike * deviation
                && (0..x.len()).any(|at| stands_out(block * BLOCK + at))
        };
        self.faults.iter().copied().find(|fault| match fault {
            Fault::Dead => !deviation.is_finite() || deviation <= self.floor,
            Fault::Clipped => {
                let (low, high) = extremes(channel);
                self.piles_up(channel.iter().copied(), high) || self.piles_up(channel.iter().map(|x| -x), -low)
            }
            Fault::Spiking => channel.chunks(BLOCK).enumerate().any(holds_spike),
        })
    }

    /// A coarse converter also repeats its highest value, but the next one as often.
    fn piles_up(&self, samples: impl Iterator<Item = f32> + Clone, top: f32) -> bool {
        let highest_below = |limit| samples.clone().filter(|&x| x < limit).fold(f32::NEG_INFINITY, f32::max);
        let times = |value| samples.clone().filter(|&x| x == value).count();
        times(top) >= self.pile && (1..times(top).div_ceil(3)).contains(&times(highest_below(top)))
    }
}

impl Stage for Screen {
    fn about() -> About {
        About::signals("screen", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        check.require(!self.faults.is_empty(), "faults", "name a fault to look for");
        check.require(self.floor >= 0.0, "floor", "be 0 or more");
        check.require(self.pile >= 4, "pile", "be 4 or more");
        check.require(self.spike > 1.0, "spike", "be greater than 1");
        for (_, name, field) in Fault::ALL.into_iter().filter(|fault| !self.faults.contains(&fault.0)) {
            check.unused(field, &format!("unless `faults` holds `{name}`"));
        }
        self.faults.sort();
        self.faults.dedup();
        check.input.clone()
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for Screen {
    fn map(&self, mut part: Part, _: &dyn Context) -> Result<Part> {
        part.rows.retain(|row| self.fault(row, &part.layout).is_none());
        Ok(part)
    }

    /// Looks again at the records that lost rows, as their results may have come from the cache.
    fn finish(&self, before: &Data, after: &[Summary], cx: &dyn Context) -> Result<()> {
        let kept: HashMap<&str, usize> = after.iter().map(|part| (&*part.record, part.rows)).collect();
        let parts = before.summaries();
        let thinned: Vec<usize> =
            (0..parts.len()).filter(|&at| kept.get(&*parts[at].record) != Some(&parts[at].rows)).collect();
        let Some(&first) = thinned.first() else { return Ok(()) };
        let faults = cores::try_map(thinned.len(), |at| {
            cx.proceed()?;
            let part = before.part(thinned[at])?;
            Ok(part.rows.iter().filter_map(|row| self.fault(row, &part.layout)).collect::<Vec<_>>())
        })?
        .concat();
        let tally = Fault::ALL.map(|(fault, name, _)| (faults.iter().filter(|&&other| other == fault).count(), name));
        let tally: Vec<String> =
            tally.iter().filter(|sum| sum.0 > 0).map(|(rows, name)| format!("{rows} {name}")).collect();
        let all = count(parts.iter().map(|part| part.rows).sum(), "row");
        let report =
            format!("dropped {} of {all} ({}), the first in `{}`", faults.len(), tally.join(", "), parts[first].record);
        if after.is_empty() {
            let hint = "put `split-channels` first, leave the faulty channel out with `select`, or narrow `faults`";
            return Err(Problem::new(report).hint(hint).into());
        }
        cx.caution(&report);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;
    use shmake_core::Seed;
    use shmake_core::testing::{Bench, record, signals, stage};

    use super::*;

    fn noise(length: usize) -> impl Iterator<Item = f32> {
        let mut random = Seed::new(0, 0, "").generator();
        (0..length).map(move |_| random.sample(StandardNormal))
    }

    /// An impact that rings at a fifth of the rate, over a little noise.
    fn impact() -> Vec<f32> {
        let ringing =
            |at: usize| at.checked_sub(100).map_or(0.0, |n| (-0.02 * n as f32).exp() * (1.3 * n as f32).cos());
        noise(2000).enumerate().map(|(at, noise)| ringing(at) + 1e-3 * noise).collect()
    }

    fn faulty() -> [(Fault, Vec<f32>); 4] {
        let with = |at: usize, value| [&impact()[..at], &[value], &impact()[at + 1..]].concat();
        [
            (Fault::Dead, vec![9.81; 2000]),
            (Fault::Dead, with(7, f32::NAN)),
            (Fault::Clipped, impact().iter().map(|x| x.max(-0.5)).collect()),
            (Fault::Spiking, with(1999, 0.7)),
        ]
    }

    #[test]
    fn sound_signals_pass_and_each_fault_is_told_apart() {
        let sine = |cycle: f32| (0..2000).map(move |at| (std::f32::consts::TAU * (at as f32 % cycle) / cycle).sin());
        let sound: [Vec<f32>; 6] = [
            impact(),
            noise(200_000).collect(),
            noise(2000).map(|x| (2.0 * x).round() + 250.0).collect(),
            sine(20.0).collect(),
            sine(173.3).map(|x| (40.4 * x).round()).collect(),
            sine(20.0).map(f32::signum).collect(),
        ];
        for (at, channel) in sound.iter().enumerate() {
            assert_eq!(Screen::default().fault_in(channel), None, "signal {at}");
        }
        for (fault, channel) in faulty() {
            assert_eq!(Screen::default().fault_in(&channel), Some(fault));
        }
    }

    #[test]
    fn a_row_goes_if_any_channel_is_faulty_and_the_run_counts_them() {
        let (bench, screen) = (Bench::default(), Screen::default());
        let channels = [impact()].into_iter().chain(faulty().map(|faulty| faulty.1));
        let parts: Vec<Part> =
            (0..).zip(channels).map(|(at, x)| record(&format!("r{at}"), 1.0, &[], &[impact(), x])).collect();
        let mapped = parts.iter().map(|part| bench.map(&screen, part.clone()).unwrap());
        let after: Vec<Summary> = mapped.filter(|part| !part.rows.is_empty()).map(|part| Summary::of(&part)).collect();
        screen.finish(&signals(parts).data, &after, &bench).unwrap();
        let report = "dropped 4 of 5 rows (2 dead, 1 clipped, 1 spiking), the first in `r1`";
        assert_eq!(*bench.cautions.lock().unwrap(), [report]);
    }

    #[test]
    fn only_the_faults_asked_for_count() {
        let clipped = record("a", 1.0, &[], &[faulty()[2].1.clone()]);
        let rows = |yaml| Bench::default().map(&*stage::<Screen>(yaml).unwrap(), clipped.clone()).unwrap().rows.len();
        assert_eq!([rows("{faults: dead}"), rows("{faults: dead, floor: 1}"), rows("{pile: 100}")], [1, 0, 1]);
        assert!(stage::<Screen>("{faults: dead, spike: 3}").err().unwrap().contains("`spike` has no effect"));
    }
}
