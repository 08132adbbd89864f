//! Labels that a file holds for its records.

use std::collections::BTreeSet;

use shmake_core::{Context, Problem, Result};
use shmake_data::Value;
use shmake_formats::{Format, Kind, Values, Variable};

use super::{File, called, facts, is_vector, pick, size};
use crate::load::{self, Load};
use crate::time;

/// The values of each of `load.labels`.
pub fn read(load: &Load, file: &File, cx: &dyn Context) -> Result<Vec<Vec<Value>>> {
    let all =
        |file: &File| load.labels.values().map(|wanted| named(file, wanted)).collect::<std::result::Result<_, _>>();
    let Some(path) = &load.labels_from else { return Ok(all(file).map_err(|problem| problem.field("labels"))?) };
    let format = Format::of(&load::extension(path.text().as_ref())).ok_or_else(|| {
        Problem::new("`labels_from` takes a file of arrays, such as NPY")
            .hint("add labels from a table with `join`")
            .field("labels_from")
    })?;
    let bytes = cx.file(path)?;
    Ok(File::open(format, path.text(), &bytes)
        .and_then(|file| all(&file))
        .map_err(|problem| problem.field("labels_from"))?)
}

fn named(file: &File, wanted: &str) -> std::result::Result<Vec<Value>, Problem> {
    let found = match &file.variables[..] {
        [only] if only.name.is_empty() => vec![only],
        _ => pick::find(file, wanted)?,
    };
    match found[..] {
        [variable] if is_vector(variable) && variable.count() > 0 => cells(file, variable),
        [variable] => {
            let message = format!("{} is {}, and labels are a vector", called(variable), size(variable));
            Err(file.problem(message).hint("save one value for each record"))
        }
        _ => Err(file
            .problem(format!("{} and {} are both `{wanted}`", called(found[0]), called(found[1])))
            .hint("name one in full")),
    }
}

/// As text, like all labels from files.
pub fn cells<'a>(file: &File<'a>, variable: &Variable<'a>) -> std::result::Result<Vec<Value>, Problem> {
    let number = |x: f64| match variable.kind {
        Kind::Times => time::spelled(x),
        _ => x.is_finite().then(|| (time::shortest(x) + 0.0).to_string()),
    };
    Ok(match file.values(variable)? {
        Values::Text(texts) => {
            texts.iter().map(|text| Some(text.trim()).filter(|text| !text.is_empty()).into()).collect()
        }
        Values::Numbers(_) => file.numbers(variable)?.into_iter().map(|x| number(x).into()).collect(),
    })
}

/// The vectors that seem to label the records of `signal`.
pub fn likeliest<'v, 'a>(file: &'v File<'a>, signal: &Variable) -> Vec<&'v Variable<'a>> {
    let (&[first, .., last], false) = (&signal.shape[..], is_vector(signal)) else { return Vec::new() };
    // Beside a matrix, a vector is as likely to be one more channel, unless it holds classes.
    let is_classes = |variable: &Variable<'a>| {
        let distinct = cells(file, variable).map(BTreeSet::from_iter);
        distinct.is_ok_and(|distinct| distinct.len() <= (variable.count() / 2).min(100))
    };
    let of_length = |count: usize| -> Vec<&Variable> {
        let fits = |variable: &&Variable| {
            is_vector(variable) && variable.count() == count && count > 1 && !facts::is_fact(variable)
        };
        let readable = file.variables.iter().filter(fits).filter(|variable| !matches!(variable.kind, Kind::Other(_)));
        readable.filter(|variable| signal.shape.len() == 3 || is_classes(variable)).collect()
    };
    Some(of_length(first)).filter(|found| !found.is_empty()).unwrap_or_else(|| of_length(last))
}
