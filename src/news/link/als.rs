//! Weighted textual matrix factorisation by alternating least squares: equation 1 of Li and Ji
//! (2016), after Guo, Li, Ji and Diab (2013).
//!
//! Every update is a ridge regression. The missing cells and λ contribute the same Gram matrix to
//! all rows, so the fixed factor is whitened by it once, and a row with `n` nonzero cells then
//! costs a solve of size `min(n, DIMENSIONS)`.

use nalgebra::{DMatrix, DVector, DVectorView};
use rayon::prelude::*;

/// The nonzero cells of one row, as (column index, TF-IDF value) pairs.
pub type SparseRow = Vec<(u32, f32)>;

/// A matrix with one latent vector per column.
pub type LatentMatrix = DMatrix<f32>;

/// The number of dimensions of a latent vector.
pub const DIMENSIONS: usize = 100;
/// w_m, the weight of a word that does not occur in a text.
const MISSING_WEIGHT: f32 = 0.01;
/// δ, the weight of a link between two texts.
const LINK_WEIGHT: f32 = 3.0;
/// A vector with a smaller norm has no reliable direction and is excluded from links.
const MIN_LINK_NORM: f32 = 1e-3;

/// The sparse text-word matrix to factorize, stored both by text and by word.
pub struct FactorizationProblem {
    texts: Vec<SparseRow>,
    words: Vec<SparseRow>,
    /// λ, the L2 regularization weight.
    regularization: f32,
}

/// The factor matrices P (`words`) and Q (`texts`).
#[derive(Clone)]
pub struct Factors {
    pub words: LatentMatrix,
    pub texts: LatentMatrix,
}

impl FactorizationProblem {
    pub fn new(texts: Vec<SparseRow>, word_count: usize, regularization: f32) -> Self {
        let mut words = vec![SparseRow::new(); word_count];
        for (text_index, cells) in texts.iter().enumerate() {
            for &(word_index, value) in cells {
                words[word_index as usize].push((text_index as u32, value));
            }
        }
        Self { texts, words, regularization }
    }

    /// Returns small random word vectors from a fixed seed, and zero text vectors.
    pub fn initialize_factors(&self) -> Factors {
        let mut rng = fastrand::Rng::with_seed(2013);
        Factors {
            words: LatentMatrix::from_fn(DIMENSIONS, self.words.len(), |_, _| {
                rng.f32() * 0.2 - 0.1
            }),
            texts: LatentMatrix::zeros(DIMENSIONS, self.texts.len()),
        }
    }

    /// Solves for Q, then for P. `links` lists the neighbors of each text and is empty for WTMF.
    pub fn run_iteration(&self, factors: &mut Factors, links: &[Vec<u32>]) {
        let basis = WhitenedBasis::new(&factors.words, self.regularization);
        let norms: Vec<f32> = factors.texts.column_iter().map(|vector| vector.norm()).collect();
        let previous = (!links.is_empty()).then(|| &basis.whitener * &factors.texts);
        factors.texts = basis.solve_rows(self.texts.len(), |text_index| {
            let mut regression = basis.build_regression(&self.texts[text_index]);
            if let Some(previous) = &previous {
                for &neighbor_index in &links[text_index] {
                    let neighbor_index = neighbor_index as usize;
                    regression.add_link(
                        previous.column(neighbor_index),
                        norms[neighbor_index],
                        norms[text_index],
                    );
                }
            }
            regression
        });
        let basis = WhitenedBasis::new(&factors.texts, self.regularization);
        factors.words = basis.solve_rows(self.words.len(), |word_index| {
            basis.build_regression(&self.words[word_index])
        });
    }

