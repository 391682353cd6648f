//! Principal components of a table with holes, by NIPALS.

use super::moments::{mean, variance};
use nalgebra::{DMatrix, DVector};

const MOST_ROUNDS: usize = 2000;

pub struct Components {
    /// A column for each component. Its largest loading is positive.
    pub loadings: DMatrix<f64>,
    pub scores: DMatrix<f64>,
    /// The share of the observed variance that each explains.
    pub shares: Vec<f64>,
}

/// `table` is by column, with NaN for a hole. Columns are centred and scaled first. Fewer than
/// `most` components come back if nothing is left to explain.
pub fn principal_components(table: &[f64], n_rows: usize, most: usize) -> Components {
    let mut residuals = DMatrix::from_column_slice(n_rows, table.len() / n_rows.max(1), table);
    for mut column in residuals.column_iter_mut() {
        let known: Vec<f64> = column.iter().copied().filter(|value| value.is_finite()).collect();
        let (centre, spread) = (mean(&known), variance(&known).sqrt());
        column.apply(|value| *value = (*value - centre) / spread);
    }
    let observed = residuals.map(|value| f64::from(value.is_finite()));
    residuals.apply(|value| *value = if value.is_finite() { *value } else { 0.0 });
    let total = residuals.norm_squared();
    let (mut loadings, mut scores, mut shares) = (Vec::new(), Vec::new(), Vec::new());
    while shares.len() < most && residuals.norm_squared() > 1e-12 * total {
        let (loading, score) = leading_component(&residuals, &observed);
        let before = residuals.norm_squared();
        residuals -= (&score * loading.transpose()).component_mul(&observed);
        shares.push((before - residuals.norm_squared()) / total);
        loadings.extend(&loading);
        scores.extend(&score);
    }
    Components {
        loadings: DMatrix::from_vec(residuals.ncols(), shares.len(), loadings),
        scores: DMatrix::from_vec(n_rows, shares.len(), scores),
        shares,
    }
}

fn leading_component(table: &DMatrix<f64>, observed: &DMatrix<f64>) -> (DVector<f64>, DVector<f64>) {
    let ratio = |sum: f64, weight: f64| if weight > 0.0 { sum / weight } else { 0.0 };
    // A single column as the start could be at right angles to the answer; an uneven mix is not.
    let mut score = table * DVector::from_fn(table.ncols(), |column, _| 1.0 / (column as f64 + 2.0).ln());
    let mut loading = DVector::zeros(table.ncols());
    for _ in 0..MOST_ROUNDS {
        let next = table.tr_mul(&score).zip_map(&observed.tr_mul(&score.map(|t| t * t)), ratio).normalize();
        score = (table * &next).zip_map(&(observed * next.map(|p| p * p)), ratio);
        if (std::mem::replace(&mut loading, next) - &loading).norm() < 1e-10 {
            break;
        }
    }
    let sign = loading[loading.iamax()].signum();
    (loading * sign, score * sign)
}
