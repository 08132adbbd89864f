//! Which rows of an ensemble's members speak of the same thing.

use indexmap::IndexMap;
use shmake_core::{Problem, Result};
use shmake_data::Value;
use shmake_data::predictions::{GROUP, ROLE};

use crate::predicted::{Common, Predicted};

/// One member's prediction of one row.
pub struct Opinion<'a> {
    pub source: &'a Predicted,
    pub row: &'a [Value],
    member: usize,
}

pub struct Pools<'a> {
    pools: IndexMap<Vec<&'a Value>, Vec<Opinion<'a>>>,
    common: &'a Common,
    /// Where each member has the common columns.
    places: Vec<Vec<usize>>,
}

impl<'a> Pools<'a> {
    pub fn new(members: &'a [Predicted], common: &'a Common, per: &[String]) -> Result<Self> {
        let pooled = [&[ROLE.to_owned()], per].concat();
        let (mut pools, mut places) = (IndexMap::<Vec<&Value>, Vec<Opinion>>::new(), Vec::new());
        pools.reserve(if per.is_empty() { members[0].table.rows.len() } else { 0 });
        for (member, source) in members.iter().enumerate() {
            let mut columns = source.columns(if per.is_empty() { &common.columns } else { &pooled }, "per")?;
            columns.push(source.target);
            for (at, row) in source.table.rows.iter().enumerate() {
                let key = || columns.iter().map(|&at| &row[at]);
                // Members mostly list the same rows in the same order.
                let pool = match pools.get_index_mut(at) {
                    Some((known, pool)) if key().eq(known.iter().copied()) => pool,
                    _ => pools.entry(key().collect()).or_insert_with(|| Vec::with_capacity(members.len())),
                };
                pool.push(Opinion { source, row, member });
            }
            places.push(source.columns(&common.columns, "input")?);
        }
        // Members that differ in `fit_on` watch different validation rows; those are left out.
        let is_whole = |pool: &[Opinion]| match per {
            [] => pool.iter().map(|opinion| opinion.member).eq(0..members.len()),
            _ => pool.chunk_by(|a, b| a.member == b.member).count() == members.len(),
        };
        let is_test = |pool: &[Opinion]| pool[0].row[pool[0].source.role].is_spelled(shmake_data::Role::Test.name());
        if let Some(pool) = pools.values().find(|pool| is_test(pool) && !is_whole(pool)) {
            return Err(unmatched(members, pool).into());
        }
        pools.retain(|_, pool| is_whole(pool));
        Ok(Pools { pools, common, places })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Opinion<'a>]> {
        self.pools.values().map(Vec::as_slice)
    }

    /// A pool's cells up to `actual`.
    pub fn describe(&self, pool: &[Opinion]) -> Result<impl Iterator<Item = Value>> {
        let (first, actual) = (&pool[0], |opinion: &'_ Opinion| opinion.row[opinion.source.actual].clone());
        let target = &first.row[first.source.target];
        if let Some(other) = pool.iter().find(|other| actual(other) != actual(first)) {
            let message =
                format!("one pool holds rows whose `{target}` is `{}` and `{}`", actual(first), actual(other));
            return Err(Problem::new(message)
                .hint(format!("add columns to `per` until a pool has one `{target}`"))
                .field("per")
                .into());
        }
        let shared = move |column: usize| {
            let cell = &first.row[self.places[first.member][column]];
            pool.iter().all(|other| other.row[self.places[other.member][column]] == *cell).then(|| cell.clone())
        };
        // Pools that draw on several of the split's groups may share some, so together they count as one.
        let cells = self.common.columns.iter().enumerate().map(move |(column, name)| match shared(column) {
            None if name == GROUP => "several".into(),
            cell => cell.into(),
        });
        Ok(cells.chain([target.clone(), actual(first)]))
    }
}

fn unmatched(members: &[Predicted], pool: &[Opinion]) -> Problem {
    let Opinion { source, row, .. } = pool[0];
    let cell = |column| source.table.position(column).map_or(&Value::Null, |at| &row[at]);
    let place = format!("`{}` of `{}` from sample {}", row[source.target], cell("record"), cell("start"));
    let problem = match (0..members.len()).find(|&member| pool.iter().all(|opinion| opinion.member != member)) {
        Some(absent) => Problem::new(format!(
            "{} tests {place} in fold {}, and {} does not",
            source.name, row[source.fold], members[absent].name
        )),
        None => Problem::new(format!("the inputs have different numbers of rows for {place}")),
    };
    problem.hint("give them one target, split and `repeats` and the same rows, or pool rows with `per`").field("input")
}
