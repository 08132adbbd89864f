//! Straight cracks through the plate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_data::Value;
use shmake_signal::{Point, distance};

pub const COLUMNS: [&str; 5] = ["case", "length", "angle", "x", "y"];

/// Each combination of these values is one crack, in a plate of its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// In metres.
    length: Vec<f64>,
    /// From the y axis, anticlockwise, in degrees.
    #[serde(default = "zero")]
    angle: Vec<f64>,
    /// Of its middle, in metres.
    #[serde(default = "zero")]
    x: Vec<f64>,
    /// Of its middle, in metres.
    #[serde(default = "zero")]
    y: Vec<f64>,
}

fn zero() -> Vec<f64> {
    vec![0.0]
}

impl Sweep {
    pub fn count(&self) -> usize {
        [&self.length, &self.angle, &self.x, &self.y].iter().fold(1, |count, values| count.saturating_mul(values.len()))
    }

    pub fn cracks(&self) -> impl Iterator<Item = Crack> {
        let middles = || self.x.iter().flat_map(|&x| self.y.iter().map(move |&y| [x, y]));
        let shapes = self.length.iter().flat_map(|&length| self.angle.iter().map(move |&angle| (length, angle)));
        shapes.flat_map(move |(length, angle)| middles().map(move |middle| Crack { length, angle, middle }))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Crack {
    pub length: f64,
    pub angle: f64,
    pub middle: Point,
}

impl std::fmt::Display for Crack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "l{}_a{}_x{}_y{}", self.length, self.angle, self.middle[0], self.middle[1])
    }
}

/// A record's values in [`COLUMNS`].
pub fn labels(crack: Option<Crack>) -> Vec<Value> {
    match crack {
        Some(Crack { length, angle, middle: [x, y] }) => {
            vec!["crack".into(), length.into(), angle.into(), x.into(), y.into()]
        }
        None => vec!["intact".into(), 0.0.into(), Value::Null, Value::Null, Value::Null],
    }
}

impl Crack {
    fn direction(&self) -> Point {
        let (sin, cos) = self.angle.to_radians().sin_cos();
        [-sin, cos]
    }

    /// The point this far along it from its middle.
    fn at(&self, along: f64) -> Point {
        [0, 1].map(|axis| self.middle[axis] + along * self.direction()[axis])
    }

    pub fn tips(&self) -> [Point; 2] {
        [-0.5, 0.5].map(|share| self.at(share * self.length))
    }

    /// With so much more at each of its [`Crack::tips`].
    pub fn lengthened(self, [first, second]: [f64; 2]) -> Crack {
        Crack { length: self.length + first + second, middle: self.at((second - first) / 2.0), ..self }
    }

    /// How far a point is along it from its middle, and how far to its side.
    fn place(&self, point: Point) -> [f64; 2] {
        let ([x, y], [dx, dy]) = ([0, 1].map(|axis| point[axis] - self.middle[axis]), self.direction());
        [x * dx + y * dy, x * dy - y * dx]
    }

    pub fn distance(&self, point: Point) -> f64 {
        distance(point, self.at(self.place(point)[0].clamp(-self.length / 2.0, self.length / 2.0)))
    }

    /// If its line runs between two points, how far past the nearer tip; that is negative within the crack.
    pub fn crossing(&self, a: Point, b: Point) -> Option<f64> {
        let ([along_a, side_a], [along_b, side_b]) = (self.place(a), self.place(b));
        let along = along_a + (along_b - along_a) * side_a / (side_a - side_b);
        ((side_a > 0.0) != (side_b > 0.0)).then(|| along.abs() - self.length / 2.0)
    }
}
