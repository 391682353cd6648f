//! The branches' variances along a trajectory. It leaves the history and the pull alone, so each is
//! its variance at the start times the change in what the trajectory moves.

use crate::model::history::segments;
use crate::model::likelihood::{Kernel, Likelihood};
use crate::model::moves::standardisation::{Scalars, Standardisation};
use crate::numerics::elementary::exp;
use crate::tree::Tree;
use crate::vectorized;

#[derive(Clone, Debug, Default)]
pub struct Variances {
    /// In the kernel's units for its gradient.
    pub values: Vec<f64>,
    /// The share of each that is due to the inherited factor at the branch's lower end.
    pub lower_shares: Vec<f64>,
    /// The part of each that stays as it is; empty until the start has been placed.
    bases: Vec<f64>,
    at_start: Vec<f64>,
    /// On the branches where the state changes.
    stays: Vec<WeightedStay>,
}

#[derive(Clone, Copy, Debug)]
struct WeightedStay {
    node: usize,
    state: usize,
    /// Its share of the branch, and that share less what the pull undoes before the branch ends.
    share: f64,
    weight: f64,
}

impl Variances {
    /// The next placing must be that of the present state.
    pub fn begin<K: Kernel>(&mut self, tree: &Tree, likelihood: &mut Likelihood<K>) {
        likelihood.prepare_gradient(&mut self.values);
        self.bases.clear();
        self.stays.clear();
        self.lower_shares.resize(tree.n_nodes(), 0.5);
        let (regimes, history) = (likelihood.state().regimes(), &likelihood.state().history);
        for (node, path) in history.paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
            let first = self.stays.len();
            for (state, from, to) in segments(path, history.states[node]) {
                let (left, kept) = regimes.forgetting(state, (to - from) * tree.lengths[node]);
                self.stays[first..].iter_mut().for_each(|earlier| earlier.weight *= left * left);
                self.stays.push(WeightedStay { node, state, share: to - from, weight: (to - from) * kept });
            }
        }
    }

    /// After placing. `rates` are the exponentials of the states' log rates.
    pub fn set(&mut self, standardisation: &Standardisation, scalars: &Scalars, rates: &[f64]) {
        if !self.bases.is_empty() {
            return self.multiply(standardisation, scalars, rates);
        }
        self.at_start.clone_from(&self.values);
        self.bases.resize(self.values.len(), 1.0);
        self.multiply(standardisation, scalars, rates);
        for ((base, value), &at_start) in self.bases.iter_mut().zip(&mut self.values).zip(&self.at_start) {
            (*base, *value) = (at_start / *value, at_start);
        }
    }

    /// The standardisation averages logs along a branch, where the model averages rates.
    fn multiply(&mut self, standardisation: &Standardisation, scalars: &Scalars, rates: &[f64]) {
        vectorized!({
            let (n, (centres, level)) = (self.values.len(), standardisation.log_rates(scalars));
            let (bases, centres) = (&self.bases[..n], &centres[..n]);
            if let Some([above, below]) = standardisation.inherited_ends() {
                let (above, below, lower_shares) = (&above[..n], &below[..n], &mut self.lower_shares[..n]);
                for (node, value) in self.values.iter_mut().enumerate() {
                    let step = below[node] - above[node];
                    let growth = exp(step);
                    *value = bases[node] * exp(centres[node] + level - 0.5 * step) * (1.0 + growth);
                    lower_shares[node] = growth / (1.0 + growth);
                }
            } else {
                for (node, value) in self.values.iter_mut().enumerate() {
                    *value = bases[node] * exp(centres[node] + level);
                }
            }
            for stays in self.stays.chunk_by(|a, b| a.node == b.node) {
                let mean_log: f64 = stays.iter().map(|stay| stay.share * scalars.log_rates[stay.state]).sum();
                self.values[stays[0].node] *= weighted_rate(stays, rates) * exp(-mean_log);
            }
        })
    }

    /// Mends the derivatives in the states' log rates for that difference, given those by branch.
    pub fn differentiate(&self, by_branch: &[f64], rates: &[f64], by_state: &mut [f64]) {
        for stays in self.stays.chunk_by(|a, b| a.node == b.node) {
            let per_rate = weighted_rate(stays, rates).recip();
            for stay in stays {
                by_state[stay.state] +=
                    by_branch[stay.node] * (stay.weight * rates[stay.state] * per_rate - stay.share);
            }
        }
    }
}

#[inline(always)]
fn weighted_rate(stays: &[WeightedStay], rates: &[f64]) -> f64 {
    stays.iter().map(|stay| stay.weight * rates[stay.state]).sum()
}
