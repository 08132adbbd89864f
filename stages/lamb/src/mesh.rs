//! The cells that one mode is solved on, and where edges, cracks and sensors lie among them.

use std::ops::Range;

use shmake_kernels::plate::Field;
use shmake_signal::{Point, bounds, distance};

use crate::crack::Crack;
use crate::plate::{Edges, Mode, Plate};

/// A wave fills a zone about its path that is `sqrt(wavelength * length)` wide. In such widths: how far the
/// absorbing rim stays from the middle of any path, and how wide it is beside the longest.
const CLEAR: f64 = 0.75;
const RIM: f64 = 1.1;
/// In wavelengths: the least of each.
const LEAST_CLEAR: f64 = 0.5;
const LEAST_RIM: f64 = 2.5;
/// The share of a wave that would come back from the rim if entering it cost nothing.
const ECHO: f64 = 2e-3;

/// Cells about a crack's tip over which the stiffness returns, with the square of the distance. A sharp tip would
/// round the length to whole cells; this one gives the scattering of a much finer grid.
const TIP: f64 = 3.0;

/// Cells beyond the fastest wave that are still computed, because the grid blurs its front.
pub const BLUR: f64 = 24.0;

/// Square cells. The grid has a further column and row, for the velocities on the last faces.
pub struct Mesh {
    pub mode: Mode,
    pub spacing: f64,
    /// The centre of the first cell.
    first: Point,
    pub cells: [usize; 2],
    /// The width of the absorbing rim, and the damping at its outer edge in 1/s, which grows with the cube of the depth.
    rim: Option<[f64; 2]>,
}

/// A stress that has only a share of the plate's stiffness.
#[derive(Clone, Copy)]
pub struct Cut {
    pub field: Field,
    pub column: usize,
    pub share: f32,
}

/// The cells of one row that a sensor covers.
pub struct Strip {
    pub sensor: usize,
    pub start: usize,
    /// The covered share of each.
    pub shares: Vec<f32>,
}

impl Mesh {
    /// Covers no more than the sensors can hear of: `reach` is how far a wave gets in the whole record.
    pub fn new(
        plate: &Plate,
        mode: Mode,
        [spacing, frequency, reach]: [f64; 3],
        sensors: &[Point],
        cracks: &[Crack],
    ) -> Mesh {
        let [_, wavelength] = plate.wavelengths(mode, frequency);
        let (wanted, rim) = match plate.edges {
            Edges::Reflecting => (bounds(sensors, reach / 2.0 + BLUR * spacing), None),
            Edges::Absorbing => {
                let (mut clear, mut width) = (Vec::new(), LEAST_RIM * wavelength);
                for to in cracks.iter().flat_map(Crack::tips).chain(sensors.iter().copied()) {
                    let mut corners = Vec::from(bounds(&[to], LEAST_CLEAR * wavelength));
                    for from in sensors {
                        let zone = (wavelength * distance(*from, to)).sqrt();
                        corners.extend(bounds(&[[0, 1].map(|axis| (from[axis] + to[axis]) / 2.0)], CLEAR * zone));
                        width = width.max(RIM * zone);
                    }
                    clear.extend(bounds(&corners, 0.0));
                }
                // Bending waves are faster at the top of the burst's band.
                let speed = plate.group_speed(mode, 1.5 * frequency);
                (bounds(&clear, width), Some([width, -2.0 * ECHO.ln() * speed / width]))
            }
        };
        let axes = [0, 1].map(|axis| {
            let whole = (plate.size[axis] / spacing).round();
            let [low, high] = wanted.map(|corner| corner[axis] / spacing + whole / 2.0);
            let [low, high] = if rim.is_some() { [low, high] } else { [low.max(0.0), high.min(whole)] };
            ((low.floor() + 0.5 - whole / 2.0) * spacing, (high.ceil() - low.floor()) as usize)
        });
        Mesh { mode, spacing, first: axes.map(|axis| axis.0), cells: axes.map(|axis| axis.1), rim }
    }

    pub fn count(&self) -> f64 {
        self.cells[0] as f64 * self.cells[1] as f64
    }

    /// A point in cells from the centre of the first.
    pub fn in_cells(&self, point: Point) -> Point {
        [0, 1].map(|axis| (point[axis] - self.first[axis]) / self.spacing)
    }

    /// The grid's columns or rows from `low` to `high`.
    pub fn between(&self, axis: usize, low: f64, high: f64) -> Range<usize> {
        let end = ((high + 1.0) as usize).min(self.cells[axis] + 1);
        (low as usize).min(end)..end
    }

