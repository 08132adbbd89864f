//! Records as a series in time, under the weather of the seasons.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Label, Problem, Seed};

use super::scatter::normal;

/// The day, and the time of day as a share, that are coldest.
const COLDEST: [f64; 2] = [20.0, 0.2];
/// How long a spell of weather lasts, in days.
const SPELL: f64 = 4.0;

/// Spreads `repeats` records in all evenly over some days, from the first of January. They get the columns `day`
/// and `temperature` (°C), which changes the stiffness by the structure's `thermal`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timeline {
    /// The day on which each case takes over from the one before it, the first on day 0.
    cases: BTreeMap<Label, f64>,
    /// How many days the records cover.
    days: f64,
    /// The mean temperature, at which the structure has the stiffness that it was given.
    mean: f64,
    /// The amplitude of the temperature's yearly swing, in kelvin.
    yearly: f64,
    /// The amplitude of its daily swing.
    daily: f64,
    /// The standard deviation of its spells of a few days.
    weather: f64,
}

impl Default for Timeline {
    fn default() -> Self {
        Timeline { cases: BTreeMap::new(), days: 365.0, mean: 10.0, yearly: 10.0, daily: 3.0, weather: 3.0 }
    }
}

/// One record's place in a [`Timeline`].
#[derive(Clone, Copy)]
pub struct Moment {
    /// From 1.
    pub trial: usize,
    pub day: f64,
    pub temperature: f64,
    /// Kelvin above the mean.
    pub warming: f64,
}

impl Timeline {
    pub const COLUMNS: [&str; 2] = ["day", "temperature"];

    fn starts(&self) -> Vec<(&Label, f64)> {
        let mut starts: Vec<_> = self.cases.iter().map(|(case, &day)| (case, day)).collect();
        starts.sort_by(|a, b| a.1.total_cmp(&b.1));
        starts
    }

    pub fn check(&self, check: &mut Check) {
        check.positive("timeline.days", self.days);
        let days: Vec<f64> = self.starts().iter().map(|start| start.1).chain([self.days]).collect();
        let rule = "give each case a day of its own before `days`, and one of them day 0: `{intact: 0, cracked: 200}`";
        check.require(days[0] == 0.0 && days.is_sorted_by(|a, b| a < b), "timeline.cases", rule);
        for (field, size) in [("yearly", self.yearly), ("daily", self.daily), ("weather", self.weather)] {
            check.require((0.0..=100.0).contains(&size), &format!("timeline.{field}"), "be from 0 to 100");
        }
    }

    /// In order of time: each case's position in `cases`, and its share of the `records`.
    pub fn periods(&self, cases: &[&str], records: usize, seed: Seed) -> Result<Vec<(usize, Vec<Moment>)>, Problem> {
        let (starts, step) = (self.starts(), self.days / records as f64);
        let find = |(name, _): &(&Label, f64)| {
            let at = cases.iter().position(|case| **case == ***name);
            Ok((at.ok_or_else(|| Problem::unknown("case", name, cases).field("timeline.cases"))?, Vec::new()))
        };
        let mut periods = starts.iter().map(find).collect::<Result<Vec<_>, Problem>>()?;
        let (random, kept) = (&mut seed.with("timeline").generator(), (-step / SPELL).exp());
        let mut spell = normal(random);
        for at in 0..records {
            let day = self.days * at as f64 / records as f64;
            let swings =
                self.yearly * (TAU * (day - COLDEST[0]) / 365.0).cos() + self.daily * (TAU * (day - COLDEST[1])).cos();
            let warming = self.weather * spell - swings;
            let moment = Moment { trial: at + 1, day, temperature: self.mean + warming, warming };
            periods[starts.partition_point(|start| start.1 <= day) - 1].1.push(moment);
            spell = kept * spell + (1.0 - kept * kept).sqrt() * normal(random);
        }
        Ok(periods)
    }
}
