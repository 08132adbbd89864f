//! `shmake predict`.

use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use shmake_core::tree::{self, Entry, Node, Place};
use shmake_core::{
    Alone, Context, Error, Input, Listed, Main, Output, Parsed, Problem, Result, Work, cores, count, listing,
};
use shmake_data::predictions::{FOLD, GROUP, ROLE};
use shmake_data::{Channel, Part, Table};
use shmake_learn::{Model, Origin};

use super::{Failure, Outcome, export, note, origin, spelled, text};
use crate::run::Limits;

#[derive(clap::Args)]
pub struct PredictArgs {
    /// A .safetensors file from `shmake export`
    model: PathBuf,
    /// Records, saved like those that the model was trained on
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the files with another value of a field of `load`, such as rate=50; may be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Give one line for each record, with the mean over its rows and the model's repeats
    #[arg(long)]
    pool: bool,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Write to a .parquet, .csv or .npz file instead
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
}

/// Above all that `train` can make.
const MAX_BYTES: u64 = 4 << 30;

const IN_A_STUDY: &str = "make its rows in a study, and give them to a `predict` stage whose `model` is this file";

pub fn predict(args: &PredictArgs, out: &mut impl Write) -> Outcome {
    let about_model =
        |problem: Problem| Problem { message: format!("{}: {}", args.model.display(), problem.message), ..problem };
    args.output.as_deref().map(export::table_format).transpose()?;
    let output = args.output.as_ref().and_then(|path| path.canonicalize().ok());
    if let Some(file) = args.files.iter().find(|file| output.is_some() && file.canonicalize().ok() == output) {
        let problem = Problem::new(format!("the output would replace {}, one of the records", file.display()));
        return Err(problem.hint("give it another name").into());
    }
    if args.model.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        let problem = Problem::new("the file is too large to be a model");
        return Err(about_model(problem.hint("give a .safetensors file from `shmake export`")).into());
    }
    let bytes = fs_err::read(&args.model).map_err(|error| Problem::new(error.to_string()))?;
    let model = Model::from_bytes(&bytes).map_err(|error| about_model(problem(error)))?;
    let origin = model.origin().ok_or_else(|| {
        about_model(
            Problem::new("the file does not say how its rows were made")
                .hint(format!("export it again; or {IN_A_STUDY}")),
        )
    })?;
    if let Some(obstacle) = &origin.obstacle {
        let is_tracked = origin.steps.iter().any(|step| step.kind == "track");
        let hint = if is_tracked { "add the files to its study, as test records" } else { IN_A_STUDY };
        let problem = Problem::new(format!("it cannot be applied to files alone: {obstacle}"));
        return Err(about_model(problem.hint(hint)).into());
    }
    let steps = origin.steps.iter().map(origin::restore).collect::<std::result::Result<_, _>>().map_err(about_model)?;
    let mut unlabelled = origin.load.clone();
    unlabelled.remove("labels");
    let load = |fields| origin::stage("load", fields, settings(&args.set)?);
    let line = Line { model: &model, origin, loads: [load(&origin.load)?, load(&unlabelled)?], steps };
    if !line.loads[0].stage.files().is_empty() {
        return Err(Problem::new("`labels_from` has no effect on predictions").hint("remove it").into());
    }

    Limits::new(None, None).install();
    let files = IndexSet::<_>::from_iter(&args.files);
    let (mut tables, mut remarks, mut fitted, mut errors) = (Vec::new(), IndexSet::new(), Vec::new(), Vec::new());
    for (table, twins, cx) in cores::map(files.len(), |at| {
        let (mut twins, cx) = (Vec::new(), Alone::default());
        (line.file(files[at], &mut twins, &cx), twins, cx)
    }) {
        remarks.extend(cx.0.into_inner().expect("pushing does not panic"));
        fitted.extend(twins);
        table.map_or_else(|error| errors.push(spelled(&problem(error))), |table| tables.push(table));
    }
    remarks.extend(fitted.first().map(|first| {
        let records = count(fitted.len(), "record");
        format!(
            "the model was fitted on the samples of {records} among these, such as {first}, so they are no test of it"
        )
    }));
    remarks.iter().for_each(|remark| note(&format!("caution: {}\n", text::printable(remark))));
    if !tables.is_empty() {
        let table = Table::stack(tables);
        give(args, &tidy(if args.pool { pooled(table)? } else { table }), out)?;
    }
    if errors.is_empty() {
        return Ok(());
    }
    Err(Failure::Stage(format!("{}refused {} of {}\n", errors.concat(), errors.len(), count(files.len(), "file"))))
}

