use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Result, RowWise, Stage, Work};
use shmake_data::Part;

use crate::rows::{require_room, require_samples};

/// Cuts each row into windows of one length.
///
/// Samples after the last whole window are left out. A row shorter than one window is an error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// Samples in a window.
    length: usize,
    /// Samples from the start of one window to the start of the next. `length`, if left out.
    hop: Option<usize>,
}

impl Window {
    fn hop(&self) -> usize {
        self.hop.unwrap_or(self.length)
    }
}

impl Stage for Window {
    fn about() -> About {
        About::signals("window", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.time_input();
        check.positive("length", self.length);
        check.positive("hop", self.hop.unwrap_or(1));
        self.hop = Some(self.hop());
        if let Some(samples) = check.input.samples {
            check.require(self.length <= samples, "length", &format!("be at most the input's {samples} samples"));
        }
        Outline { samples: Some(self.length), ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        input_bytes.saturating_mul(1 + 2 * self.length.div_ceil(self.hop()).min(1 << 20) as u64)
    }
}

impl RowWise for Window {
    fn map(&self, part: Part, _: &dyn Context) -> Result<Part> {
        part.rows.iter().try_for_each(|row| require_samples(&part, row, self.length, "length"))?;
        let starts = |samples: usize| (0..samples - self.length + 1).step_by(self.hop());
        let count = part.rows.iter().map(|row| starts(row.samples(&part.layout)).len()).sum();
        require_room(&part, count, self.length * part.layout.channels.len(), "hop", "raise `hop`")?;
        let mut rows = Vec::with_capacity(count);
        for row in &part.rows {
            rows.extend(starts(row.samples(&part.layout)).map(|at| row.cut(&part.layout, at..at + self.length)));
        }
        Ok(Part { rows, ..part })
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    fn map(yaml: &str, part: Part) -> Result<Part> {
        Bench::default().map(&*stage::<Window>(yaml).unwrap(), part)
    }

    fn ramp(samples: usize) -> Part {
        record("a", 1.0, &[], &[(0..samples).map(|at| at as f32).collect()])
    }

    #[test]
    fn spans_stay_in_the_samples_of_the_record() {
        let twice = map("{length: 2, hop: 3}", map("{length: 5}", ramp(11)).unwrap()).unwrap();
        let spans: Vec<_> = twice.rows.iter().map(|row| (row.start, row.end, row.values[0])).collect();
        assert_eq!(spans, [(0, 2, 0.0), (3, 5, 3.0), (5, 7, 5.0), (8, 10, 8.0)]);
    }

    #[test]
    fn a_window_longer_than_its_record_is_named() {
        let message = map("{length: 12}", ramp(11)).unwrap_err().to_string();
        assert!(message.contains("`length` is 12 samples, but `a` has a row of only 11"), "{message}");
    }

    #[test]
    fn a_record_that_would_not_fit_in_memory_is_refused() {
        assert!(map("{length: 50000, hop: 1}", ramp(100_000)).unwrap_err().to_string().contains("raise `hop`"));
    }
}
