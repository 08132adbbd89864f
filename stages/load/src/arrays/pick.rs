//! Which of a file's variables are the signals, and what each is called.

use std::collections::HashSet;

use shmake_core::Problem;
use shmake_formats::{Kind, Variable};

use super::{File, facts, inventory, is_vector};
use crate::columns::{self, flow, heading};
use crate::load::Load;
use crate::pattern;

type Picked<'v, 'a> = Vec<(&'v Variable<'a>, String)>;

/// The variables that a name or a glob picks: by their whole path if it matches any, or else by their own names.
pub fn find<'v, 'a>(file: &'v File<'a>, wanted: &str) -> Result<Vec<&'v Variable<'a>>, Problem> {
    let (wanted, matches) = (wanted.trim_start_matches('/'), pattern::name_matcher(wanted.trim_start_matches('/')));
    let tests: [&dyn Fn(&Variable) -> bool; 3] =
        [&|variable| variable.path() == wanted, &|variable| matches(&variable.path()), &|variable| {
            matches(&variable.name)
        }];
    let mut found =
        tests.into_iter().map(|test| file.variables.iter().filter(|variable| test(variable)).collect::<Vec<_>>());
    found.find(|found| !found.is_empty()).ok_or_else(|| {
        let known: Vec<String> = file.variables.iter().map(Variable::path).filter(|path| !path.is_empty()).collect();
        columns::within(file.name, Problem::unknown("variable", wanted, &known))
    })
}

/// Whether a variable may be a signal without being asked for by name.
fn is_signal(file: &File, variable: &Variable) -> bool {
    let is_index = file.is_table() && variable.name.starts_with("__index_level_");
    let is_values = variable.kind == Kind::Numbers || (file.is_table() && !variable.name.is_empty());
    is_values
        && variable.count() > usize::from(file.format.is_workspace())
        && !(variable.is_attribute || is_index || facts::is_clock(variable))
}

/// The largest array, and if it is a vector, the others like it.
pub fn likeliest<'v, 'a>(file: &'v File<'a>) -> Vec<&'v Variable<'a>> {
    let signals =
        || file.variables.iter().filter(|variable| variable.kind == Kind::Numbers && is_signal(file, variable));
    let Some(most) = signals().rev().max_by_key(|variable| variable.count()) else { return Vec::new() };
    let is_alike =
        |other: &&Variable| (&other.scope, other.count(), other.rate) == (&most.scope, most.count(), most.rate);
    if is_vector(most) { signals().filter(is_alike).filter(|other| is_vector(other)).collect() } else { vec![most] }
}

pub fn hint(file: &File) -> String {
    format!(
        "take those that belong together, as in `variables: {}`",
        flow(likeliest(file).iter().map(|variable| variable.path()))
    )
}

/// The signals, each with the name that its channel gets.
pub fn signals<'v, 'a>(load: &Load, file: &'v File<'a>) -> Result<Picked<'v, 'a>, Problem> {
    let mut picked = if load.variables.is_empty() { unasked(load, file)? } else { asked(load, file)? };
    let mut names = HashSet::new();
    if !picked.iter().all(|(_, name)| names.insert(name.clone())) {
        picked.iter_mut().for_each(|(variable, name)| *name = variable.path());
    }
    Ok(picked)
}

fn is_label(load: &Load, variable: &Variable) -> bool {
    load.labels_from.is_none()
        && load.labels.values().any(|wanted| *wanted == variable.name || *wanted == variable.path())
}

fn asked<'v, 'a>(load: &Load, file: &'v File<'a>) -> Result<Picked<'v, 'a>, Problem> {
    let (mut picked, mut seen) = (Picked::new(), HashSet::new());
    for wanted in &load.variables {
        let mut found = find(file, wanted).map_err(|problem| problem.field("variables"))?;
        // A glob also meets the rate, the times and the labels.
        let is_signal = |variable: &&Variable| is_signal(file, variable) && !is_label(load, variable);
        if found.iter().any(is_signal) {
            found.retain(is_signal);
        }
        if let Some(other) = found.iter().find(|variable| variable.kind != Kind::Numbers) {
            let message = format!("`{}` holds {}, and not a record in time", other.path(), super::content(other));
            return Err(file.problem(message).hint("`shmake inspect` lists what the file holds").field("variables"));
        }
        let name = |variable: &Variable| match found.len() {
            1 => unnumbered(&variable.name, wanted),
            _ => variable.name.clone(),
        };
        picked.extend(
            found.iter().filter(|variable| seen.insert(variable.path())).map(|&variable| (variable, name(variable))),
        );
    }
    Ok(picked)
}

/// Files often number their variables, as in `X097_DE_time`. The glob `*_DE_time` then names the channel.
fn unnumbered(name: &str, glob: &str) -> String {
    let literal = glob.rsplit(['/', '.']).next().unwrap_or(glob).replace(['*', '?'], "");
    let digits = |text: &str| text.matches(|c: char| c.is_ascii_digit()).count();
    let is_numbered = digits(name) > digits(&literal) && glob.contains(['*', '?']) && !glob.contains(['[', '{']);
    Some(literal.trim_matches(['_', '-', ' ']))
        .filter(|literal| is_numbered && !literal.is_empty())
        .unwrap_or(name)
        .to_owned()
}

fn unasked<'v, 'a>(load: &Load, file: &'v File<'a>) -> Result<Picked<'v, 'a>, Problem> {
    let is_wanted = |variable: &Variable| {
        let spellings = [heading(&variable.name), shmake_data::Channel::new(&variable.name, &variable.unit)];
        load.channels.iter().any(|wanted| spellings.iter().any(|channel| columns::is_named(channel, wanted)))
    };
    let is_taken = |variable: &&Variable| {
        (is_signal(file, variable) || (variable.kind == Kind::Numbers && is_wanted(variable)))
            && !is_label(load, variable)
    };
    let mut found: Vec<&Variable> = file.variables.iter().filter(is_taken).collect();
    let wanted = found.iter().filter(|variable| is_wanted(variable)).count();
    if wanted > 0 && wanted >= load.channels.len() {
        let mut is_first = file.is_table();
        found.retain(|variable| std::mem::take(&mut is_first) && variable.kind == Kind::Numbers || is_wanted(variable));
    }
    if found.is_empty() {
        let problem = file.problem(format!("the file holds no record in time, but {}", inventory(file)));
        return Err(problem.hint("leave it out with `exclude`"));
    }
    let mut names = HashSet::new();
    let is_like_first = |variable: &&Variable| is_vector(variable) && variable.count() == found[0].count();
    // Channels of one name in two groups are more likely two runs than one.
    let is_one_record = found.iter().all(|variable| names.insert(&variable.name))
        && (found.len() == 1 || file.is_table() || found.iter().all(is_like_first));
    if !is_one_record {
        return Err(file
            .problem(format!("the file holds more than one record's channels: {}", inventory(file)))
            .hint(hint(file)));
    }
    Ok(found.into_iter().map(|variable| (variable, variable.name.clone())).collect())
}
