//! Known errors in a form that whitening can carry.
//!
//! Rates mix slowly given true values that are mostly their own invention. So a value's whole
//! variance, of noise and error, is split into a part that is a weight for its tip times a variance
//! for its trait, and a rest. Only the rest is drawn, and the likelihood integrates the first out.
//! With one trait, or errors in proportion to each other, there is no rest.

use super::Tips;
use super::observations::combine;
use crate::model::{TraitModel, state::State};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;

/// Errors matter if they could explain the gap between the two sides of this share of the forks.
const BLURRED_FORKS: f64 = 0.4;

#[derive(Clone, Debug)]
pub struct SharedErrors {
    pub sds: Vec<f64>,
    pub weights: Vec<f64>,
    /// The true values with that part of their error, less their covariates' part.
    pub values: Rows,
}

impl Tips {
    /// Tip by tip, what the observations say of each value: a mean, and a variance that is infinite
    /// where they say nothing.
    fn measurements(&self, specimen_variances: &[f64]) -> Vec<(f64, f64)> {
        let n_traits = self.units.len();
        let variance = |cell: usize| if self.has_data[cell / n_traits] { 0.0 } else { f64::INFINITY };
        let mut all =
            Vec::from_iter(self.values.iter().enumerate().map(|(cell, &mean)| (mean, variance(cell))));
        for (each, &specimen_variance) in self.uncertain.iter().zip(specimen_variances) {
            for cell in &each.cells {
                all[cell.tip * n_traits + each.column] =
                    combine(&cell.observations, specimen_variance).unwrap_or((0.0, f64::INFINITY));
            }
        }
        all
    }

    pub fn errors_matter(&self, tree: &Tree, specimen_bounds: [f64; 2]) -> bool {
        let mut below = self.measurements(&self.first_guess(specimen_bounds).specimen_variances);
        let (n_traits, mut blurred, mut count) = (self.units.len(), 0.0, 0.0);
        below.resize(tree.n_nodes() * n_traits, (0.0, 0.0));
        for (fork, column) in tree.forks().iter().flat_map(|fork| (0..n_traits).map(move |each| (fork, each)))
        {
            let [node, left, right] = fork.nodes().map(|node| node * n_traits + column);
            let ((a, of_a), (b, of_b)) = (below[left], below[right]);
            if (of_a + of_b).is_finite() {
                count += 1.0;
                blurred += f64::from(u8::from((a - b).powi(2) < 4.0 * (of_a + of_b)));
            }
            below[node] = if of_a.is_finite() { below[left] } else { below[right] };
        }
        blurred > BLURRED_FORKS * count
    }
}

impl SharedErrors {
    /// Given the true values. The split depends only on the noise and the specimens' variance.
    pub fn draw(model: &TraitModel, state: &State, rng: &mut Rng) -> Self {
        let (n_traits, mut seen) =
            (model.n_traits(), model.tips.measurements(&state.latent.specimen_variances));
        seen.iter_mut()
            .zip(state.noise.sds.iter().cycle())
            .for_each(|((_, variance), sd)| *variance += sd * sd);
        let median = |column: usize| {
            let variances = seen.iter().skip(column).step_by(n_traits).map(|&(_, variance)| variance);
            let mut finite = Vec::from_iter(variances.filter(|variance| variance.is_finite()));
            let middle = finite.len() / 2;
            if finite.is_empty() { 0.0 } else { *finite.select_nth_unstable_by(middle, f64::total_cmp).1 }
        };
        let (usual, mut values) =
            (Vec::from_iter((0..n_traits).map(median)), Rows::zeros(model.n_tips(), n_traits));
        model.fill_tips(state, false, &mut values);
        let mut blur = |(tip, seen): (usize, &[(f64, f64)])| {
            let ratios = seen.iter().zip(&usual).map(|((_, variance), usual)| variance / usual);
            let weight = ratios.filter(|ratio| ratio.is_finite()).reduce(f64::min).unwrap_or(0.0);
            for (column, (value, &(mean, variance))) in values.row_mut(tip).iter_mut().zip(seen).enumerate() {
                let shared = weight * usual[column];
                if shared > 0.0 {
                    let (gain, error) =
                        (shared / variance, mean - model.covariate_part(state, tip, column) - *value);
                    *value += gain * error + (shared * (1.0 - gain)).max(0.0).sqrt() * rng.normal();
                }
            }
            weight
        };
        let weights = seen.chunks_exact(n_traits).enumerate().map(&mut blur).collect();
        Self { sds: usual.iter().map(|variance| variance.sqrt()).collect(), weights, values }
    }
}
