use std::collections::BTreeMap;

use nalgebra::Vector3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Context, Label, Result};

use super::{Source, check_mesh, check_tube};
use crate::frame::{Frame, Material, Section, Theory, Water};

/// An upright steel tube from the clamped joint `base` at the origin to the free joint `top`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tube {
    /// In metres.
    length: f64,
    /// The outer diameter, in metres.
    diameter: f64,
    /// Of the wall, in metres.
    thickness: f64,
    /// Further joints, for sensors and loads: each name with its height as a share of the length.
    joints: BTreeMap<Label, f64>,
    /// How many equal elements lie between two joints.
    elements_per_member: usize,
    beam: Theory,
}

impl Default for Tube {
    fn default() -> Self {
        let joints = [("1", 0.2), ("2", 0.4), ("3", 0.6), ("4", 0.8), ("shaker", 0.767)];
        Tube {
            length: 0.3,
            diameter: 0.102,
            thickness: 0.005,
            joints: joints.map(|(name, share)| (Label(name.into()), share)).into(),
            elements_per_member: 4,
            beam: Theory::default(),
        }
    }
}

impl Tube {
    /// Every joint with its share of the length, from the base up.
    fn stations(&self) -> Vec<(&str, f64)> {
        let named = self.joints.iter().map(|(name, &share)| (&**name, share));
        let mut stations: Vec<(&str, f64)> = named.chain([("base", 0.0), ("top", 1.0)]).collect();
        stations.sort_by(|a, b| a.1.total_cmp(&b.1));
        stations
    }
}

impl Source for Tube {
    fn check(&self, check: &mut Check) {
        check.positive("tube.length", self.length);
        check_tube(check, "tube.thickness", [self.diameter, self.thickness]);
        let stations = self.stations();
        let apart = stations.windows(2).all(|pair| pair[1].1 - pair[0].1 > 1e-4);
        let inside = self.joints.values().all(|share| (0.0..1.0).contains(share));
        check.require(apart && inside, "tube.joints", "be different shares of the length, between 0 and 1");
        check.distinct("tube.joints", &stations.iter().map(|station| station.0).collect::<Vec<_>>());
        check_mesh(check, "tube", self.elements_per_member);
    }

    fn frame(&self, _: Option<&Water>, _: &dyn Context) -> Result<Frame> {
        let mut frame = Frame { elements_per_member: self.elements_per_member, theory: self.beam, ..Frame::default() };
        for (name, share) in self.stations() {
            let joint = frame.add_joint(name, Vector3::z() * share * self.length);
            if joint > 0 {
                frame.add_member([joint - 1, joint], Section::tube(Material::STEEL, self.diameter, self.thickness));
            }
        }
        frame.joints[0].fixed = [true; 6];
        Ok(frame)
    }
}
