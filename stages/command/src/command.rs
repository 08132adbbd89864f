use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{
    About, Check, Context, Input, Label, Main, Outline, Output, PerRecord, Problem, Result, RowWise, Stage, UserPath,
    Whole, Work, count,
};
use shmake_data::foreign::Samples;
use shmake_data::{Axis, Channel, Layout, Part, Row, Table, parquet};

use crate::lineage::{Sources, wrong};
use crate::program::Program;

/// Runs your own program on each record: Parquet in, Parquet out. A study with this kind runs programs, so read
/// it before you run it. See [your own code](commands.md).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// The program and its arguments, each an item of the list; no shell is involved. `{input}` and `{output}`
    /// stand for the two files, which are also in the variables `SHMAKE_INPUT` and `SHMAKE_OUTPUT`.
    run: Vec<Label>,
    /// Files, folders and globs that the program reads, besides those that `run` names. It runs in a folder that
    /// holds only these, and runs again when one changes.
    #[serde(default)]
    deps: Vec<UserPath>,
    /// What the program writes.
    #[serde(default)]
    gives: Gives,
    /// Runs the program once on all rows, test rows included, instead of once for each record. With
    /// `gives: table`, the input may then be a table or predictions.
    #[serde(default)]
    together: bool,
    /// The names of the channels that it writes, if they are not the input's: `[speed, "force [N]"]`.
    channels: Option<Vec<Label>>,
    /// The sampling rate of what it writes, in hertz, if that is not the input's.
    rate: Option<f64>,
    /// What the samples that it writes run along.
    #[serde(default)]
    axis: Along,
    #[serde(skip)]
    program: Program,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Gives {
    /// Rows with `values`, a list of channels that are lists of samples.
    #[default]
    Signals,
    /// Columns of numbers or text.
    Table,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Along {
    /// What the input's do.
    #[default]
    Same,
    /// Nothing but their position.
    Index,
}

const LEAK: &str = "with `together`, the program sees test rows beside training rows: anything that it fits on them, \
                    such as a scaling or components, leaks into the scores";

impl Stage for Command {
    fn about() -> About {
        About { transforms: true, ..About::signals("command", 1) }
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(self.run.first().is_some_and(|program| !program.is_empty()), "run", "name a program");
        if let [line] = &self.run[..]
            && line.contains(" {")
        {
            let hint = "write a list: [python, features.py, \"{input}\", \"{output}\"]";
            check.problem(Problem::new("`run` is one line, and no shell splits it").hint(hint).field("run"));
        }
        if self.gives == Gives::Table {
            ["channels", "rate", "axis"].iter().for_each(|field| check.unused(field, "with `gives: table`"));
            return Outline::default();
        }
        if let Some(channels) = &self.channels {
            check.require(!channels.is_empty(), "channels", "name at least one");
            check.distinct("channels", channels);
        }
        self.rate.inspect(|&rate| check.positive("rate", rate));
        let time = match self.axis {
            Along::Same => self.rate.map(|_| true).or(check.input.time),
            Along::Index => {
                check.unused("rate", "with `axis: index`");
                Some(false)
            }
        };
        Outline { channels: self.channels.as_ref().map(Vec::len).or(check.input.channels), time, ..Outline::default() }
    }

    fn locate(&mut self, study_folder: &Path) -> std::result::Result<Vec<String>, Problem> {
        self.program = Program::find(&self.run, &self.deps, study_folder)?;
        Ok(self.program.files.keys().cloned().collect())
    }

    fn files(&self) -> Vec<&UserPath> {
        self.program.files.values().collect()
    }

    fn work(&self) -> Work<'_> {
        match (self.together, &self.gives) {
            (true, _) => Work::Whole(self),
            (false, Gives::Signals) => Work::Rows(self),
            (false, Gives::Table) => Work::Tables(self),
        }
    }
}

/// What the program wrote.
type Written = (Table, Option<Vec<Samples>>);

/// What is needed of an input row to check the rows that are made from it.
struct Origin {
    span: usize,
    samples: usize,
    /// The samples in its whole record.
    length: usize,
}

fn origins(part: &Part) -> impl Iterator<Item = Origin> {
    part.rows.iter().map(|row| Origin {
        span: row.end - row.start,
        samples: row.samples(&part.layout),
        length: part.length,
    })
}

impl Command {
    fn on_signals(
        &self,
        layout: &Layout,
        index: &Table,
        parts: impl Iterator<Item = Result<Part>>,
        cx: &dyn Context,
    ) -> Result<Written> {
        self.program.run(cx, |file| {
            let mut writer = parquet::ListWriter::new(BufWriter::new(file), layout, index)?;
            for part in parts {
                writer.write(&part?)?;
            }
            Ok(writer.finish()?.flush()?)
        })
    }

    fn on_record(&self, part: Part, index: &Table, cx: &dyn Context) -> Result<Written> {
        let (layout, record) = (part.layout.clone(), part.record.clone());
        self.on_signals(&layout, index, [Ok(part)].into_iter(), cx).map_err(|error| match error {
            shmake_core::Error::Failed(problem) => {
                Problem { message: format!("on `{record}`: {}", problem.message), ..*problem }.into()
            }
            other => other,
        })
    }

    fn table(&self, (table, values): Written, input: &Table, inherit: bool) -> Result<Table> {
        if values.is_some() {
            return Err(wrong("holds signals in `values`", "drop that column, or remove `gives: table`").into());
        }
        let is_summary = self.together && (table.position("record").is_none() || input.position("record").is_none());
        Ok(if is_summary { table } else { Sources::new(input).trace(table, inherit)?.0 })
    }

