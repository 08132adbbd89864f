use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Result, RowWise, Seed, Stage, Work, cores};
use shmake_data::{Layout, Part, Row};

use crate::measure::{peak, rms_about};
use crate::rows::{add_labels, require_room};

const COLUMNS: [&str; 2] = ["noise", "copy"];
const MAX_COPIES: usize = 100_000;

/// Adds noisy copies of each row.
///
/// The original is kept, with 0 in the new columns `noise` and `copy`. A copy keeps its row's span, so
/// a split puts it on the same side. Adding a level or a copy changes none of the others.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AugmentNoise {
    /// The strengths of the noise, as shares: 0.05 is 5 %.
    levels: Vec<f64>,
    /// Copies at each level.
    #[serde(default = "one")]
    copies: usize,
    /// How the noise enters. R is drawn from the standard normal distribution for every sample.
    #[serde(default, rename = "type")]
    form: Form,
    /// What the level of additive noise is a share of, for each channel of each row. An offset counts
    /// too: `detrend` first.
    #[serde(default)]
    relative_to: Reference,
}

fn one() -> usize {
    1
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Form {
    /// x + level * reference * R.
    #[default]
    Additive,
    /// x * (1 + level * R).
    Multiplicative,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Reference {
    /// The largest magnitude.
    #[default]
    Peak,
    /// The root mean square.
    Rms,
}

impl Stage for AugmentNoise {
    fn about() -> About {
        About::signals("augment-noise", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(!self.levels.is_empty(), "levels", "list at least one level");
        check.require(self.levels.iter().all(|level| (0.0..=1000.0).contains(level)), "levels", "be from 0 to 1000");
        check.distinct("levels", &self.levels);
        check.positive("copies", self.copies);
        let rule = format!("be at most {MAX_COPIES} over all levels");
        check.require(self.copies.saturating_mul(self.levels.len()) <= MAX_COPIES, "copies", &rule);
        if self.form == Form::Multiplicative {
            check.unused("relative_to", "on multiplicative noise");
        }
        // The original stands for level 0.
        self.levels.retain(|&level| level != 0.0);
        self.levels.sort_by(f64::total_cmp);
        check.input.clone().with_columns(&COLUMNS)
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn is_random(&self) -> bool {
        !self.levels.is_empty()
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes.saturating_mul(1 + 2 * self.versions() as u64)
    }
}

impl AugmentNoise {
    /// The rows that one row becomes.
    fn versions(&self) -> usize {
        1 + self.levels.len() * self.copies
    }

    fn disturb(&self, row: &mut Row, layout: &Layout, level: f64, seed: Seed) {
        let mut generator = seed.generator();
        let mut draw = || generator.sample::<f64, _>(StandardNormal);
        for x in row.channels_mut(layout) {
            let reference = match (&self.form, &self.relative_to) {
                (Form::Multiplicative, _) => None,
                (Form::Additive, Reference::Peak) => Some(f64::from(peak(x))),
                (Form::Additive, Reference::Rms) => Some(rms_about(x, 0.0)),
            };
            x.iter_mut().for_each(|x| *x += (level * reference.unwrap_or(f64::from(*x)) * draw()) as f32);
        }
    }
}

impl RowWise for AugmentNoise {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part> {
        let (mut layout, versions) = (part.layout.clone(), self.versions());
        add_labels(&mut layout, &COLUMNS)?;
        let values = part.rows.iter().map(|row| row.values.len()).max().unwrap_or(0);
        require_room(&part, part.rows.len() * versions, values, "copies", "use fewer `levels` or `copies`")?;
        let seed = cx.seed();
        let rows = cores::try_map(part.rows.len() * versions, |at| {
            cx.proceed()?;
            let original = &part.rows[at / versions];
            let mut row = original.clone();
            let noisy = (at % versions).checked_sub(1);
            let (level, copy) = noisy.map_or((0.0, 0), |at| (self.levels[at / self.copies], at % self.copies + 1));
            if noisy.is_some() {
                let seed = seed.with_row(&part, original).with(level.to_le_bytes()).with_number(copy);
                self.disturb(&mut row, &layout, level, seed);
            }
            row.labels.extend([level.into(), copy.into()]);
            Ok(row)
        })?;
        Ok(Part { layout, rows, ..part })
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    fn square_waves() -> Part {
        let wave = |low: f32, high: f32| (0..20_000).map(|at| if at % 2 == 0 { low } else { high }).collect();
        record("a", 1.0, &[], &[wave(-7.0, 1.0), wave(0.0, 0.01)])
    }

    fn noisy(yaml: &str) -> Vec<Row> {
        Bench::default().map(&*stage::<AugmentNoise>(yaml).unwrap(), square_waves()).unwrap().rows
    }

    #[test]
    fn each_channel_gets_the_stated_sigma() {
        for (yaml, sigmas) in [
            ("{levels: 0.1}", [0.7, 0.001]),
            ("{levels: 0.1, relative_to: rms}", [0.5, 0.001 / 2f64.sqrt()]),
            ("{levels: 0.1, type: multiplicative}", [0.5, 0.001 / 2f64.sqrt()]),
        ] {
            let rows = noisy(yaml);
            assert_eq!(rows[0].values, square_waves().rows[0].values);
            let added: Vec<f32> = rows[1].values.iter().zip(&rows[0].values).map(|(a, b)| a - b).collect();
            for (added, sigma) in added.chunks(20_000).zip(sigmas) {
                assert!((rms_about(added, 0.0) / sigma - 1.0).abs() < 0.03, "{yaml}");
            }
            assert_eq!(added[20_000] == 0.0, yaml.contains("multiplicative"), "only a product keeps a zero");
        }
    }

    #[test]
    fn more_levels_and_copies_change_no_other_draw() {
        let (few, many) = (noisy("{levels: [0.2]}"), noisy("{levels: [0.2, 0, 0.1], copies: 2}"));
        assert_eq!(many.len(), 5);
        assert_eq!(few[1], many[3]);
        assert_eq!(many[4].labels, [0.2.into(), 2.into()]);
        assert_ne!(many[3].values, many[4].values);
    }
}