fn problem(error: Error) -> Problem {
    if let Error::Failed(problem) = error { *problem } else { Problem::new(error.to_string()) }
}

/// The entries for `load`: what `--set` gives, and the `files` that it must have although it is handed each.
fn settings(arguments: &[String]) -> std::result::Result<Vec<Entry>, Problem> {
    let entry = |key: &str, value: Node| Entry { key: key.into(), place: value.place, value };
    let mut entries = IndexMap::from([("files", entry("files", Node::scalar("*", Place::Argument(0))))]);
    for (at, argument) in arguments.iter().enumerate() {
        let (field, value) = argument.split_once('=').ok_or_else(|| {
            Problem::new(format!("`--set {argument}` gives no value")).hint("write FIELD=VALUE, as in --set rate=50")
        })?;
        entries.insert(
            field,
            entry(field, tree::parse_argument(value, at).map_err(|mut problems| problems.swap_remove(0))?),
        );
    }
    Ok(entries.into_values().collect())
}

/// From a file to its predictions.
struct Line<'a> {
    model: &'a Model,
    origin: &'a Origin,
    /// With the study's `labels`, and for a file that has none.
    loads: [Parsed; 2],
    steps: Vec<Parsed>,
}

impl Line<'_> {
    /// Adds to `twins` the records that the model was fitted on.
    fn file(&self, path: &Path, twins: &mut Vec<String>, cx: &dyn Context) -> Result<Table> {
        let mut tables = Vec::new();
        for part in self.read(path, cx)? {
            let record = part.record.clone();
            let named = |problem: Problem| Problem { message: format!("{record}: {}", problem.message), ..problem };
            let part = self.conform(part, cx).map_err(named)?;
            twins.extend(self.origin.fitted.knows(&part).then(|| record.clone()));
            // A step's hint would mend a study, and here the fields are the model's.
            let unfit = |error| {
                named(problem(error)).hint("the model's steps are fixed; give it a record like those it was trained on")
            };
            tables.push(self.predictions(part, cx).map_err(unfit)?);
        }
        Ok(Table::stack(tables))
    }

    fn read(&self, path: &Path, cx: &dyn Context) -> Result<Vec<Part>> {
        let (bytes, Origin { channels, axis, .. }) = (fs_err::read(path)?, self.origin);
        let file = Listed { path: path.into(), record: path.display().to_string(), labels: Vec::new() };
        let read = |load: &Parsed| {
            let Work::Files(work) = load.stage.work() else { unreachable!("`load` reads files") };
            work.read(&[], &file, &bytes, cx).map_err(problem)
        };
        let is_about = |problem: &Problem, field| problem.field.as_deref() == Some(field);
        let parts = read(&self.loads[0])
            .or_else(|problem| if is_about(&problem, "labels") { read(&self.loads[1]) } else { Err(problem) });
        parts.map_err(|problem| {
            let wanted = format!("the model takes {} along {axis}", listing(channels));
            let hint = match problem.hint.as_ref().filter(|_| !is_about(&problem, "rate")) {
                Some(own) => format!("{own}\n        --set FIELD=VALUE sets a field of `load`; {wanted}"),
                None => wanted,
            };
            problem.hint(hint).into()
        })
    }

    fn predictions(&self, part: Part, cx: &dyn Context) -> Result<Table> {
        let mut rows = Input::from(vec![part]).data;
        for (step, Parsed { stage, .. }) in self.origin.steps.iter().zip(&self.steps) {
            let nothing = || Problem::new(format!("no signals are left at the step `{}`", step.kind));
            let part = rows.layout().ok_or_else(nothing).map_err(Error::from).and_then(|_| rows.part(0))?;
            rows = match stage.work() {
                Work::Rows(work) => {
                    let kept = Some(work.map(part, cx)?).filter(|part| !part.rows.is_empty());
                    let after = Input::from(Vec::from_iter(kept)).data;
                    work.finish(&rows, after.summaries(), cx)?;
                    after.layout().ok_or_else(nothing)?;
                    after
                }
                Work::Tables(work) => Input::from(main_table(work.run(part, cx)?)).data,
                _ => unreachable!("see `origin::restore`"),
            };
        }
        self.model.predictions(&rows, cx)
    }

    /// Puts a record's channels in the order of the model's, or says why it is not such a record.
    fn conform(&self, mut part: Part, cx: &dyn Context) -> std::result::Result<Part, Problem> {
        let (Origin { channels, axis, .. }, found) = (self.origin, &part.layout.channels);
        if part.layout.axis != *axis {
            let problem = Problem::new(format!("the model takes {axis}, and this record has {}", part.layout.axis));
            return Err(
                problem.hint("record at the model's rate; if only the clocks differ, give it with --set rate=HERTZ")
            );
        }
        let place = |wanted: &Channel| {
            found.iter().position(|channel| channel.name == wanted.name && units_agree(channel, wanted))
        };
        let Some(places) =
            channels.iter().map(place).collect::<Option<Vec<_>>>().filter(|_| found.len() == channels.len())
        else {
            let problem = Problem::new(format!(
                "the model takes the channels {}, and this record has {}",
                listing(channels),
                listing(found)
            ));
            return Err(problem.hint(
                "their names and units must agree; --set 'channels=[a, b]' picks some columns, or names bare ones",
            ));
        };
        let assumed = listing(
            channels
                .iter()
                .zip(&places)
                .filter(|(ours, at)| found[**at].unit.is_empty() && !ours.unit.is_empty())
                .map(|pair| pair.0),
        );
        if !assumed.is_empty() {
            cx.caution(&format!("a file gives no units, and is taken to hold {assumed}"));
        }
        for row in &mut part.rows {
            let values = Vec::from_iter(row.channels(&part.layout));
            row.values = Vec::from_iter(places.iter().map(|&at| values[at])).concat();
        }
        part.layout.channels.clone_from(channels);
        Ok(part)
    }
}

