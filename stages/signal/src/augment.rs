use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Seed, Stage, Work};
use shmake_data::{Layout, Part, Row};

use crate::measure::mean;
use crate::rows::{add_labels, rate, require_room, require_samples};

const COLUMN: &str = "variant";
const MAX_COPIES: usize = 10_000;

/// Adds copies of each row that are shifted in time, scaled in amplitude or sliced at random.
///
/// Each original is kept, with 0 in the new column `variant`. All channels of a copy change alike. Copies take their
/// original's side in a split; to score originals alone, give `evaluate` the filter `where: {variant: 0}`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Augment {
    /// Copies of each row, besides the original.
    #[serde(default = "one")]
    copies: usize,
    /// The most samples by which a copy moves, either way. The gap is filled with the channel's mean.
    shift: Option<usize>,
    /// The smallest and the largest factor on a copy's values, such as `[0.8, 1.2]`.
    scale: Option<[f64; 2]>,
    /// The samples that are kept: a stretch at random in a copy, and the middle one in the original. It is not
    /// drawn out to the old length, which would move every frequency as damage does.
    slice: Option<usize>,
}

fn one() -> usize {
    1
}

impl Augment {
    /// The field that counts samples, if there is one, and its value.
    fn reach(&self) -> Option<(&'static str, usize)> {
        self.slice.map(|length| ("slice", length)).or(self.shift.map(|most| ("shift", most)))
    }

    fn copy(&self, row: &Row, layout: &Layout, seed: Seed) -> Row {
        let samples = row.samples(layout);
        let mut copy = match self.slice {
            Some(length) => {
                let first = seed.with("slice").generator().random_range(0..=samples - length);
                row.cut(layout, first..first + length)
            }
            None => row.clone(),
        };
        if let Some(most) = self.shift {
            let delay = seed.with("shift").generator().random_range(-(most as i64)..=most as i64);
            let gap = delay.unsigned_abs() as usize;
            for channel in copy.channels_mut(layout) {
                let mean = mean(channel) as f32;
                if delay > 0 {
                    channel.rotate_right(gap);
                    channel[..gap].fill(mean);
                } else {
                    channel.rotate_left(gap);
                    channel[samples - gap..].fill(mean);
                }
            }
        }
        if let Some([low, high]) = self.scale {
            let factor = seed.with("scale").generator().random_range(low..=high) as f32;
            copy.values.iter_mut().for_each(|x| *x *= factor);
        }
        copy
    }
}

