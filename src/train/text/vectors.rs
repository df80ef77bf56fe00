//! Word vectors and their dimensionality reduction.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVectorView};

pub type Matrix = DMatrix<f32>;

/// Dense vectors, keyed by folded word.
pub struct WordVectors {
    pub words: Vec<String>,
    /// One column for each entry of `words`.
    pub matrix: Matrix,
    column_indices: HashMap<String, usize>,
}

impl WordVectors {
    pub fn new(words: Vec<String>, matrix: Matrix) -> Self {
        let column_indices = words.iter().cloned().zip(0..).collect();
        Self { words, matrix, column_indices }
    }

    pub fn get_vector(&self, word: &str) -> Option<DVectorView<'_, f32>> {
        self.column_indices.get(word).map(|&column| self.matrix.column(column))
    }
}

/// Projects the columns of `matrix` onto its first `component_count` principal axes and normalizes
/// them to length 1. Each axis is scaled by variance^-0.25, so the leading axes do not dominate.
pub fn project_onto_principal_axes(mut matrix: Matrix, component_count: usize) -> Matrix {
    let mean = matrix.column_mean();
    matrix.column_iter_mut().for_each(|mut column| column -= &mean);
    let covariance = &matrix * matrix.transpose();
    // Subspace iteration finds the leading axes without decomposing the whole covariance.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut basis = Matrix::from_fn(matrix.nrows(), component_count, |_, _| rng.f32() - 0.5);
    for _ in 0..8 {
        basis = (&covariance * basis).qr().q();
    }
    let eigen = (basis.transpose() * &covariance * &basis).symmetric_eigen();
    let scales = eigen.eigenvalues.map(|variance| variance.max(1e-6).powf(-0.25));
    let axes = basis * eigen.eigenvectors * Matrix::from_diagonal(&scales);
    let mut reduced = axes.transpose() * matrix;
    reduced.column_iter_mut().for_each(|mut column| _ = column.try_normalize_mut(1e-9));
    reduced
}