fn units_agree(a: &Channel, b: &Channel) -> bool {
    let [a, b] = [a, b].map(|channel| channel.unit.replace(['^', ' '], "").replace('²', "2"));
    a == b || a.is_empty() || b.is_empty()
}

fn main_table(output: Output) -> Table {
    let Main::Table(table) = output.main else { unreachable!("the kind gives a table") };
    table
}

fn pooled(table: Table) -> Result<Table> {
    let ensemble = origin::stage("ensemble", &FromIterator::from_iter([("per".into(), "record".into())]), Vec::new())?;
    let Work::Whole(work) = ensemble.stage.work() else { unreachable!("`ensemble` is whole") };
    Ok(main_table(work.run(&[Input::from(table)], &Alone::default())?))
}

/// Without the columns that only a split gives a meaning, and the empty ones.
fn tidy(table: Table) -> Table {
    let is_wanted = |&at: &usize| {
        ![ROLE, FOLD, GROUP].contains(&&*table.columns[at]) && table.rows.iter().any(|row| !row[at].is_null())
    };
    let wanted = Vec::from_iter((0..table.columns.len()).filter(is_wanted));
    let mut tidy = Table::new(wanted.iter().map(|&at| &table.columns[at]));
    table.rows.iter().for_each(|row| tidy.push(wanted.iter().map(|&at| row[at].clone())));
    tidy
}

fn give(args: &PredictArgs, table: &Table, out: &mut impl Write) -> Outcome {
    let object = |row| IndexMap::<_, _>::from_iter(table.columns.iter().zip(row));
    match &args.output {
        Some(path) => export::table(table, path),
        None if args.json => Ok(writeln!(out, "{}", serde_json::json!(Vec::from_iter(table.rows.iter().map(object))))?),
        None => Ok(write!(out, "{}", text::table(table))?),
    }
}
