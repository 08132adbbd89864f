//! Block Lanczos iteration on `K⁻¹ M` with full reorthogonalisation in the mass inner product.

use faer::Mat;
use rand::{RngExt, SeedableRng};

use crate::dense::{product, symmetric_eigen};
use crate::{Failure, Modes, Pencil};

/// Up to this many equal frequencies are found together; more are caught by counting.
const BLOCK: usize = 8;
/// The residual of a converged mode, relative to its eigenvalue.
const TOLERANCE: f64 = 1e-9;

pub(crate) fn lowest(pencil: &Pencil, count: usize, proceed: &dyn Fn() -> bool) -> Result<Modes, Failure> {
    let size = pencil.size();
    let most = (6 * count + 600).min(size - 2 * BLOCK);
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let start = Mat::from_fn(size, BLOCK, |_, _| random.random::<f64>() - 0.5);
    let mut basis = Mat::<f64>::zeros(size, 0);
    let mut projected = Mat::<f64>::zeros(0, 0);
    let mut next = pencil.deflect(pencil.mass_times(&start));
    let mut look_at = 2 * count + 4 * BLOCK;
    loop {
        if !proceed() {
            return Err(Failure::Stopped);
        }
        let (mut block, gram) = pencil.normalise(&next, false)?;
        let held = basis.ncols();
        if held >= look_at.min(most) {
            if let Some(modes) = converged(pencil, &basis, &projected, &gram, count)? {
                return Ok(modes);
            } else if held >= most {
                return Err(Failure::NoConvergence);
            }
            look_at = held + held / 4;
        }
        // Once more is enough unless the block had lost its rank, when rounding supplies new directions.
        for _ in 0..4 {
            pencil.remove(basis.as_ref(), &mut block);
            let (unit, gram) = pencil.normalise(&block, false)?;
            block = unit;
            if (0..BLOCK).all(|at| gram[(at, at)] > 0.5) {
                break;
            }
        }
        if basis.ncols().is_multiple_of(16 * BLOCK) {
            basis.reserve(size, held + 16 * BLOCK);
            projected.reserve(held + 16 * BLOCK, held + 16 * BLOCK);
        }
        basis.resize_with(size, held + BLOCK, |row, column| block[(row, column - held)]);
        next = pencil.deflect(pencil.mass_times(&block));
        let shares = pencil.remove(basis.as_ref(), &mut next);
        let upper = |row, column: usize| column.checked_sub(held).map_or(0.0, |column| shares[(row, column)]);
        projected.resize_with(held + BLOCK, held + BLOCK, upper);
    }
}

/// The Ritz pairs, if the lowest `count` have converged and none is missing below them. `gram` is the Gram
/// matrix of what the last step left outside the basis, which gives the residuals.
fn converged(
    pencil: &Pencil,
    basis: &Mat<f64>,
    projected: &Mat<f64>,
    gram: &Mat<f64>,
    count: usize,
) -> Result<Option<Modes>, Failure> {
    let (values, vectors) = symmetric_eigen(projected.as_ref())?;
    let held = values.len();
    let wanted = Mat::from_fn(held, count, |row, mode| vectors[(row, held - 1 - mode)]);
    let tails = wanted.subrows(held - BLOCK, BLOCK);
    let weighted = product(gram.as_ref(), tails);
    let settled = (0..count).all(|mode| {
        let square: f64 = (0..BLOCK).map(|row| tails[(row, mode)] * weighted[(row, mode)]).sum();
        square.abs().sqrt() <= TOLERANCE * values[held - 1 - mode] + 1e-15 * values[held - 1]
    });
    if !settled {
        return Ok(None);
    }
    let omega: Vec<f64> = values.iter().rev().take(count).map(|value| value.sqrt().recip()).collect();
    // Just under the highest, where rounding cannot put it on the other side.
    let below = omega[count - 1] * (1.0 - 1e-4);
    let complete = pencil.count_below(below) <= omega.partition_point(|&omega| omega < below * (1.0 + 5e-5));
    Ok(complete.then(|| Modes { shapes: product(basis.as_ref(), wanted.as_ref()), omega }))
}