    /// Returns the value of the objective function (equation 1).
    pub fn compute_objective(&self, factors: &Factors, links: &[Vec<u32>]) -> f64 {
        let Factors { words, texts } = factors;
        let squared_prediction_sum = (words * words.transpose()).dot(&(texts * texts.transpose()));
        let squared_norm_sum = words.norm_squared() + texts.norm_squared();
        let mut total = f64::from(
            MISSING_WEIGHT * squared_prediction_sum + self.regularization * squared_norm_sum,
        );
        for (index, text) in texts.column_iter().enumerate() {
            for &(word_index, value) in &self.texts[index] {
                let prediction = words.column(word_index as usize).dot(&text);
                total += f64::from(
                    (prediction - value).powi(2) - MISSING_WEIGHT * prediction * prediction,
                );
            }
            let neighbors = links.get(index).into_iter().flatten();
            for neighbor in
                neighbors.map(|&neighbor| neighbor as usize).filter(|&neighbor| neighbor > index)
            {
                let neighbor = texts.column(neighbor);
                let cosine =
                    text.dot(&neighbor) / (text.norm() * neighbor.norm()).max(f32::MIN_POSITIVE);
                total += f64::from(LINK_WEIGHT * (cosine - 1.0).powi(2));
            }
        }
        total
    }
}

/// The fixed factor matrix, whitened for solving the rows of the other factor.
pub struct WhitenedBasis {
    /// The inverse of the Cholesky factor of `w_m F Fᵀ + λI`.
    whitener: DMatrix<f32>,
    whitened: LatentMatrix,
}

impl WhitenedBasis {
    pub fn new(fixed: &LatentMatrix, regularization: f32) -> Self {
        let identity = DMatrix::identity(DIMENSIONS, DIMENSIONS);
        let gram = fixed * fixed.transpose() * MISSING_WEIGHT + &identity * regularization;
        let whitener = gram.cholesky().and_then(|gram| gram.l().solve_lower_triangular(&identity));
        let whitener = whitener.unwrap_or(identity);
        Self { whitened: &whitener * fixed, whitener }
    }

    /// Returns the unit vector of a new text with `cells`, regularized toward the unit vectors in
    /// `neighbors`. Returns `None` if the text has no known word.
    pub fn fold_in_text(
        &self,
        cells: &SparseRow,
        neighbors: &[DVectorView<f32>],
    ) -> Option<DVector<f32>> {
        let mut vector = self.whitener.tr_mul(&self.build_regression(cells).solve_coefficients());
        if !neighbors.is_empty() {
            let mut regression = self.build_regression(cells);
            for neighbor in neighbors {
                regression.add_link((&self.whitener * neighbor).column(0), 1.0, vector.norm());
            }
            vector = self.whitener.tr_mul(&regression.solve_coefficients());
        }
        vector.try_normalize(f32::MIN_POSITIVE)
    }

    fn build_regression(&self, cells: &SparseRow) -> RidgeRegression {
        // A nonzero cell has weight 1, of which the Gram matrix already contributes w_m.
        let scale = (1.0 - MISSING_WEIGHT).sqrt();
        let mut regression = RidgeRegression::default();
        regression.design.reserve(cells.len() * DIMENSIONS);
        for &(column, value) in cells {
            regression.add_observation(self.whitened.column(column as usize), scale, value / scale);
        }
        regression
    }

    fn solve_rows(
        &self,
        row_count: usize,
        build_regression: impl Fn(usize) -> RidgeRegression + Sync,
    ) -> LatentMatrix {
        let mut solved = LatentMatrix::zeros(DIMENSIONS, row_count);
        let columns = solved.as_mut_slice().par_chunks_mut(DIMENSIONS).enumerate();
        columns.for_each(|(index, column)| {
            column.copy_from_slice(build_regression(index).solve_coefficients().as_slice())
        });
        self.whitener.transpose() * solved
    }
}

/// A ridge regression that finds the `y` that minimizes `|Aᵀy - t|² + |y|²`.
#[derive(Default)]
struct RidgeRegression {
    /// The columns of A.
    design: Vec<f32>,
    targets: Vec<f32>,
}