impl Stage for Augment {
    fn about() -> About {
        About::signals("augment", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require((1..=MAX_COPIES).contains(&self.copies), "copies", &format!("be from 1 to {MAX_COPIES}"));
        check.require(self.shift != Some(0), "shift", "be greater than 0");
        check.require(self.slice != Some(0), "slice", "be greater than 0");
        let rising = self.scale.is_none_or(|[low, high]| 0.0 < low && low <= high && high <= 1e6);
        check.require(rising, "scale", "be a smallest and a largest factor, above 0 and at most 1e6");
        if self.slice.is_some() {
            check.unused("shift", "with `slice`, which moves each copy already");
        }
        if self.reach().is_some() {
            check.time_input();
        } else if self.scale.is_none() {
            check.problem(
                Problem::new("the copies would not differ").hint("give `shift`, `scale` or `slice`").field("scale"),
            );
        }
        if let Some(((field, size), samples)) = self.reach().zip(check.input.samples) {
            check.require(size <= samples, field, &format!("be at most the {samples} samples of a row"));
        }
        Outline { samples: self.slice.or(check.input.samples), ..check.input.clone() }.with_columns(&[COLUMN])
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn is_random(&self) -> bool {
        true
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes * (3 + 2 * self.copies as u64)
    }
}

impl RowWise for Augment {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part> {
        let mut layout = part.layout.clone();
        add_labels(&mut layout, &[COLUMN])?;
        if let Some((field, size)) = self.reach() {
            rate(&layout)?;
            part.rows.iter().try_for_each(|row| require_samples(&part, row, size, field))?;
        }
        let longest = part.rows.iter().map(|row| self.slice.unwrap_or(row.samples(&layout))).max().unwrap_or(0);
        let values = longest * layout.channels.len();
        require_room(&part, part.rows.len() * (self.copies + 1), values, "copies", "use fewer `copies`")?;
        let mut rows = Vec::with_capacity(part.rows.len() * (self.copies + 1));
        for row in &part.rows {
            cx.proceed()?;
            let (samples, seed) = (row.samples(&layout), cx.seed().with_row(&part, row));
            let length = self.slice.unwrap_or(samples);
            let original = row.cut(&layout, (samples - length) / 2..(samples + length) / 2);
            let copies = (1..=self.copies).map(|variant| self.copy(row, &layout, seed.with_number(variant)));
            for (variant, mut row) in [original].into_iter().chain(copies).enumerate() {
                row.labels.push(variant.into());
                rows.push(row);
            }
        }
        Ok(Part { layout, rows, ..part })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    /// Of a record that counts from 1 to 9 in one channel and down from -1 in the other.
    fn augmented(yaml: &str) -> std::result::Result<Vec<Row>, String> {
        let ramp = |sign: f32| (1..=9u8).map(|at| sign * f32::from(at)).collect();
        let part = record("a", 1.0, &[], &[ramp(1.0), ramp(-1.0)]);
        let rows = Bench::default().map(&*stage::<Augment>(yaml)?, part).map_err(|error| error.to_string())?.rows;
        for (variant, row) in rows.iter().enumerate() {
            let (up, down) = row.values.split_at(row.values.len() / 2);
            assert!(up.iter().zip(down).all(|(a, b)| *a == -b), "channels change alike");
            assert_eq!(row.labels, [variant.into()]);
        }
        Ok(rows)
    }

    #[test]
    fn a_shift_goes_both_ways_and_leaves_the_mean_behind() {
        let rows = augmented("{shift: 1, copies: 40}").unwrap();
        let seen: BTreeSet<Vec<u8>> =
            rows.iter().map(|row| row.values[..9].iter().map(|&x| x as u8).collect()).collect();
        let expected = [[1, 2, 3, 4, 5, 6, 7, 8, 9], [5, 1, 2, 3, 4, 5, 6, 7, 8], [2, 3, 4, 5, 6, 7, 8, 9, 5]];
        assert_eq!(seen, expected.map(Vec::from).into());
    }

    #[test]
    fn a_slice_knows_where_it_came_from() {
        let rows = augmented("{slice: 4, copies: 60}").unwrap();
        assert_eq!(rows[0].values[..4], [3.0, 4.0, 5.0, 6.0]);
        assert!(rows.iter().all(|row| row.end == row.start + 4 && row.values[0] == row.start as f32 + 1.0));
        assert_eq!(rows.iter().map(|row| row.start).collect::<BTreeSet<_>>(), (0..=5).collect());
    }

    #[test]
    fn scales_fill_their_range_and_more_copies_change_none_of_the_first() {
        let rows = augmented("{scale: [0.5, 2], copies: 200}").unwrap();
        let mut factors: Vec<f32> = rows[1..].iter().map(|row| row.values[0]).collect();
        factors.sort_by(f32::total_cmp);
        assert!((0.5..0.55).contains(&factors[0]) && (1.95..=2.0).contains(&factors[199]) && rows[0].values[0] == 1.0);
        assert_eq!(augmented("{scale: [0.5, 2], copies: 2}").unwrap(), rows[..3]);
    }

    #[test]
    fn settings_that_cannot_work_are_refused() {
        for (yaml, phrase) in [
            ("{}", "would not differ"),
            ("{slice: 10}", "`slice` is 10 samples, but `a` has a row of only 9"),
            ("{shift: 20}", "`shift` is 20"),
            ("{shift: 1, slice: 2}", "`shift` has no effect"),
            ("{scale: [2, 1]}", "a smallest and a largest"),
        ] {
            assert!(augmented(yaml).unwrap_err().contains(phrase), "{yaml}");
        }
    }
}
