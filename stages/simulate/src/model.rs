//! What `structure` hands to `simulate-load`.
//!
//! It holds frames, not modes: which modes are needed depends on the band that a simulation asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Data, Error, Result};
use shmake_data::Value;

use crate::frame::Frame;

pub const EXTRA: &str = "model";
pub const CASE: &str = "case";
/// The columns of a structure's table that follow those of the case.
pub const MODE_COLUMNS: [&str; 2] = ["mode", "frequency"];
pub const POINT: &str = "point";
pub const AREA: &str = "area";
pub const TRIAL: &str = "trial";
/// Columns that the two stages add, which a case's labels cannot use.
pub const OWN_COLUMNS: [&str; 6] = [CASE, MODE_COLUMNS[0], MODE_COLUMNS[1], POINT, AREA, TRIAL];

/// Viscous damping of the modes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Damping {
    /// The same share of critical damping in every mode, such as 0.02.
    Ratio(f64),
    /// `[a, b]` in the damping matrix `a M + b K`, in 1/s and s.
    Rayleigh([f64; 2]),
}

impl Damping {
    /// `2 ζ ω` of the mode at `omega`.
    pub fn coefficient(self, omega: f64) -> f64 {
        match self {
            Damping::Ratio(ratio) => 2.0 * ratio * omega,
            Damping::Rayleigh([mass, stiffness]) => mass + stiffness * omega * omega,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    /// One per [`Model::columns`], as written; the first is the case's name.
    pub labels: Vec<String>,
    pub frame: Frame,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub intact: Frame,
    pub columns: Vec<String>,
    pub cases: Vec<Case>,
    pub damping: Damping,
    /// The relative change of all stiffness per kelvin.
    pub thermal: f64,
}

impl Model {
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a model is plain data")
    }

    pub fn read(structure: &Data) -> Result<Model> {
        let bytes = structure.bytes(EXTRA)?;
        bytes.first().and_then(|bytes| serde_json::from_slice(bytes).ok()).ok_or(Error::Damaged)
    }

    /// Each case's labels. A column other than `case` holds numbers if that changes the spelling of none.
    pub fn labels(&self) -> Vec<Vec<Value>> {
        let number = |text: &str| text.parse::<f64>().ok().filter(|x| x.is_finite() && x.to_string() == text);
        let mut rows = vec![Vec::new(); self.cases.len()];
        for column in 0..self.columns.len() {
            let texts = self.cases.iter().map(|case| case.labels[column].as_str());
            let numeric = column > 0 && texts.clone().all(|text| number(text).is_some());
            let whole = numeric && texts.clone().all(|text| text.parse::<i64>().is_ok());
            for (row, text) in rows.iter_mut().zip(texts) {
                row.push(match text.parse() {
                    Ok(integer) if whole => Value::Int(integer),
                    _ if numeric => number(text).into(),
                    _ => text.into(),
                });
            }
        }
        rows
    }
}
