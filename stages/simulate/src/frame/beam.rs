//! A straight two-node beam, derived from its flexibility as a cantilever.
//!
//! The flexibility is exact for a Timoshenko beam, and a flaw only adds to it, so the stiffness and the
//! shape functions are exact in statics with or without damage, and damage never changes the mesh.
//! Local `x` runs from the first node to the second. Forces are `(N, Vy, Vz, T, My, Mz)`.

use std::f64::consts::PI;

use nalgebra::{Matrix3, Matrix6, SMatrix, Vector3, Vector6};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Section;

pub type Matrix12 = SMatrix<f64, 12, 12>;
type Matrix6x12 = SMatrix<f64, 6, 12>;

/// The beam theory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Theory {
    /// With shear deformation and rotary inertia.
    #[default]
    Timoshenko,
    /// Euler-Bernoulli, with neither.
    Euler,
}

/// Damage at one section.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Flaw {
    /// From the first end, in metres.
    pub distance: f64,
    /// The opening and the two kinks across the section per unit `(N, My, Mz)`.
    pub compliance: [[f64; 3]; 3],
    pub lost_mass: f64,
}

/// The points and weights of four-point Gauss-Legendre quadrature, exact to degree 7.
pub fn gauss(from: f64, to: f64) -> [(f64, f64); 4] {
    let (inner, outer) =
        ((0.339_981_043_584_856_3, 0.652_145_154_862_546_1), (0.861_136_311_594_052_6, 0.347_854_845_137_453_8));
    let half = (to - from) / 2.0;
    [(-outer.0, outer.1), (-inner.0, inner.1), inner, outer].map(|(x, weight)| (from + half * (1.0 + x), half * weight))
}

/// Carries a rigid motion `length` along the beam. Its transpose carries forces back.
fn carry(length: f64) -> Matrix6<f64> {
    let mut matrix = Matrix6::identity();
    (matrix[(1, 5)], matrix[(2, 4)]) = (length, -length);
    matrix
}

pub struct Beam {
    pub length: f64,
    /// Its rows are the local axes.
    pub axes: Matrix3<f64>,
    pub section: Section,
    theory: Theory,
    flaws: Vec<Flaw>,
    /// The local forces at the second node per global motion of both nodes.
    tip_forces: Matrix6x12,
}

impl Beam {
    pub fn new(span: Vector3<f64>, up: Vector3<f64>, section: Section, theory: Theory, flaws: Vec<Flaw>) -> Beam {
        let x = span.normalize();
        let y = up.cross(&x).normalize();
        let axes = Matrix3::from_columns(&[x, y, x.cross(&y)]).transpose();
        let mut beam = Beam { length: span.norm(), axes, section, theory, flaws, tip_forces: Matrix6x12::zeros() };
        // Sizes beyond floating point give NaN here, which the factorisation then reports.
        let stiffness = beam.flexibility(beam.length).try_inverse().unwrap_or(Matrix6::repeat(f64::NAN));
        beam.tip_forces = stiffness * beam.deformation();
        beam
    }

    /// The local motion of one node per global motion of both.
    fn node(&self, node: usize) -> Matrix6x12 {
        Matrix6x12::from_fn(|i, j| if j / 3 == 2 * node + i / 3 { self.axes[(i % 3, j % 3)] } else { 0.0 })
    }

    fn deformation(&self) -> Matrix6x12 {
        self.node(1) - carry(self.length) * self.node(0)
    }

    /// The motion at `x` per unit force there, with the first node clamped.
    fn flexibility(&self, x: f64) -> Matrix6<f64> {
        let Section { material, area, inertia, torsion, shear_area, .. } = self.section;
        let shear = if self.theory == Theory::Euler { 0.0 } else { x / (material.shear * shear_area) };
        let [about_y, about_z] = inertia.map(|inertia| x / (material.young * inertia));
        let mut matrix = Matrix6::from_diagonal(&Vector6::new(
            x / (material.young * area),
            about_z * x * x / 3.0 + shear,
            about_y * x * x / 3.0 + shear,
            x / (material.shear * torsion),
            about_y,
            about_z,
        ));
        (matrix[(5, 1)], matrix[(4, 2)]) = (about_z * x / 2.0, -about_y * x / 2.0);
        matrix.fill_upper_triangle_with_lower_triangle();
        for flaw in self.flaws.iter().filter(|flaw| flaw.distance <= x) {
            let onward = carry(x - flaw.distance);
            let opening = SMatrix::<f64, 6, 3>::from_fn(|i, j| onward[(i, [0, 4, 5][j])]);
            matrix += opening * Matrix3::from(flaw.compliance) * opening.transpose();
        }
        matrix
    }

    /// The local motion at `x` per global motion of both nodes.
    pub fn shape(&self, x: f64) -> Matrix6x12 {
        carry(x) * self.node(0) + self.flexibility(x) * carry(self.length - x).transpose() * self.tip_forces
    }

    pub fn stiffness(&self) -> Matrix12 {
        self.deformation().transpose() * self.tip_forces
    }

    /// The consistent mass, with that of the water, `added` kg/m across the axis, over the `wet` stretch.
    pub fn mass(&self, wet: Option<([f64; 2], f64)>) -> Matrix12 {
        let Section { material, area, inertia: [iy, iz], .. } = self.section;
        let rotary = if self.theory == Theory::Euler { 0.0 } else { 1.0 };
        let steel = Vector6::new(area, area, area, iy + iz, rotary * iy, rotary * iz) * material.density;
        let lost: f64 = self.flaws.iter().map(|flaw| flaw.lost_mass).sum();
        let left = (1.0 - lost / (steel[0] * self.length)).max(0.01);
        let integral = |[from, to]: [f64; 2], per_metre: Vector6<f64>| -> Matrix12 {
            let term = |(x, weight): (f64, f64)| {
                let shape = self.shape(x);
                shape.transpose() * Matrix6::from_diagonal(&(per_metre * weight)) * shape
            };
            gauss(from, to).into_iter().map(term).sum()
        };
        let water = wet.map(|(stretch, added)| integral(stretch, Vector6::new(0.0, added, added, 0.0, 0.0, 0.0)));
        integral([0.0, self.length], steel * left) + water.unwrap_or(Matrix12::zeros())
    }

    /// `(N, My, Mz)` at the first (0) or second (1) end, given the global forces on both nodes.
    pub fn section_forces(&self, end: usize, on_nodes: &SMatrix<f64, 12, 1>) -> Vector3<f64> {
        let local = self.node(end) * on_nodes * [-1.0, 1.0][end];
        Vector3::new(local[0], local[4], local[5])
    }

    /// The frequency, in hertz, at which half a bending wave just fits the element.
    pub fn resolves(&self) -> f64 {
        let Section { material, area, inertia: [iy, iz], .. } = self.section;
        PI / (2.0 * self.length.powi(2)) * (material.young * iy.min(iz) / (material.density * area)).sqrt()
    }
}
