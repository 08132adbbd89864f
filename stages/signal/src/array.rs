//! Sensors on a plate, and the paths between them.

use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Check, Problem, Shape};

const MAX_SENSORS: usize = 128;

/// `x` and `y`, in metres.
pub type Point = [f64; 2];

pub fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The lowest and the highest corner of the box around some points, `margin` further out.
pub fn bounds(points: &[Point], margin: f64) -> [Point; 2] {
    let end = |axis: usize, pick: fn(f64, f64) -> f64| points.iter().map(|at| at[axis]).fold(f64::NAN, pick);
    [[0, 1].map(|axis| end(axis, f64::min) - margin), [0, 1].map(|axis| end(axis, f64::max) + margin)]
}

/// A list of `[x, y]` in metres, or a circle. Sensors are numbered from 1.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Array(Shape<Vec<Point>, Vec<Point>, Circle>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
struct Circle {
    /// Of a circle about the origin, in metres.
    radius: f64,
    /// Sensors at even steps, anticlockwise from the positive x axis.
    count: usize,
}

impl Array {
    pub fn count(&self) -> usize {
        match &self.0 {
            Shape::Scalar(points) | Shape::List(points) => points.len(),
            Shape::Map(circle) => circle.count,
        }
    }

    pub fn points(&self) -> Vec<Point> {
        match self.0 {
            Shape::Scalar(ref points) | Shape::List(ref points) => points.clone(),
            Shape::Map(Circle { radius, count }) => {
                let angles = (0..count).map(|at| TAU * at as f64 / count as f64);
                angles.map(|angle| [radius * angle.cos(), radius * angle.sin()]).collect()
            }
        }
    }

    /// Every pair once, counted from 0: the first sensor with each later one, then the second, and so on.
    pub fn paths(&self) -> Vec<[usize; 2]> {
        (0..self.count()).flat_map(|from| (from + 1..self.count()).map(move |to| [from, to])).collect()
    }

    /// Checks the field `sensors`, which must be more than `gap` metres apart, and says whether it is sound.
    pub fn check(&self, check: &mut Check, gap: f64) -> bool {
        if !(2..=MAX_SENSORS).contains(&self.count()) {
            check.require(false, "sensors", &format!("hold from 2 to {MAX_SENSORS} sensors"));
            return false;
        }
        let points = self.points();
        let close = self.paths().into_iter().find(|&[a, b]| distance(points[a], points[b]) <= gap);
        if let Some([a, b]) = close {
            let problem = Problem::new(format!("sensors {} and {} lie on each other", a + 1, b + 1));
            let hint = if gap > 0.0 { "move them apart, or lower `diameter`" } else { "move them apart" };
            check.problem(problem.hint(format!("{hint}; lengths are in metres")).field("sensors"));
        }
        close.is_none()
    }
}
