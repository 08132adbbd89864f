use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::supernodal::SupernodalLdltRef;
use faer::sparse::linalg::cholesky::{
    LdltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, Mat, MatRef, Par, Side};

use crate::{Failure, Modes, dense, lanczos};

/// The most numbers in the factor of the stiffness matrix (1.6 GB).
const MAX_FACTOR: usize = 200_000_000;
/// The most numbers in the mode shapes. The iteration holds about four times as many.
const MAX_SHAPES: usize = 40_000_000;
const MAX_MODES: usize = 4_000;
const MAX_DENSE: usize = 5_000;

/// A term of the stiffness and mass matrices. Terms at one place add up; both triangles are given.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: u32,
    pub column: u32,
    pub stiffness: f64,
    pub mass: f64,
}

/// A stiffness and a mass matrix on one sparse pattern, with the stiffness factored.
pub struct Pencil {
    pattern: SymbolicSparseColMat<usize>,
    stiffness: Vec<f64>,
    mass: Vec<f64>,
    symbolic: SymbolicCholesky<usize>,
    factor: Vec<f64>,
}

impl Pencil {
    pub fn new(size: usize, mut entries: Vec<Entry>) -> Result<Pencil, Failure> {
        entries.extend((0..size as u32).map(|at| Entry { row: at, column: at, stiffness: 0.0, mass: 0.0 }));
        entries.sort_by_key(|entry| (entry.column, entry.row));
        let (mut starts, mut rows) = (vec![0; size + 1], Vec::new());
        let (mut stiffness, mut mass) = (Vec::new(), Vec::new());
        for terms in entries.chunk_by(|a, b| (a.column, a.row) == (b.column, b.row)) {
            rows.push(terms[0].row as usize);
            starts[terms[0].column as usize + 1] = rows.len();
            stiffness.push(terms.iter().map(|term| term.stiffness).sum());
            mass.push(terms.iter().map(|term| term.mass).sum());
        }
        drop(entries);
        let pattern = SymbolicSparseColMat::new_checked(size, size, starts, None, rows);
        let symbolic =
            factorize_symbolic_cholesky(pattern.as_ref(), Side::Upper, SymmetricOrdering::Amd, Default::default());
        let symbolic = symbolic.ok().filter(|symbolic| symbolic.len_val() <= MAX_FACTOR).ok_or(Failure::TooLarge)?;
        let mut pencil = Pencil { pattern, stiffness, mass, symbolic, factor: Vec::new() };
        let (factor, pivots) = pencil.factorise(&pencil.stiffness);
        if let Some(at) = pivots.iter().position(|pivot| !pivot.is_normal() || *pivot < 0.0) {
            return Err(Failure::Singular(pencil.symbolic.perm().map_or(at, |order| order.arrays().0[at])));
        }
        pencil.factor = factor;
        Ok(pencil)
    }

    pub fn size(&self) -> usize {
        self.pattern.ncols()
    }