    fn layout(&self, input: &Layout, labels: Vec<String>) -> Layout {
        let channel = |name: &Label| match name.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            Some((name, unit)) => Channel::new(name.trim(), unit),
            None => Channel::new(&**name, ""),
        };
        let channels =
            self.channels.as_ref().map_or(input.channels.clone(), |names| names.iter().map(channel).collect());
        let axis = if self.axis == Along::Index {
            Axis::Index
        } else {
            self.rate.map_or(input.axis, |rate| Axis::Time { rate })
        };
        Layout { channels, axis, labels }
    }

    /// The parts that the program wrote, in the order of its records.
    fn signals(
        &self,
        (table, values): Written,
        input: &Layout,
        index: &Table,
        origins: &[Origin],
    ) -> Result<Vec<Part>> {
        let values =
            values.ok_or_else(|| wrong("has no column `values` of lists", "for a table, write `gives: table`"))?;
        let (table, from) = Sources::new(index).trace(table, true)?;
        let layout = self.layout(input, table.columns[Layout::LINEAGE.len()..].to_vec());
        let (mut parts, mut places) = (Vec::<Part>::new(), HashMap::new());
        for (number, ((mut cells, channels), from)) in table.rows.into_iter().zip(values).zip(from).enumerate() {
            let [start, end] = [1, 2].map(|at| cells[at].number().expect("a traced span") as usize);
            let in_row = |cause: String, mend: &str| wrong(&format!("has, in row {number}, {cause}"), mend);
            if channels.len() != layout.channels.len() {
                let cause = format!("{} instead of {}", count(channels.len(), "channel"), layout.channels.len());
                return Err(in_row(cause, "name the program's channels in `channels`").into());
            }
            let samples = channels[0].len();
            if samples == 0 || channels.iter().any(|channel| channel.len() != samples) {
                return Err(
                    in_row("channels that are empty or differ in length".into(), "make them equally long").into()
                );
            }
            if channels.iter().flatten().any(|x| !x.is_finite()) {
                return Err(
                    in_row("a sample that is not a finite number".into(), "mend it, or leave the row out").into()
                );
            }
            // Samples that do not fill their span would be given the wrong times or frequencies.
            let origin = &origins[from];
            let expected = match (input.axis, layout.axis) {
                (Axis::Time { rate: before }, Axis::Time { rate }) => {
                    Some(origin.samples as f64 * (end - start) as f64 / origin.span as f64 * rate / before)
                }
                (_, Axis::Frequency { .. } | Axis::Plane { .. }) => Some(origin.samples as f64),
                _ => None,
            };
            if let Some(expected) = expected.filter(|expected| (expected - samples as f64).abs() > 1.0) {
                let mend = "give the new `rate`, narrow `start` and `end` to what is left, or write `axis: index`";
                return Err(in_row(format!("{samples} samples where its span has {expected:.0}"), mend).into());
            }
            let record = cells[0].to_string();
            let at = *places.entry(record.clone()).or_insert_with(|| {
                parts.push(Part { record, length: origin.length, layout: layout.clone(), rows: Vec::new() });
                parts.len() - 1
            });
            parts[at].rows.push(Row {
                start,
                end,
                labels: cells.split_off(Layout::LINEAGE.len()),
                values: channels.concat(),
            });
        }
        Ok(parts)
    }
}

impl RowWise for Command {
    fn map(&self, part: Part, cx: &dyn Context) -> Result<Part> {
        let (index, origins) = (part.index(), Vec::from_iter(origins(&part)));
        let empty = Part { record: part.record.clone(), layout: part.layout.clone(), rows: Vec::new(), ..part };
        Ok(self.signals(self.on_record(part, &index, cx)?, &empty.layout, &index, &origins)?.pop().unwrap_or(empty))
    }
}

impl PerRecord for Command {
    fn run(&self, part: Part, cx: &dyn Context) -> Result<Output> {
        let index = part.index();
        Ok(Output::table(self.table(self.on_record(part, &index, cx)?, &index, true)?))
    }
}

impl Whole for Command {
    fn run(&self, inputs: &[Input], cx: &dyn Context) -> Result<Output> {
        let data = &inputs[0].data;
        let table = match data.layout() {
            None => {
                let input = data.table(None)?;
                let written = self.program.run(cx, |mut file| Ok(file.write_all(&parquet::write_table(&input)?)?))?;
                self.table(written, &input, false)?
            }
            Some(layout) => {
                let each = data.map_parts(cx, |_, part| Ok((part.index(), Vec::from_iter(origins(&part)))))?;
                let (indices, origins): (Vec<_>, Vec<_>) = each.into_iter().unzip();
                let (index, origins) = (Table::stack(indices), Vec::from_iter(origins.into_iter().flatten()));
                let written =
                    self.on_signals(layout, &index, (0..data.summaries().len()).map(|at| data.part(at)), cx)?;
                if self.gives == Gives::Signals {
                    cx.caution(LEAK);
                    let parts = self.signals(written, layout, &index, &origins)?;
                    return Ok(Output::new(Main::Signals(
                        parts.iter().map(|part| cx.keep(part)).collect::<Result<_>>()?,
                    )));
                }
                self.table(written, &index, true)?
            }
        };
        // Only rows that keep their records can be trained on.
        if table.position("record").is_some() {
            cx.caution(LEAK);
        }
        Ok(Output::table(table))
    }
}
