//! `shmake show`.

use std::io::Write;

use serde::Serializer;
use shmake_core::{Data, Result, count, listing};

use super::args::ShowArgs;
use super::select::{self, Picked, Selection};
use super::{Outcome, note, text};
use crate::run::Form;

/// How many rows are printed for reading.
const TABLE_ROWS: usize = 400;
const SIGNAL_ROWS: usize = 20;

pub fn show(args: &ShowArgs, out: &mut impl Write) -> Outcome {
    let (result, aside) = select::with_result(&args.result, select::require_tabular, |selection| {
        if args.json { Ok((json(selection)?, String::new())) } else { for_reading(selection) }
    })?;
    out.write_all(result.as_bytes())?;
    out.flush()?;
    note(&aside);
    Ok(())
}

fn json(selection: &Selection) -> Result<String> {
    let table = selection.table()?;
    let mut json = b"[".to_vec();
    for (at, row) in table.rows.iter().enumerate() {
        json.extend(if at > 0 { &b",\n "[..] } else { b"" });
        let cells = table.columns.iter().zip(row);
        serde_json::Serializer::new(&mut json).collect_map(cells).map_err(std::io::Error::from)?;
    }
    Ok(String::from_utf8(json).expect("JSON is UTF-8") + "]\n")
}

/// The result, and remarks on what it leaves out.
fn for_reading(selection: &Selection) -> Result<(String, String)> {
    let mut table = selection.table()?;
    let limit = if selection.is_signals() { SIGNAL_ROWS } else { TABLE_ROWS };
    let mut aside = String::new();
    if table.rows.len() > limit {
        aside +=
            &format!("... and {}; --json or `shmake export` gives all\n", count(table.rows.len() - limit, "more row"));
        table.rows.truncate(limit);
    }
    let others: Vec<&str> =
        selection.extras.iter().filter(|extra| extra.1 == Form::Table).map(|extra| &*extra.0).collect();
    if selection.output.is_none() && !others.is_empty() {
        aside += &format!("this stage also has --output {}\n", listing(others));
    }
    let signals = selection.cells.iter().filter(|_| selection.is_signals());
    let heads: String = signals.map(|Picked(cell, data, _)| describe(&cell.name, data)).collect();
    Ok((heads + &text::table(&table), aside))
}

fn describe(name: &str, signals: &Data) -> String {
    let (parts, Some(layout)) = (signals.summaries(), signals.layout()) else { return String::new() };
    let shortest = parts.iter().map(|part| part.samples[0]).min().unwrap_or(0);
    let longest = parts.iter().map(|part| part.samples[1]).max().unwrap_or(0);
    let samples =
        if shortest == longest { count(longest, "sample") } else { format!("{shortest} to {longest} samples") };
    let channels = layout.channels.iter().map(|channel| text::printable(&channel.to_string()));
    let rows = count(parts.iter().map(|part| part.rows).sum(), "row");
    format!(
        "{name}: {rows} from {}\n  {samples} along {}\n  channels: {}\n\n",
        count(parts.len(), "record"),
        layout.axis,
        listing(channels)
    )
}