    /// The `L D Lᵀ` factor of the matrix with these values, and `D` in the order of elimination. A pivot
    /// of zero ends the factorisation and is the last that can be trusted.
    fn factorise(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut factor = vec![0.0; self.symbolic.len_val()];
        let mut memory =
            MemBuffer::new(self.symbolic.factorize_numeric_ldlt_scratch::<f64>(Par::Seq, Default::default()));
        let _ = self.symbolic.factorize_numeric_ldlt(
            &mut factor,
            SparseColMatRef::new(self.pattern.as_ref(), values),
            Side::Upper,
            Default::default(),
            Par::Seq,
            MemStack::new(&mut memory),
            Default::default(),
        );
        let pivots = match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(columns) => {
                columns.col_ptr()[..self.size()].iter().map(|&start| factor[start]).collect()
            }
            SymbolicCholeskyRaw::Supernodal(blocks) => (0..blocks.n_supernodes())
                .map(|at| SupernodalLdltRef::new(blocks, &factor).supernode(at).val())
                .flat_map(|block| (0..block.ncols()).map(move |at| block[(at, at)]))
                .collect(),
        };
        (factor, pivots)
    }

    /// How many modes lie below `omega` (rad/s): the negative pivots of `K - ω² M`, by Sylvester's law of inertia.
    pub fn count_below(&self, omega: f64) -> usize {
        let shifted: Vec<f64> = self.stiffness.iter().zip(&self.mass).map(|(k, m)| k - omega * omega * m).collect();
        self.factorise(&shifted).1.iter().filter(|&&pivot| pivot < 0.0).count()
    }

    /// The static deflections under `forces`, both `[degree of freedom, load case]`.
    pub fn deflect(&self, mut forces: Mat<f64>) -> Mat<f64> {
        let mut memory = MemBuffer::new(self.symbolic.solve_in_place_scratch::<f64>(forces.ncols(), Par::Seq));
        let factor = LdltRef::new(&self.symbolic, &self.factor);
        factor.solve_in_place_with_conj(Conj::No, forces.as_mut(), Par::Seq, MemStack::new(&mut memory));
        forces
    }

    fn times(&self, values: &[f64], vectors: &Mat<f64>) -> Mat<f64> {
        let (starts, rows) = (self.pattern.col_ptr(), self.pattern.row_idx());
        let mut result = Mat::zeros(self.size(), vectors.ncols());
        for column in 0..vectors.ncols() {
            let vector = vectors.col_as_slice(column);
            for (sum, span) in result.col_as_slice_mut(column).iter_mut().zip(starts.windows(2)) {
                let terms = rows[span[0]..span[1]].iter().zip(&values[span[0]..span[1]]);
                *sum = terms.map(|(&row, value)| value * vector[row]).sum();
            }
        }
        result
    }

    pub(crate) fn mass_times(&self, vectors: &Mat<f64>) -> Mat<f64> {
        self.times(&self.mass, vectors)
    }

    /// Whether so many modes, or residual vectors, stay within the limits on memory.
    pub fn has_room_for(&self, shapes: usize) -> bool {
        shapes <= MAX_MODES && shapes * self.size() <= MAX_SHAPES
    }

    /// The lowest `count` modes, or all if there are fewer. `proceed` is asked now and then.
    pub fn lowest(&self, count: usize, proceed: &dyn Fn() -> bool) -> Result<Modes, Failure> {
        let count = count.min(self.size());
        if !self.has_room_for(count) {
            return Err(Failure::TooLarge);
        }
        let small = self.size() <= MAX_DENSE;
        if !small || 5 * count + 100 < self.size() {
            match lanczos::lowest(self, count, proceed) {
                Err(Failure::NoConvergence) if small => {}
                result => return result,
            }
        }
        let full = |values: &[f64]| SparseColMatRef::new(self.pattern.as_ref(), values).to_dense();
        dense::lowest(full(&self.stiffness), full(&self.mass), count)
    }

    /// Adds residual vectors: the part of the static deflection under `forces` that `modes` leave out,
    /// made into further modes by the Rayleigh-Ritz method. They stand for all the higher modes, and make
    /// the static response to these forces, and by reciprocity at these places, exact.
    pub fn enrich(&self, modes: Modes, mut forces: Mat<f64>) -> Result<Modes, Failure> {
        let (known, count) = (modes.shapes.as_ref(), modes.omega.len());
        if count == self.size() {
            return Ok(modes);
        }
        // Taking the modes out of the forces, not only out of the deflections, avoids cancellation.
        let carried = dense::product(known, dense::product(known.transpose(), forces.as_ref()).as_ref());
        forces -= self.mass_times(&carried);
        let mut rest = self.deflect(forces);
        for _ in 0..2 {
            self.remove(known, &mut rest);
            rest = self.normalise(&rest, true)?.0;
            if rest.ncols() == 0 {
                return Ok(modes);
            }
        }
        let reduced = dense::product(rest.transpose(), self.times(&self.stiffness, &rest).as_ref());
        let (squares, mixes) = dense::symmetric_eigen(reduced.as_ref())?;
        let added = dense::product(rest.as_ref(), mixes.as_ref());
        let shape = |row, mode| if mode < count { known[(row, mode)] } else { added[(row, mode - count)] };
        let shapes = Mat::from_fn(self.size(), count + squares.len(), shape);
        Ok(Modes { omega: modes.omega.iter().copied().chain(squares.into_iter().map(f64::sqrt)).collect(), shapes })
    }

    /// Takes the mass-orthonormal `basis` out of `vectors`, and gives how much of each was taken.
    pub(crate) fn remove(&self, basis: MatRef<'_, f64>, vectors: &mut Mat<f64>) -> Mat<f64> {
        let shares = dense::product(basis.transpose(), self.mass_times(vectors).as_ref());
        dense::multiply_add(vectors.as_mut(), -1.0, basis, shares.as_ref());
        shares
    }

    /// Mass-orthonormal vectors that span the same space, and the Gram matrix of the given ones.
    /// Directions that are lost in rounding are dropped if `prune`, and otherwise left short.
    pub(crate) fn normalise(&self, vectors: &Mat<f64>, prune: bool) -> Result<(Mat<f64>, Mat<f64>), Failure> {
        const LOST: f64 = 1e-12;
        let gram = dense::product(vectors.transpose(), self.mass_times(vectors).as_ref());
        let size = gram.nrows();
        let scale: Vec<f64> = (0..size).map(|at| gram[(at, at)].max(1e-200).sqrt().recip()).collect();
        let scaled = Mat::from_fn(size, size, |i, j| gram[(i, j)] * scale[i] * scale[j]);
        let (values, axes) = dense::symmetric_eigen(scaled.as_ref())?;
        let first = if prune { values.partition_point(|&value| value < LOST) } else { 0 };
        let mix = Mat::from_fn(size, size - first, |i, j| {
            scale[i] * axes[(i, first + j)] / values[first + j].max(LOST).sqrt()
        });
        Ok((dense::product(vectors.as_ref(), mix.as_ref()), gram))
    }
}
