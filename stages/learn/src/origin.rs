//! What an exported model says of how its rows were made.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shmake_core::{Input, Problem, Result, listing};
use shmake_data::{Axis, Channel, Layout};

use crate::acquaintance::Fitted;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// The fields of a `load` stage that reads such records.
    pub load: Map<String, Value>,
    /// Those of the records, as they were loaded or simulated.
    pub channels: Vec<Channel>,
    pub axis: Axis,
    /// What makes the model's rows of a record.
    pub steps: Vec<Step>,
    /// What `concat-channels` got, if it is among them.
    pub joined: Option<Layout>,
    /// Why the steps cannot be repeated on a file alone, if they cannot.
    pub obstacle: Option<String>,
    pub fitted: Fitted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub kind: String,
    pub version: u32,
    /// With every default.
    pub fields: Map<String, Value>,
    /// Whether a `predict` stage's input must have passed through the same.
    pub transforms: bool,
}

impl Origin {
    /// Refuses the source of rows that were transformed otherwise; see [`shmake_core::About::applies_model`].
    pub(crate) fn require_steps(&self, source: &Input) -> Result<()> {
        let theirs = Vec::from_iter(self.steps.iter().filter(|step| step.transforms));
        // A field that a kind gained later has a default that changes nothing.
        let agree = |((kind, fields), step): (&(String, String), &&Step)| {
            let fields: Value = serde_json::from_str(fields).expect("fields are JSON");
            *kind == step.kind && step.fields.iter().all(|(name, value)| fields[name] == *value)
        };
        if source.cell.len() != theirs.len() || !source.cell.iter().zip(&theirs).all(agree) {
            let kinds = |kinds: String| if kinds.is_empty() { "nothing".into() } else { kinds };
            let ours = kinds(listing(source.cell.iter().map(|(kind, fields)| format!("{kind} {fields}"))));
            let theirs =
                kinds(listing(theirs.iter().map(|step| format!("{} {}", step.kind, Value::from(step.fields.clone())))));
            let message = format!("the input passes through {ours} where the training rows passed through {theirs}");
            return Err(Problem::new(message)
                .hint("give it the same stages, with the same fields")
                .field("input")
                .into());
        }
        if theirs.iter().any(|step| step.kind == "track") {
            let problem = Problem::new("the model knows modes by the numbers that its own `track` stage gave them");
            return Err(problem.hint("add the new records to its study, as test records").field("model").into());
        }
        Ok(())
    }
}

/// Channels that lie end to end no longer show their names or their rate, so these are compared before that step.
pub(crate) fn require_joined_alike(ours: Option<&Layout>, theirs: Option<&Layout>) -> Result<()> {
    let describe = |layout: &Layout| format!("{} along {}", listing(&layout.channels), layout.axis);
    match ours.zip(theirs) {
        Some((ours, theirs)) if (&ours.channels, ours.axis) != (&theirs.channels, theirs.axis) => {
            let (ours, theirs) = (describe(ours), describe(theirs));
            let problem =
                Problem::new(format!("the training rows joined the channels {theirs}, but the input joins {ours}"));
            Err(problem.hint("load the same channels, in the same order and at the same rate").field("input").into())
        }
        _ => Ok(()),
    }
}