impl RidgeRegression {
    fn add_observation(&mut self, vector: DVectorView<f32>, scale: f32, target: f32) {
        self.design.extend(vector.as_slice().iter().map(|value| value * scale));
        self.targets.push(target);
    }

    /// Adds an observation with a target cosine of 1 to `neighbor`. As in Guo et al., both norms
    /// come from the previous iteration, which makes the term quadratic.
    fn add_link(&mut self, neighbor: DVectorView<f32>, neighbor_norm: f32, text_norm: f32) {
        if neighbor_norm.min(text_norm) >= MIN_LINK_NORM {
            let scale = LINK_WEIGHT.sqrt();
            self.add_observation(neighbor, scale / (neighbor_norm * text_norm), scale);
        }
    }

    fn solve_coefficients(self) -> DVector<f32> {
        let observation_count = self.targets.len();
        let design = DMatrix::from_vec(DIMENSIONS, observation_count, self.design);
        let targets = DVector::from_vec(self.targets);
        let solve_ridge = |gram: DMatrix<f32>, right_hand_side: &DVector<f32>| {
            let size = gram.nrows();
            (gram + DMatrix::identity(size, size))
                .cholesky()
                .map(|gram| gram.solve(right_hand_side))
        };
        let solution = if observation_count < DIMENSIONS {
            solve_ridge(design.transpose() * &design, &targets).map(|dual| &design * dual)
        } else {
            solve_ridge(&design * design.transpose(), &(&design * targets))
        };
        solution.unwrap_or_else(|| DVector::zeros(DIMENSIONS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a problem of twelve texts on two topics of five words each.
    fn build_problem() -> FactorizationProblem {
        let mut rng = fastrand::Rng::with_seed(1);
        let texts = (0..12).map(|text_index| {
            let words = rng.choose_multiple(0..5, 3);
            words.into_iter().map(|word| (word + text_index % 2 * 5, 2.0 + rng.f32())).collect()
        });
        FactorizationProblem::new(texts.collect(), 10, 1.0)
    }

    #[test]
    fn objective_decreases_and_links_increase_cosine() {
        let problem = build_problem();
        let mut links = vec![vec![]; 12];
        (links[0], links[1]) = (vec![1], vec![0]);
        let mut factors = problem.initialize_factors();
        let mut cosines = vec![];
        for links in [&[], &links[..]] {
            let mut previous_objective = problem.compute_objective(&factors, links);
            for _ in 0..3 {
                problem.run_iteration(&mut factors, links);
                let objective = problem.compute_objective(&factors, links);
                assert!(objective < previous_objective, "{objective} after {previous_objective}");
                previous_objective = objective;
            }
            cosines.push(factors.texts.column(0).angle(&factors.texts.column(1)).cos());
        }
        assert!(cosines[1] > cosines[0] + 0.1, "{cosines:?}");
    }

    #[test]
    fn primal_and_dual_solvers_match_normal_equations() {
        let mut rng = fastrand::Rng::with_seed(2);
        let words = LatentMatrix::from_fn(DIMENSIONS, 120, |_, _| rng.f32() - 0.5);
        let basis = WhitenedBasis::new(&words, 2.0);
        for nonzero_count in [7, 110] {
            let cells: SparseRow = (0..nonzero_count).map(|word| (word, 1.0 + rng.f32())).collect();
            let mut weighted = &words * MISSING_WEIGHT;
            let mut right_hand_side = DVector::zeros(DIMENSIONS);
            for &(word, value) in &cells {
                weighted.set_column(word as usize, &words.column(word as usize));
                right_hand_side += words.column(word as usize) * value;
            }
            let normal_matrix =
                weighted * words.transpose() + DMatrix::identity(DIMENSIONS, DIMENSIONS) * 2.0;
            let expected = normal_matrix.lu().solve(&right_hand_side).unwrap().normalize();
            assert!((basis.fold_in_text(&cells, &[]).unwrap() - expected).norm() < 1e-3);
        }
        assert_eq!(basis.fold_in_text(&vec![], &[]), None);
    }
}
