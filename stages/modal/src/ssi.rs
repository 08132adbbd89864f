//! Covariance-driven stochastic subspace identification, with canonical variate weights.
//!
//! The band is cut into octaves. Each is shifted down to 0 Hz and identified at its own rate, so that low modes
//! get long lags, and every model is small. The weights turn the singular values into canonical correlations
//! between past and future, whose level in pure noise is known. A mode is a pole that stands above that level and
//! stays put as the order rises.

use std::f64::consts::PI;
use std::ops::Range;

use shmake_core::{Context, Result, cores};
use shmake_eigen::{Mat, c64, general_eigen, multiply_add, product, symmetric_eigen, whitener};

use crate::mode::{Mode, mac, median, pair, unit};
use crate::spectra::{BLOCK, Spectra};

/// The fewest lines that a model is fitted to, if the row has them.
const LEAST_LINES: f64 = 400.0;
/// How far the lines reach beyond the part that a model answers for, as a share of that part's width.
const MARGIN: f64 = 0.35;
/// The most principal components of the channels that one model takes.
const COMPONENTS: usize = 8;
/// Orders go this far beyond twice the states that stand above the noise. That is enough to break up false poles.
const SPARE_STATES: usize = 12;
/// White noise that is added, as a share of the strongest component, so that exact data can be whitened.
const RIDGE: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Settings {
    pub order: usize,
    pub block_rows: Option<usize>,
}

pub struct Pole {
    pub order: usize,
    pub line: f64,
    pub damping: f64,
    /// The `line` of the mode that it belongs to.
    pub mode: Option<f64>,
}

#[derive(Default)]
pub struct Diagram {
    pub modes: Vec<Mode>,
    pub poles: Vec<Pole>,
}

/// The state-space models of some lines. Those of lower order are the leading parts of the matrices.
struct Models {
    lines: Range<usize>,
    /// `[channel, component]`.
    basis: Mat<f64>,
    transition: Mat<f64>,
    /// `[component, state]`.
    observation: Mat<f64>,
    /// Of each state, falling.
    correlations: Vec<f64>,
    /// The largest canonical correlation that noise would give.
    chance: f64,
}

