//! A mode, and the algebra of complex shapes.

use shmake_eigen::c64;

/// Frequencies count the lines of a [`crate::spectra::Spectra`], and shapes its scaled channels.
#[derive(Clone, Debug)]
pub struct Mode {
    /// The undamped frequency.
    pub line: f64,
    /// Half the bandwidth at half power, which is the damping ratio times `line`.
    pub width: f64,
    /// Of unit length.
    pub shape: Vec<c64>,
    pub quality: f64,
}

impl Mode {
    pub fn damping(&self) -> f64 {
        self.width / self.line
    }

    /// Whether each lies so far within the other's peak that only shapes can tell them apart. Within 1 %, a mode that
    /// drifts with the weather would otherwise count twice.
    pub fn overlaps(&self, other: &Mode) -> bool {
        (self.line - other.line).abs() < (self.width + other.width).max(0.01 * self.line).max(1.5)
    }

    /// Whether it is the overlapping ones among `others` over again: they span most of its shape.
    pub fn repeats<'a>(&self, others: impl Iterator<Item = &'a Mode>) -> bool {
        let mut span = Span::default();
        others.filter(|other| self.overlaps(other)).for_each(|other| span.extend(&other.shape));
        energy(&span.remainder(&self.shape)) < 0.2
    }
}

/// `a^H b`.
pub fn dot(a: &[c64], b: &[c64]) -> c64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

pub fn energy(shape: &[c64]) -> f64 {
    shape.iter().map(c64::norm_sqr).sum()
}

pub fn unit(mut shape: Vec<c64>) -> Vec<c64> {
    let length = energy(&shape).sqrt().max(f64::MIN_POSITIVE);
    shape.iter_mut().for_each(|entry| *entry /= length);
    shape
}

/// The modal assurance criterion: 1 for parallel shapes, 0 for orthogonal ones.
pub fn mac(a: &[c64], b: &[c64]) -> f64 {
    (dot(a, b).norm_sqr() / (energy(a) * energy(b)).max(f64::MIN_POSITIVE)).min(1.0)
}

/// The modal phase collinearity, `|φ^T φ|² / (φ^H φ)²`: 1 if all channels move in phase or against it.
pub fn mpc(shape: &[c64]) -> f64 {
    mac(&shape.iter().map(c64::conj).collect::<Vec<_>>(), shape)
}

/// A shape turned to be as real as it can, and scaled so that its largest real part is 1.
pub fn upright(shape: &[c64]) -> Vec<c64> {
    let turn = c64::cis(-0.5 * shape.iter().map(|entry| entry * entry).sum::<c64>().arg());
    let largest = shape.iter().map(|entry| (entry * turn).re).max_by(|a, b| a.abs().total_cmp(&b.abs()));
    shape.iter().map(|entry| entry * turn / largest.unwrap_or(1.0)).collect()
}

/// An orthonormal basis of some shapes.
#[derive(Clone, Default)]
pub struct Span(Vec<Vec<c64>>);

impl Span {
    /// The part of a shape that lies outside.
    pub fn remainder(&self, shape: &[c64]) -> Vec<c64> {
        let mut rest = shape.to_vec();
        for axis in &self.0 {
            let along = dot(axis, &rest);
            rest.iter_mut().zip(axis).for_each(|(rest, axis)| *rest -= along * axis);
        }
        rest
    }

    /// Takes in a unit shape, unless what is new in it is as small as a shape's errors.
    pub fn extend(&mut self, shape: &[c64]) {
        let rest = self.remainder(shape);
        if energy(&rest) > 0.01 {
            self.0.push(unit(rest));
        }
    }
}

/// The middle value, or the mean of the two; NaN if there is none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    if values.is_empty() { f64::NAN } else { (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0 }
}

/// Pairs things of two lists one to one, the cheapest first. Gives each of `lefts` things its partner.
pub fn pair(lefts: usize, rights: usize, cost: impl Fn(usize, usize) -> Option<f64>) -> Vec<Option<usize>> {
    let all = (0..lefts).flat_map(|left| (0..rights).map(move |right| (left, right)));
    let mut offers: Vec<_> = all.filter_map(|(left, right)| Some((cost(left, right)?, left, right))).collect();
    offers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut partners, mut taken) = (vec![None; lefts], vec![false; rights]);
    for (_, left, right) in offers {
        if partners[left].is_none() && !taken[right] {
            (partners[left], taken[right]) = (Some(right), true);
        }
    }
    partners
}
