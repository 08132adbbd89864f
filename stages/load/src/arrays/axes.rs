//! Which axes of an array are records, channels and time.

use shmake_core::Problem;
use shmake_formats::Variable;

use super::{called, size};
use crate::load::{End, Load};

#[derive(Clone, Copy)]
pub struct Axis {
    pub length: usize,
    /// How many values apart its elements are stored.
    pub step: usize,
}

#[derive(Clone, Copy)]
pub struct Axes {
    pub records: Option<Axis>,
    pub channels: Axis,
    pub time: Axis,
}

impl Axes {
    /// `labelled` is how many records the labels are for, if for several.
    pub fn of(variable: &Variable, load: &Load, labelled: Option<usize>) -> Result<Axes, Problem> {
        let (shape, one) = (&variable.shape, Axis { length: 1, step: 1 });
        let problem = |rest: &str| Problem::new(format!("{} is {}{rest}", called(variable), size(variable)));
        if variable.count() == 0 {
            return Err(
                Problem::new(format!("{} is empty", called(variable))).hint("leave the file out with `exclude`")
            );
        }
        if shape.len() > 3 {
            return Err(problem(", which is more than three axes").hint("save it as [record, channel, sample]"));
        }
        let axis = |at: usize| {
            let faster = if variable.is_column_major { &shape[..at] } else { &shape[at + 1..] };
            Axis { length: shape[at], step: faster.iter().fold(1, |step, &length| length.saturating_mul(step)) }
        };
        let mut axes: Vec<Axis> = (0..shape.len()).map(axis).collect();

        let end = match (&shape[..], load.record_axis, labelled) {
            ([] | [_], ..) | ([_, _], None, None) => None,
            (_, Some(end), _) => Some(end),
            (&[first, .., last], _, Some(count)) if (first == count) != (last == count) => {
                Some(if first == count { End::First } else { End::Last })
            }
            (&[first, ..], _, Some(count)) if first != count => {
                let hint = "`labels` takes vectors as long as the array's first or last axis";
                return Err(problem(&format!(", and there are {count} labels")).hint(hint).field("labels"));
            }
            (&[first, middle, last], _, None) if last > first.max(middle) => Some(End::First),
            _ => {
                let hint = "say which: `record_axis: first` or `last`";
                return Err(problem(", so its first or its last axis may count the records").hint(hint));
            }
        };
        let records = end.map(|end| axes.remove(if end == End::First { 0 } else { axes.len() - 1 }));
        let (time, channels) = match (&axes[..], variable.rate.map(|_| End::First).or(load.time_axis)) {
            (&[first, last], Some(End::First)) => (first, last),
            (&[first, last], Some(End::Last)) => (last, first),
            (&[first, last], None) if first.length == last.length => {
                return Err(
                    problem(", so either of two axes may be time").hint("say which: `time_axis: first` or `last`")
                );
            }
            (&[first, last], None) => {
                if first.length > last.length {
                    (first, last)
                } else {
                    (last, first)
                }
            }
            (&[time], _) => (time, one),
            _ => {
                return Err(Problem::new(format!("{} is a single value", called(variable))).hint("`load` takes arrays"));
            }
        };
        Ok(Axes { records, channels, time })
    }
}
