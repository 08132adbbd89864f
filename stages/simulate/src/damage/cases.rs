use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Label, Problem};
use shmake_data::predictions::RESERVED;

use super::{Damage, Setting};
use crate::frame::Frame;
use crate::model::{CASE, Case, OWN_COLUMNS};

const MAX_CASES: usize = 1000;
/// Each case holds a whole frame.
const MAX_PIECES: usize = 2_000_000;
const SIZE: &str = "size";

/// The states of a structure, each under the name that its records get in the column `case`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Cases(BTreeMap<Label, State>);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct State {
    /// The damage, acting together; none for the intact structure. Lists of sizes are stepped through side by
    /// side and make one case for each step, named like `crack-0.05`. All cases then have a column `size`.
    damage: Vec<Damage>,
    /// Further columns for this case's records. Every case must have the same ones.
    labels: BTreeMap<String, Label>,
}

impl State {
    fn sizes(&self) -> impl Iterator<Item = &[f64]> {
        self.damage.iter().flat_map(Damage::sizes).map(|size| size.1)
    }

    /// The path to one piece of damage. A lone one is usually written without a list.
    fn field(&self, case: &str, at: usize) -> String {
        let position = if self.damage.len() > 1 { format!("{at}.") } else { String::new() };
        format!("cases.{case}.damage.{position}{}", self.damage[at].name())
    }

    fn swept(&self) -> Option<&[f64]> {
        self.sizes().find(|sizes| sizes.len() > 1)
    }

    /// The name and the size of each case that this one stands for.
    fn steps(&self, name: &str) -> Vec<(String, f64)> {
        match self.swept() {
            Some(sizes) => sizes.iter().map(|&size| (format!("{name}-{size}"), size)).collect(),
            None => vec![(name.to_owned(), self.sizes().next().map_or(0.0, |sizes| sizes[0]))],
        }
    }
}

impl Default for Cases {
    fn default() -> Self {
        Cases([(Label("intact".into()), State::default())].into())
    }
}

impl Cases {
    fn is_swept(&self) -> bool {
        self.0.values().any(|state| state.swept().is_some())
    }

    /// The columns that describe a case.
    pub fn columns(&self) -> Vec<String> {
        let own = self.0.values().take(1).flat_map(|state| state.labels.keys().map(String::as_str));
        [CASE].into_iter().chain(own).chain(self.is_swept().then_some(SIZE)).map(String::from).collect()
    }

    pub fn check(&self, check: &mut Check, caisson: bool, ranked: bool) {
        let names: Vec<String> = self.0.iter().flat_map(|(name, state)| state.steps(name)).map(|step| step.0).collect();
        check.require((1..=MAX_CASES).contains(&names.len()), "cases", &format!("hold from 1 to {MAX_CASES} cases"));
        check.distinct("cases", &names);
        let Some((first, model)) = self.0.first_key_value() else { return };
        for label in model.labels.keys() {
            if RESERVED.contains(&&**label) || OWN_COLUMNS.contains(&&**label) || (label == SIZE && self.is_swept()) {
                let problem =
                    Problem::new(format!("the label `{label}` is the name of a column that results already have"));
                check.problem(problem.hint("rename it").field(format!("cases.{first}.labels.{label}")));
            }
        }
        for (name, state) in &self.0 {
            let field = format!("cases.{name}");
            let alike = state.labels.keys().eq(model.labels.keys());
            check.require(
                alike,
                &format!("{field}.labels"),
                &format!("have the same names as those of case `{first}`"),
            );
            let steps = state.swept().map_or(1, <[f64]>::len);
            check.require(
                state.sizes().all(|sizes| [1, steps].contains(&sizes.len())),
                &field,
                "have equally long lists of sizes",
            );
            for (at, damage) in state.damage.iter().enumerate() {
                damage.check(check, &state.field(name, at), caisson, ranked);
            }
        }
    }

    /// Every case, by name with numbers in their order, so that the order in the study does not matter.
    pub fn apply(&self, intact: &Frame, setting: &Setting) -> Result<Vec<Case>, Problem> {
        let mut states: Vec<(&Label, &State)> = self.0.iter().collect();
        states.sort_by_key(|(name, _)| {
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem, name.len() - stem.len())
        });
        let count: usize = states.iter().map(|(name, state)| state.steps(name).len()).sum();
        let pieces = intact.joints.len() + intact.members.len() + intact.springs.len();
        if count * pieces > MAX_PIECES {
            let message =
                format!("{count} cases of {pieces} joints, members and springs are more than {MAX_PIECES} in all");
            return Err(Problem::new(message).hint("share the cases between the cells of a `matrix`").field("cases"));
        }
        let mut cases = Vec::new();
        for (name, state) in states {
            for (step, (case, size)) in state.steps(name).into_iter().enumerate() {
                let mut frame = intact.clone();
                for (at, damage) in state.damage.iter().enumerate() {
                    damage.apply(&mut frame, step, setting).map_err(|problem| problem.field(state.field(name, at)))?;
                }
                let own = state.labels.values().map(Label::to_string);
                let labels = [case].into_iter().chain(own).chain(self.is_swept().then(|| size.to_string())).collect();
                cases.push(Case { labels, frame });
            }
        }
        Ok(cases)
    }
}
