use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side, c64};

use crate::{Failure, Modes};

/// `sum += factor * left * right`.
#[inline(never)]
pub fn multiply_add(sum: MatMut<'_, f64>, factor: f64, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    matmul(sum, Accum::Add, left, right, factor, Par::Seq);
}

pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    multiply_add(result.as_mut(), 1.0, left, right);
    result
}

/// The eigenvalues, rising, and the eigenvectors of the symmetric matrix with this upper triangle.
#[inline(never)]
pub fn symmetric_eigen(matrix: MatRef<'_, f64>) -> Result<(Vec<f64>, Mat<f64>), Failure> {
    let eigen = matrix.self_adjoint_eigen(Side::Upper).map_err(|_| Failure::NoConvergence)?;
    Ok((eigen.S().column_vector().iter().copied().collect(), eigen.U().to_owned()))
}

/// The eigenvalues and the right eigenvectors of any square matrix.
#[inline(never)]
pub fn general_eigen(matrix: MatRef<'_, f64>) -> Result<(Vec<c64>, Mat<c64>), Failure> {
    let eigen = matrix.eigen().map_err(|_| Failure::NoConvergence)?;
    Ok((eigen.S().column_vector().iter().copied().collect(), eigen.U().to_owned()))
}

/// `L⁻¹`, where `L Lᵀ` has this lower triangle. `None` unless that is positive definite.
#[inline(never)]
pub fn whitener(covariance: MatRef<'_, f64>) -> Option<Mat<f64>> {
    let factor = covariance.llt(Side::Lower).ok()?;
    let mut inverse = Mat::identity(covariance.nrows(), covariance.nrows());
    solve_lower_triangular_in_place(factor.L(), inverse.as_mut(), Par::Seq);
    Some(inverse)
}

/// The lowest `count` modes from the eigenvalues `1 / ω²` of `L⁻¹ M L⁻ᵀ`, where `K = L Lᵀ`. Factoring `K`
/// rather than `M` keeps the low modes accurate and allows freedoms without mass, which give no mode.
pub(crate) fn lowest(stiffness: Mat<f64>, mut mass: Mat<f64>, count: usize) -> Result<Modes, Failure> {
    let factor = stiffness.llt(Side::Lower).map_err(|_| Failure::NoConvergence)?;
    drop(stiffness);
    solve_lower_triangular_in_place(factor.L(), mass.as_mut(), Par::Seq);
    let mut reduced = mass.transpose().to_owned();
    drop(mass);
    solve_lower_triangular_in_place(factor.L(), reduced.as_mut(), Par::Seq);
    let (values, vectors) = symmetric_eigen(reduced.as_ref())?;
    let last = values.len() - 1;
    let omega: Vec<f64> = (values.iter().rev().take(count))
        .take_while(|&&value| value > 1e-15 * values[last])
        .map(|value| value.sqrt().recip())
        .collect();
    let mut shapes = Mat::from_fn(values.len(), omega.len(), |row, mode| vectors[(row, last - mode)] * omega[mode]);
    solve_upper_triangular_in_place(factor.L().transpose(), shapes.as_mut(), Par::Seq);
    Ok(Modes { omega, shapes })
}
