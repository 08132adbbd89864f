//! What several stages require of a record's rows.

use shmake_core::{Problem, Result, count};
use shmake_data::{Axis, Layout, Part, Row};

/// The most values that a stage may make of one record: 4 GiB.
const MAX_VALUES: usize = 1 << 30;

/// Refuses to make `rows` rows of `values` values each from one record, if they could not be held.
pub fn require_room(part: &Part, rows: usize, values: usize, field: &str, mend: &str) -> Result<()> {
    if rows.saturating_mul(values) <= MAX_VALUES {
        return Ok(());
    }
    let (record, rows) = (&part.record, count(rows, "row"));
    let message = format!("`{record}` would become {rows} of {values} values, and one record may hold at most 4 GiB");
    Err(Problem::new(message).hint(mend).field(field).into())
}

/// Refuses a row with fewer samples than the stage's `field` asks for.
pub fn require_samples(part: &Part, row: &Row, wanted: usize, field: &str) -> Result<()> {
    let samples = row.samples(&part.layout);
    if samples >= wanted {
        return Ok(());
    }
    let message = format!("`{field}` is {wanted} samples, but `{}` has a row of only {samples}", part.record);
    let hint = format!("lower `{field}`, or leave the record out with `exclude` or a `select` stage");
    Err(Problem::new(message).hint(hint).field(field).into())
}

/// The sampling rate, for a stage that has declared [`shmake_core::Check::time_input`].
pub fn rate(layout: &Layout) -> Result<f64> {
    match layout.axis {
        Axis::Time { rate } => Ok(rate),
        other => Err(Problem::new(format!("this stage needs signals along time, not {other}")).field("input").into()),
    }
}

/// The unit that all channels share, or none.
pub fn common_unit(layout: &Layout) -> &str {
    let unit = &layout.channels[0].unit;
    if layout.channels.iter().all(|channel| channel.unit == *unit) { unit } else { "" }
}

/// Appends label columns, which the rows must not have yet.
pub fn add_labels(layout: &mut Layout, names: &[&str]) -> Result<()> {
    if let Some(name) = names.iter().find(|&name| layout.labels.iter().any(|label| label == name)) {
        let problem = Problem::new(format!("this stage adds the column `{name}`, which its input already has"));
        return Err(problem
            .hint("use the stage once on a path, or give your own column another name")
            .field("input")
            .into());
    }
    layout.labels.extend(names.iter().map(|&name| name.to_owned()));
    Ok(())
}

/// Refuses a part whose values a stage has taken beyond single precision.
pub fn require_finite(part: Part) -> Result<Part> {
    if part.rows.iter().all(|row| row.values.iter().fold(true, |all, x| all & x.is_finite())) {
        return Ok(part);
    }
    let problem = Problem::new(format!("`{}` becomes too large for 32-bit numbers", part.record));
    Err(problem.hint("look for a placeholder such as 3e38 in the record").into())
}