    /// The share of its values that each column, and each row, keeps in a step.
    pub fn kept(&self, step: f64) -> [Vec<f32>; 2] {
        self.cells.map(|cells| {
            let kept = |cell: usize| {
                let Some([width, damping]) = self.rim else { return 1.0 };
                let depth = (1.0 - cell.min(cells - cell) as f64 * self.spacing / width).max(0.0);
                (-damping * depth.powi(3) * step).exp() as f32
            };
            (0..=cells).map(kept).collect()
        })
    }

    /// For each row, the stresses on or past an edge, and those that would tie together the faces of the crack.
    pub fn cuts(&self, crack: Option<Crack>) -> Vec<Vec<Cut>> {
        // Each stress lies this far from its cell's centre, and ties points along these axes.
        let stresses: &[(Field, Point, &[usize])] = &[
            (Field::Sxx, [0.0, 0.0], &[0, 1]),
            (Field::Syy, [0.0, 0.0], &[0, 1]),
            (Field::Sxy, [-0.5, -0.5], &[0, 1]),
            (Field::Qx, [-0.5, 0.0], &[0]),
            (Field::Qy, [0.0, -0.5], &[1]),
        ];
        let stresses = &stresses[..if self.mode == Mode::A0 { 5 } else { 3 }];
        // The nudge keeps the crack off the grid's own points, where rounding would pick their side.
        let crack = crack.map(|crack| {
            let [x, y] = self.in_cells(crack.middle);
            let crack = Crack { length: crack.length / self.spacing, middle: [x + 1.3e-6, y + 0.7e-6], ..crack };
            // A crack that reaches an edge has no tip there.
            let is_on_edge =
                |tip: Point| (0..2).any(|axis| tip[axis] < 0.0 || tip[axis] > self.cells[axis] as f64 - 1.0);
            crack.lengthened(crack.tips().map(|tip| if is_on_edge(tip) { TIP } else { 0.0 }))
        });
        let share = |at: Point, ties: &[usize]| {
            if (0..2).any(|axis| at[axis] <= -0.5 || at[axis] >= self.cells[axis] as f64 - 0.5) {
                return 0.0;
            }
            let shifted = |axis: usize, by: f64| if axis == 0 { [at[0] + by, at[1]] } else { [at[0], at[1] + by] };
            let crossings = ties.iter().filter_map(|&axis| crack?.crossing(shifted(axis, -0.5), shifted(axis, 0.5)));
            crossings.map(|past| (0.5 + past / TIP).clamp(0.0, 1.0).powi(2)).fold(1.0, f64::min) as f32
        };
        let near = crack.map_or([0..0, 0..0], |crack| {
            let ends = bounds(&crack.tips(), TIP + 1.0);
            [0, 1].map(|axis| self.between(axis, ends[0][axis], ends[1][axis]))
        });
        let row = |row: usize| {
            let inner = match row {
                _ if row == 0 || row == self.cells[1] => 1..self.cells[0],
                _ if near[1].contains(&row) => near[0].start.max(1)..near[0].end.min(self.cells[0]),
                _ => 0..0,
            };
            let all = inner.chain([0, self.cells[0]]).flat_map(|column| stresses.iter().map(move |it| (column, it)));
            all.map(|(column, &(field, [x, y], ties))| Cut {
                field,
                column,
                share: share([column as f64 + x, row as f64 + y], ties),
            })
            .filter(|cut| cut.share < 1.0)
            .collect()
        };
        (0..=self.cells[1]).map(row).collect()
    }

    /// For each row, what these discs cover of it. A disc's shares add up to its area in cells.
    pub fn strips(&self, sensors: &[Point], diameter: f64) -> Vec<Vec<Strip>> {
        /// Points along a cell's side at which the cover is tried.
        const TRIES: usize = 8;
        let radius = diameter / 2.0 / self.spacing;
        let mut rows: Vec<Vec<Strip>> = (0..=self.cells[1]).map(|_| Vec::new()).collect();
        for (sensor, centre) in sensors.iter().map(|&point| self.in_cells(point)).enumerate() {
            let [columns, lines] = [0, 1].map(|axis| {
                let covered = self.between(axis, centre[axis] - radius, centre[axis] + radius + 1.0);
                covered.start..covered.end.min(self.cells[axis])
            });
            for row in lines {
                let share = |column: usize| {
                    let offset = |at: usize| (at as f64 + 0.5) / TRIES as f64 - 0.5;
                    let points = (0..TRIES * TRIES)
                        .map(|at| [column as f64 + offset(at % TRIES), row as f64 + offset(at / TRIES)]);
                    let cover =
                        points.map(|point| (0.5 + (radius - distance(point, centre)) * TRIES as f64).clamp(0.0, 1.0));
                    (cover.sum::<f64>() / (TRIES * TRIES) as f64) as f32
                };
                rows[row].push(Strip { sensor, start: columns.start, shares: columns.clone().map(share).collect() });
            }
        }
        rows
    }
}