/// `E[z(t + lag) z(t)^T]` for `lags` lags, where `z` is the signal whose whole spectrum is `basis^T y` at `lines`.
fn covariances(spectra: &Spectra, lines: Range<usize>, basis: &Mat<f64>, lags: usize) -> Vec<Mat<f64>> {
    let size = basis.ncols();
    let pairs: Vec<(usize, usize)> = (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
    let mut sums = [(); 2].map(|()| Mat::<f64>::zeros(pairs.len(), lags));
    let mut products = [(); 2].map(|()| Mat::<f64>::zeros(BLOCK, pairs.len()));
    let mut waves = [(); 2].map(|()| Mat::<f64>::zeros(BLOCK, lags));
    for first in lines.clone().step_by(BLOCK) {
        let count = BLOCK.min(lines.end - first);
        let z = product(spectra.parts(first..first + count).transpose(), basis.as_ref());
        for (at, &(a, b)) in pairs.iter().enumerate() {
            let [(a_re, a_im), (b_re, b_im)] = [a, b].map(|component| z.col_as_slice(component).split_at(count));
            let [real, imaginary] = products.each_mut().map(|products| &mut products.col_as_slice_mut(at)[..count]);
            for line in 0..count {
                real[line] = a_re[line] * b_re[line] + a_im[line] * b_im[line];
                imaginary[line] = a_im[line] * b_re[line] - a_re[line] * b_im[line];
            }
        }
        let angle = |line: usize| PI * ((first + line - lines.start) as f64 + 0.5) / lines.len() as f64;
        let turns: Vec<c64> = (0..count).map(|line| c64::cis(angle(line))).collect();
        let mut phases = vec![c64::ONE; count];
        for lag in 0..lags {
            let [cos, sin] = waves.each_mut().map(|waves| waves.col_as_slice_mut(lag));
            for (((phase, turn), cos), sin) in phases.iter_mut().zip(&turns).zip(cos).zip(sin) {
                (*cos, *sin, *phase) = (phase.re, phase.im, *phase * turn);
            }
        }
        for ((sums, products), waves) in sums.iter_mut().zip(&products).zip(&waves) {
            multiply_add(sums.as_mut(), 1.0, products.subrows(0, count).transpose(), waves.subrows(0, count));
        }
    }
    let covariance = |lag: usize| {
        let mut matrix = Mat::zeros(size, size);
        for (at, &(a, b)) in pairs.iter().enumerate() {
            let (even, odd) = (sums[0][(at, lag)], sums[1][(at, lag)]);
            (matrix[(a, b)], matrix[(b, a)]) = (even - odd, even + odd);
        }
        matrix
    };
    (0..lags).map(covariance).collect()
}

impl Models {
    /// `None` if the lines are silent or too few.
    fn new(spectra: &Spectra, lines: Range<usize>, settings: Settings) -> Option<Models> {
        let channels = spectra.channels();
        let matrix = spectra.matrix(lines.start..=lines.end - 1);
        let (variances, axes) = symmetric_eigen(matrix.submatrix(0, 0, channels, channels)).ok()?;
        let ridge = RIDGE * variances[channels - 1];
        // More rows see weaker modes, as long as the lines are many times as many.
        let room = (lines.len() / 12).max(24).min(lines.len() / 2).min(3 * settings.order.max(20));
        let size = variances.iter().filter(|&&variance| variance > ridge).count().min(COMPONENTS).min(room / 6);
        let size = settings.block_rows.map_or(size, |blocks| size.min((lines.len() / (6 * blocks)).max(1)));
        let blocks = settings.block_rows.unwrap_or((room / size.max(1)).min(settings.order.max(20) * 3 / 2));
        if size == 0 {
            return None;
        }
        let basis = axes.subcols(channels - size, size).to_owned();
        let lagged = covariances(spectra, lines.clone(), &basis, 2 * blocks + 1);
        let rows = size * blocks;
        // The covariances at lags from `-blocks` on, one below the other, so that every matrix is made of its slices.
        let signed = |lag: isize, a: usize, b: usize| {
            let floor = if lag == 0 && a == b { ridge } else { 0.0 };
            floor + lagged[lag.unsigned_abs()][if lag < 0 { (b, a) } else { (a, b) }]
        };
        let strip = |sign: isize| {
            Mat::from_fn(3 * rows + size, size, |row, b| {
                signed(sign * ((row / size) as isize - blocks as isize), row % size, b)
            })
        };
        let (forwards, backwards) = (strip(1), strip(-1));
        // The matrix whose block column `j` begins at the block `first(j)` of a strip.
        let tiled = |strip: &Mat<f64>, first: &dyn Fn(usize) -> usize| {
            let mut matrix = Mat::zeros(rows, rows);
            (0..blocks)
                .for_each(|j| matrix.subcols_mut(j * size, size).copy_from(strip.subrows(first(j) * size, rows)));
            matrix
        };
        let [future, past] = [&forwards, &backwards].map(|strip| whitener(tiled(strip, &|j| blocks - j).as_ref()));
        let (future, past) = future.zip(past)?;
        let hankel = product(tiled(&forwards, &|j| blocks + j + 1).as_ref(), past.transpose());
        let weighted = product(future.as_ref(), hankel.as_ref());
        let (squares, left) = symmetric_eigen(product(weighted.as_ref(), weighted.transpose()).as_ref()).ok()?;
        let correlations: Vec<f64> = squares.iter().rev().map(|square| square.max(1e-12).sqrt()).collect();

        // The balanced realisation: with `weighted = U S V^T`, states are `S^-1/2 U^T` of the whitened future.
        let order = settings.order.min(rows - size);
        let scaled = |power: f64| {
            let factors: Vec<f64> = correlations[..order].iter().map(|correlation| correlation.powf(power)).collect();
            Mat::from_fn(rows, order, |row, state| left[(row, rows - 1 - state)] * factors[state])
        };
        let right = product(weighted.transpose(), scaled(-1.5).as_ref());
        let later =
            product(tiled(&forwards, &|j| blocks + j + 2).as_ref(), product(past.transpose(), right.as_ref()).as_ref());
        let transition = product(product(scaled(-0.5).transpose(), future.as_ref()).as_ref(), later.as_ref());
        let observation = product(hankel.subrows(0, size), right.as_ref());
        // The singular values of noise fill a quarter circle, whose lower quartile is at a fifth of its edge.
        // Gusts raise the edge above what the number of lines alone would give.
        let chance = (2.0 * rows as f64 / lines.len() as f64).sqrt().max(5.0 * correlations[rows * 3 / 4]);
        Some(Models { lines, basis, transition, observation, correlations, chance })
    }

    /// The canonical correlation that a mode needs.
    fn threshold(&self, is_hinted: bool) -> f64 {
        (self.chance * if is_hinted { 1.0 } else { 1.3 }).min(0.8)
    }

    /// How many states stand above the noise.
    fn states(&self, is_hinted: bool) -> usize {
        self.correlations.partition_point(|&correlation| correlation > self.threshold(is_hinted))
    }

    /// The decaying oscillations of one order. Shapes are in components, and quality is the canonical correlation.
    fn poles(&self, order: usize) -> Vec<Mode> {
        let Ok((roots, vectors)) = general_eigen(self.transition.submatrix(0, 0, order, order)) else {
            return Vec::new();
        };
        let pole = |(at, root): (usize, &c64)| {
            let (exponent, states) =
                (root.ln() * self.lines.len() as f64 / PI, unit(vectors.col_as_slice(at).to_vec()));
            let seen = |component| (0..order).map(|state| states[state] * self.observation[(component, state)]).sum();
            Mode {
                line: (self.lines.start as f64 - 0.5 + exponent.im).hypot(exponent.re),
                width: -exponent.re,
                shape: unit((0..self.basis.ncols()).map(seen).collect()),
                quality: states.iter().zip(&self.correlations).map(|(state, c)| state.norm_sqr() * c).sum(),
            }
        };
        roots.iter().enumerate().filter(|(_, root)| root.im > 0.0 && root.norm() < 1.0).map(pole).collect()
    }

    /// A shape in components as one in channels, by regressing the channels on the components around the mode.
    fn widen(&self, spectra: &Spectra, mode: &Mode) -> Option<Vec<c64>> {
        let (channels, size) = self.basis.shape();
        let reach = (2.0 * mode.width).max(4.0 * size as f64);
        let both = Mat::from_fn(2 * channels, 2 * size, |row, column| {
            if row / channels == column / size { self.basis[(row % channels, column % size)] } else { 0.0 }
        });
        let matrix = spectra.matrix(spectra.between(mode.line - reach, mode.line + reach));
        let cross = product(matrix.as_ref(), both.as_ref());
        let mut own = product(both.transpose(), cross.as_ref());
        let ridge = 1e-9 * (0..size).map(|at| own[(at, at)]).sum::<f64>();
        (0..2 * size).for_each(|at| own[(at, at)] += ridge);
        let root = whitener(own.as_ref())?;
        let parts =
            Mat::from_fn(2 * size, 1, |at, _| if at < size { mode.shape[at].re } else { mode.shape[at - size].im });
        let solved = product(root.transpose(), product(root.as_ref(), parts.as_ref()).as_ref());
        let shape = product(cross.as_ref(), solved.as_ref());
        Some(unit((0..channels).map(|at| c64::new(shape[(at, 0)], shape[(channels + at, 0)])).collect()))
    }

    /// Follows each pole down through the orders.
    fn stabilise(&self, spectra: &Spectra, cx: &dyn Context) -> Result<Diagram> {
        let search = &spectra.search;
        let highest = self.transition.nrows().min(2 * self.states(!search.hints.is_empty()) + SPARE_STATES);
        let orders: Vec<usize> = (2..=highest).step_by(2).collect();
        let found = cores::try_map(orders.len(), |at| cx.proceed().map(|()| self.poles(orders[at])))?;
        let mut diagram = Diagram::default();
        // Each column of the diagram: its poles, and where they are listed.
        let mut columns: Vec<Vec<(Mode, usize)>> = Vec::new();
        for (&order, mut poles) in orders.iter().zip(found).rev() {
            poles.retain(|pole| pole.damping() <= 2.0 * search.max_damping);
            let partners = pair(poles.len(), columns.len(), |pole, column| {
                let (pole, (above, _)) = (&poles[pole], columns[column].last()?);
                let moved = (pole.line - above.line).hypot(pole.width - above.width) / above.width.max(2.0);
                let turned = 1.0 - mac(&pole.shape, &above.shape);
                (moved < 0.5 && turned < 0.1).then_some(moved + 5.0 * turned)
            });
            for (pole, partner) in poles.into_iter().zip(partners) {
                diagram.poles.push(Pole { order, line: pole.line, damping: pole.damping(), mode: None });
                if pole.quality > self.threshold(search.is_hinted(pole.line)) {
                    let member = (pole, diagram.poles.len() - 1);
                    match partner {
                        Some(column) => columns[column].push(member),
                        None => columns.push(vec![member]),
                    }
                }
            }
        }
        for column in &mut columns {
            // A false pole can wander far in small steps.
            let width = median(column.iter().map(|(pole, _)| pole.width));
            column.retain(|(pole, _)| (pole.width - width).abs() <= (0.2 * width).max(1.0));
        }
        columns.retain(|column| 3 * column.len() >= orders.len().max(9));
        columns.sort_by_key(|column| std::cmp::Reverse(column.len()));
        for column in columns {
            let poles = || column.iter().map(|(pole, _)| pole);
            let (line, width) = (median(poles().map(|pole| pole.line)), median(poles().map(|pole| pole.width)));
            let distance = |pole: &&Mode| (pole.line - line).hypot(pole.width - width);
            let typical = poles().min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("a column has poles");
            let Some(shape) = self.widen(spectra, typical) else { continue };
            let mode = Mode { line, width, shape, quality: column.len() as f64 / orders.len() as f64 };
            if !mode.repeats(diagram.modes.iter()) {
                column.iter().for_each(|&(_, at)| diagram.poles[at].mode = Some(line));
                diagram.modes.push(mode);
            }
        }
        Ok(diagram)
    }
}

/// The diagrams that cover `low..high`, each with the line at which it begins: one, or those of the halves if the
/// modes are too many for one model.
fn cover(
    spectra: &Spectra,
    [low, high]: [f64; 2],
    settings: Settings,
    halvings: usize,
    cx: &dyn Context,
) -> Result<Vec<(f64, Diagram)>> {
    cx.proceed()?;
    let margin = (MARGIN * (high - low)).max((LEAST_LINES - (high - low)) / 2.0).max(0.1 * high);
    let lines = spectra.between(low - margin, high + margin);
    let Some(models) = Models::new(spectra, *lines.start()..lines.end() + 1, settings) else {
        return Ok(vec![(low, Diagram::default())]);
    };
    if 2 * models.states(false) > models.transition.nrows() && high - low > LEAST_LINES / 2.0 && halvings > 0 {
        let middle = (low + high) / 2.0;
        let mut halves = cover(spectra, [low, middle], settings, halvings - 1, cx)?;
        halves.extend(cover(spectra, [middle, high], settings, halvings - 1, cx)?);
        return Ok(halves);
    }
    Ok(vec![(low, models.stabilise(spectra, cx)?)])
}

/// The modes and poles in and around the band.
pub fn identify(spectra: &Spectra, settings: Settings, cx: &dyn Context) -> Result<Diagram> {
    let [low, high] = spectra.search.band;
    let base = low.max(LEAST_LINES / 3.0).min(high);
    let octaves = ((high / base).log2() - 1e-9).ceil().max(1.0);
    let edge = |at: usize| if at == 0 { low } else { base * (high / base).powf(at as f64 / octaves) };
    let parts = cores::try_map(octaves as usize, |at| cover(spectra, [edge(at), edge(at + 1)], settings, 3, cx))?;
    let parts: Vec<(f64, Diagram)> = parts.into_iter().flatten().collect();

    // Two models place a mode a little differently, so they hand over where neither has one.
    let handover = |[(_, below), (edge, above)]: &[(f64, Diagram); 2]| {
        let near = 0.96 * edge..1.04 * edge;
        let lines = below.modes.iter().chain(&above.modes).map(|mode| mode.line).filter(|line| near.contains(line));
        let mut lines: Vec<f64> = lines.chain([near.start, near.end]).collect();
        lines.sort_by(f64::total_cmp);
        let widest = lines.array_windows().max_by(|[a, b], [c, d]| (b - a).total_cmp(&(d - c)));
        widest.map_or(*edge, |[a, b]| (a + b) / 2.0)
    };
    let cuts: Vec<f64> = [0.0].into_iter().chain(parts.array_windows().map(handover)).chain([f64::MAX]).collect();
    let mut whole = Diagram::default();
    for ((_, part), &[low, high]) in parts.into_iter().zip(cuts.array_windows()) {
        whole.modes.extend(part.modes.into_iter().filter(|mode| (low..high).contains(&mode.line)));
        whole.poles.extend(part.poles.into_iter().filter(|pole| (low..high).contains(&pole.mode.unwrap_or(pole.line))));
    }
    Ok(whole)
}
