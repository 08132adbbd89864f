//! Gives units their roles, stratum by stratum.

use std::collections::BTreeMap;

use shmake_core::{Context, Problem, Result, count, listing};
use shmake_data::{Fold, Role, Split, Value};

use super::units::{Records, Unit};

pub struct Dealer<'a> {
    records: &'a Records,
    units: &'a [Unit],
    strata: BTreeMap<Vec<Value>, Vec<usize>>,
    validation: f64,
    /// The strata in the order in which validation takes from them.
    queues: Vec<Vec<usize>>,
    cx: &'a dyn Context,
}

/// How many of `n` units a share takes: at least one if it can, and never all.
fn portion(share: f64, n: usize) -> usize {
    if n < 2 { 0 } else { ((share * n as f64).round() as usize).clamp(1, n - 1) }
}

impl<'a> Dealer<'a> {
    pub fn new(
        records: &'a Records,
        units: &'a [Unit],
        stratify: &[String],
        validation: f64,
        cx: &'a dyn Context,
    ) -> Result<Self> {
        if units.len() < 2 {
            let problem = Problem::new("all of the input must stay on one side, so there is nothing to split");
            return Err(problem.hint("add records, or use a `split` stage with `by: time`").field("by").into());
        }
        let strata = records.strata(units, stratify)?;
        let mut dealer = Dealer { records, units, strata, validation, queues: Vec::new(), cx };
        if validation > 0.0 {
            dealer.queues = dealer.shuffled(Role::Validation);
        }
        Ok(dealer)
    }

    fn shuffled(&self, role: Role) -> Vec<Vec<usize>> {
        let seed = self.cx.seed().with(role.name());
        let mut strata: Vec<Vec<usize>> = self.strata.values().cloned().collect();
        strata.iter_mut().for_each(|stratum| stratum.sort_by_cached_key(|&unit| self.units[unit].rank(seed)));
        strata
    }

    /// One fold that tests on a share of each stratum.
    pub fn share(&self, share: f64) -> Result<Fold> {
        let alone: Vec<_> =
            self.strata.iter().filter(|stratum| stratum.1.len() == 1).map(|stratum| stratum.0).collect();
        let names = listing(alone.iter().map(|values| format!("`{}`", Split::group_name(values))));
        if alone.len() == self.strata.len() {
            let problem = Problem::new("each class has a single record or group, so none is left to test on");
            return Err(problem.hint("add records, or split `by: time`").field("stratify").into());
        } else if !alone.is_empty() {
            self.cx.caution(&format!("a class with a single record or group is trained on and never tested: {names}"));
        }
        let mut tested = vec![false; self.units.len()];
        for stratum in self.shuffled(Role::Test) {
            stratum[..portion(share, stratum.len())].iter().for_each(|&unit| tested[unit] = true);
        }
        self.fold(|unit| tested[unit])
    }

    /// Folds that test on every unit once. Dealing goes on from one stratum to the next, which keeps them even.
    pub fn folds(&self, folds: usize) -> Result<Vec<Fold>> {
        if folds > self.units.len() {
            let problem = Problem::new(format!("{folds} folds cannot be made of {}", count(self.units.len(), "group")));
            return Err(problem.hint("lower `folds`").field("folds").into());
        }
        let mut tested_in = vec![0; self.units.len()];
        self.shuffled(Role::Test).concat().into_iter().zip(0..).for_each(|(unit, turn)| tested_in[unit] = turn % folds);
        (0..folds).map(|fold| self.fold(|unit| tested_in[unit] == fold)).collect()
    }

    /// The fold with these test units. Validation takes its share of what is left of each stratum.
    pub fn fold(&self, is_tested: impl Fn(usize) -> bool) -> Result<Fold> {
        self.cx.proceed()?;
        let mut roles: Vec<Role> =
            (0..self.units.len()).map(|unit| if is_tested(unit) { Role::Test } else { Role::Train }).collect();
        if !roles.contains(&Role::Train) {
            return Err(Problem::new("`test` takes every row").hint("leave some to train on").field("test").into());
        }
        for queue in &self.queues {
            let rest: Vec<usize> = queue.iter().copied().filter(|&unit| !is_tested(unit)).collect();
            rest[..portion(self.validation, rest.len())].iter().for_each(|&unit| roles[unit] = Role::Validation);
        }
        if self.validation > 0.0 && !roles.contains(&Role::Validation) {
            let problem = Problem::new("no class has a record or group to spare for validation");
            return Err(problem.hint("remove `validation`, or add records").field("validation").into());
        }
        self.records.fold(self.units, &roles)
    }
}
