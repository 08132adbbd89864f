//! Morison's force per length, `ρ Cm (π D² / 4) a + ρ Cd D |u| u / 2`, from the flow across each member.
//!
//! It acts up to the still surface, on the member at rest: the water that moves with the member is in its
//! mass, and its drag is part of the damping.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use nalgebra::{SVector, Vector3};
use realfft::{ComplexToReal, RealFftPlanner};
use shmake_core::{Context, Result};
use shmake_eigen::{Mat, Modes, multiply_add};

use super::grid::smooth;
use super::{Complex, Sea};
use crate::frame::{Element, System};

/// Strips whose forces are held at once.
const BATCH: usize = 16;

/// A quadrature point on a wet element.
pub struct Strip {
    pub element: usize,
    at: Vector3<f64>,
    diameter: f64,
    /// The element's local `y` and `z` axes.
    across: [Vector3<f64>; 2],
    /// The loads on the element's nodes from 1 N/m along each of those, over the length it stands for.
    pub on_nodes: [SVector<f64, 12>; 2],
}

/// Two Gauss points on each piece of every wet element. Pieces are short near the surface, which the
/// shortest waves reach, and grow with depth.
pub fn strips(system: &System, sea: &Sea) -> Vec<Strip> {
    let finest = sea.shortest_wave() / 4.0;
    let mut strips = Vec::new();
    for (number, element) in system.elements.iter().enumerate() {
        let mut pieces = Vec::from_iter(element.wet(&sea.water));
        while let Some([from, to]) = pieces.pop() {
            let (middle, half) = ((from + to) / 2.0, (to - from) / 2.0);
            let depth = -element.at(from).z.max(element.at(to).z);
            if to - from > finest.min(sea.water.depth / 4.0).max(0.7 * depth) {
                pieces.extend([[from, middle], [middle, to]]);
            } else {
                strips
                    .extend([-1.0, 1.0].map(|side| strip(number, element, middle + side * half / 3_f64.sqrt(), half)));
            }
        }
    }
    strips
}

fn strip(number: usize, element: &Element, x: f64, length: f64) -> Strip {
    let shape = element.beam.shape(x);
    Strip {
        element: number,
        at: element.at(x),
        diameter: element.beam.section.breadth(),
        across: [1, 2].map(|axis| element.beam.axes.row(axis).transpose()),
        on_nodes: [1, 2].map(|axis| shape.row(axis).transpose() * length),
    }
}

/// A sea, sampled evenly over its period.
pub struct Morison<'a> {
    sea: &'a Sea,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

impl Sea {
    /// `samples` must be more than twice the last line.
    pub fn morison(&self, samples: usize) -> Morison<'_> {
        Morison { sea: self, inverse: RealFftPlanner::new().plan_fft_inverse(samples) }
    }

    /// The lines of each mode's force, up to `lines` of them; those left off are negligible.
    pub fn modal_forces(
        &self,
        system: &System,
        modes: &Modes,
        lines: usize,
        cx: &dyn Context,
    ) -> Result<Vec<Vec<Complex>>> {
        // Drag makes harmonics of the waves, which fall with the cube of their order.
        let samples = smooth((2.5 * lines as f64).clamp(6.0 * self.last_line() as f64, 32.0 * self.last_line() as f64));
        let morison = self.morison(samples);
        let mut forces = Mat::zeros(samples, modes.omega.len());
        for batch in strips(system, self).chunks(BATCH) {
            let shares = Mat::from_fn(2 * batch.len(), modes.omega.len(), |at, mode| {
                let strip = &batch[at / 2];
                let terms = system.elements[strip.element].rows.iter().zip(&strip.on_nodes[at % 2]);
                terms.filter_map(|(row, load)| Some(load * modes.shapes[((*row)?, mode)])).sum()
            });
            multiply_add(forces.as_mut(), 1.0 / samples as f64, morison.forces(batch, cx)?.as_ref(), shares.as_ref());
        }
        let forward = RealFftPlanner::new().plan_fft_forward(samples);
        let mut spectrum = forward.make_output_vec();
        let transform = |mode| {
            forward.process(forces.col_as_slice_mut(mode), &mut spectrum).expect("the lengths are the plan's");
            spectrum[..lines.min(samples / 2)].to_vec()
        };
        Ok((0..modes.omega.len()).map(transform).collect())
    }
}

impl Morison<'_> {
    /// The force per length, in N/m, as `[sample, 2 strip + direction]`.
    pub fn forces(&self, strips: &[Strip], cx: &dyn Context) -> Result<Mat<f64>> {
        let Morison { sea, inverse } = self;
        let mut forces = Mat::zeros(inverse.len(), 2 * strips.len());
        let (mut spectrum, mut scratch) = (inverse.make_input_vec(), inverse.make_scratch_vec());
        let mut flow = [inverse.make_output_vec(), inverse.make_output_vec()];
        let mut lines = vec![[Complex::ZERO; 2]; sea.last_line() + 1];
        for (at, strip) in strips.iter().enumerate() {
            cx.proceed()?;
            lines.fill([Complex::ZERO; 2]);
            for wave in &sea.waves {
                let velocity = sea.velocity(wave, strip.at, &strip.across);
                (0..2).for_each(|way| lines[wave.line][way] += velocity[way] / 2.0);
            }
            let mut synthesise = |way: usize, gain: &dyn Fn(usize) -> Complex, signal: &mut [f64]| {
                spectrum.fill(Complex::ZERO);
                (1..lines.len()).for_each(|line| spectrum[line] = lines[line][way] * gain(line));
                inverse.process_with_scratch(&mut spectrum, signal, &mut scratch).expect("no wave is on the last line");
            };
            let inertia = sea.water.density * sea.water.inertia * PI / 4.0 * strip.diameter.powi(2);
            let drag = sea.water.density * sea.water.drag * strip.diameter / 2.0;
            for (way, flow) in flow.iter_mut().enumerate() {
                synthesise(way, &|_| Complex::ONE, flow);
                let accelerating = |line| Complex::I * inertia * TAU * line as f64 / sea.period;
                synthesise(way, &accelerating, forces.col_as_slice_mut(2 * at + way));
            }
            for way in 0..2 {
                let flows = flow[way].iter().zip(&flow[1 - way]);
                for (force, (u, v)) in forces.col_as_slice_mut(2 * at + way).iter_mut().zip(flows) {
                    *force += drag * (u * u + v * v).sqrt() * u;
                }
            }
        }
        Ok(forces)
    }
}
