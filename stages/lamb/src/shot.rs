//! One sensor's burst in one mode, as the later sensors hear it.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{Context, Result};
use shmake_kernels::plate::{Field, Grid};
use shmake_signal::{Point, distance};

use crate::mesh::{BLUR, Cut, Mesh, Strip};
use crate::plate::Plate;

/// Bytes of rows that are taken through several steps together, while they are in the cache.
const CACHED: usize = 384 << 10;

/// A sine under a Hann window, from time 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Burst {
    /// In hertz.
    pub frequency: f64,
    /// Periods under the window.
    #[serde(default = "five")]
    pub cycles: f64,
}

fn five() -> f64 {
    5.0
}

impl Burst {
    fn at(&self, time: f64) -> f64 {
        let periods = time * self.frequency;
        if periods < self.cycles { (TAU * periods).sin() * (PI * periods / self.cycles).sin().powi(2) } else { 0.0 }
    }

    /// In hertz: where the main lobe of its spectrum ends.
    pub fn top(&self) -> f64 {
        self.frequency * (1.0 + 2.0 / self.cycles)
    }
}

/// What all shots of one mode share.
pub struct Stand<'a> {
    pub mesh: &'a Mesh,
    pub burst: Burst,
    pub sensors: &'a [Point],
    pub diameter: f64,
    pub strips: Vec<Vec<Strip>>,
    pub samples: usize,
    /// In seconds, and how many lie between two samples.
    pub step: f64,
    pub steps_per_sample: usize,
}

/// A disc in cells, which grows or shrinks with the fastest wave.
struct Disc {
    centre: Point,
    radius: f64,
}

impl Disc {
    /// Its ends in a row after growing by `cells`. They are NaN if it misses the row.
    fn chord(&self, row: usize, cells: f64) -> [f64; 2] {
        let half = ((self.radius + cells).powi(2) - (row as f64 - self.centre[1]).powi(2)).sqrt();
        [self.centre[0] - half, self.centre[0] + half]
    }
}

impl Stand<'_> {
    /// The smallest disc about their mean that holds these sensors, with room for the blur.
    fn around(&self, sensors: &[Point]) -> Disc {
        let centre = [0, 1].map(|axis| sensors.iter().map(|at| at[axis]).sum::<f64>() / sensors.len() as f64);
        let furthest = sensors.iter().map(|&at| distance(at, centre)).fold(0.0, f64::max);
        Disc { centre: self.mesh.in_cells(centre), radius: (furthest + self.diameter / 2.0) / self.mesh.spacing + BLUR }
    }

    /// `[sensor, sample]` for the sensors after `actuator`: the mean areal strain under each, for a pull
    /// of 1 N/m on the actuator's rim.
    pub fn fire(&self, plate: &Plate, cuts: &[Vec<Cut>], actuator: usize, cx: &dyn Context) -> Result<Vec<f64>> {
        let Stand { mesh, samples, step: seconds, steps_per_sample, .. } = *self;
        let mut grid = Grid::new(plate.medium(mesh.mode, mesh.spacing, seconds), mesh.kept(seconds));
        let (rows, steps) = (mesh.cells[1] + 1, (samples - 1) * steps_per_sample);
        let mut weakened: Vec<Vec<f32>> = cuts.iter().map(|row| vec![0.0; row.len()]).collect();
        let mut heard = vec![0.0; (self.sensors.len() - actuator - 1) * samples];

        // Only cells that the burst has reached, and that a sensor can still hear of, are computed.
        let (source, listeners) =
            (self.around(&self.sensors[actuator..=actuator]), self.around(&self.sensors[actuator + 1..]));
        let pace = plate.speed() * seconds / mesh.spacing;
        let awake = |row: usize, step: usize| -> Range<usize> {
            let (reached, audible) =
                (source.chord(row, pace * step as f64), listeners.chord(row, pace * (steps - step) as f64));
            match reached[0] < audible[1] && audible[0] < reached[1] {
                true => mesh.between(0, reached[0].max(audible[0]), reached[1].min(audible[1])),
                false => 0..0,
            }
        };

        let depth = (CACHED / (2 * grid.row_bytes())).clamp(1, 16);
        for first in (0..steps).step_by(depth) {
            cx.proceed()?;
            let pull = |step: usize| self.burst.at(step as f64 * seconds);
            let batch = (first..steps.min(first + depth)).map(|step| {
                let sample = (step + 1).is_multiple_of(steps_per_sample).then_some((step + 1) / steps_per_sample);
                (step, (pull(step + 1) - pull(step)) as f32, sample)
            });
            let batch: Vec<_> = batch.collect();
            // A step needs the row above from the step before, so each follows two rows behind the last.
            for front in 0..rows + 2 * batch.len() {
                for (&(step, push, sample), row) in batch.iter().zip((0..=front).rev().step_by(2)) {
                    let columns = awake(row, step);
                    if row > rows || columns.is_empty() {
                        continue;
                    }
                    if row < rows {
                        grid.stresses(row, columns.clone());
                        for (cut, before) in cuts[row].iter().zip(&mut weakened[row]) {
                            let stress = &mut grid.field(row, cut.field)[cut.column];
                            *before += cut.share * (*stress - *before);
                            *stress = *before;
                        }
                        for strip in &self.strips[row] {
                            let listener = strip.sensor.checked_sub(actuator + 1);
                            if let Some((listener, sample)) = listener.zip(sample) {
                                heard[listener * samples + sample] += read(&mut grid, row, strip);
                            } else if strip.sensor == actuator && push != 0.0 {
                                drive(&mut grid, row, strip, push);
                            }
                        }
                    }
                    if row > 0 {
                        grid.velocities(row - 1, columns);
                    }
                }
            }
        }
        let area = PI * (self.diameter / 2.0 / mesh.spacing).powi(2);
        Ok(heard.iter().map(|sum| sum * plate.strain(mesh.mode) / area).collect())
    }
}

const NORMAL: [Field; 2] = [Field::Sxx, Field::Syy];

fn drive(grid: &mut Grid, row: usize, strip: &Strip, push: f32) {
    for field in NORMAL {
        let cells = grid.field(row, field)[strip.start..].iter_mut();
        cells.zip(&strip.shares).for_each(|(stress, share)| *stress += push * share);
    }
}

fn read(grid: &mut Grid, row: usize, strip: &Strip) -> f64 {
    let mut sum = |field| -> f32 {
        grid.field(row, field)[strip.start..].iter().zip(&strip.shares).map(|(stress, share)| stress * share).sum()
    };
    f64::from(sum(NORMAL[0]) + sum(NORMAL[1]))
}
