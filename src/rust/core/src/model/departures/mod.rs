//! How the traits' covariance departs from the shared one, state by state and clade by clade.
//!
//! A departure is a vector that [`CovarianceMap`] turns into a covariance of about the same size,
//! so the size stays with the rates. Each state has an effect, normal with an estimated spread. Where
//! the background rate is inherited, a drift is inherited too: it moves as Brownian motion from
//! fork to fork, has mean zero over the forks, and acts on the two branches below each.

mod covariances;
mod map;

pub use covariances::Covariances;
pub use map::CovarianceMap;

use super::rates::{FactorValues, Factors, Role};
use super::spec::{Spec, StateChanges};
use super::state::State;
use crate::numerics::{Draw, Rng, elementary::sum, lanes::Lanes, rows::Rows};
use crate::tree::Tree;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

/// All empty if the states change only the shared rate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Departures {
    /// State by state. Their mean over the states is zero.
    pub effects: Vec<f64>,
    pub spread: f64,
    /// Inner node by inner node, the standardised change on the branch above it. The root's is idle.
    pub drift: FactorValues,
}

#[derive(Clone, Debug)]
pub struct DepartureModel {
    pub n_traits: usize,
    pub changes_correlations: bool,
    /// The means of the exponential priors on the spreads. Without an inherited rate nothing drifts.
    pub spread_mean: f64,
    pub drift_mean: Option<f64>,
}

/// Orthonormal rows that each sum to zero.
pub fn helmert(size: usize) -> DMatrix<f64> {
    DMatrix::from_fn(size - 1, size, |row, column| {
        let count = (row + 1) as f64;
        let weight = if column <= row { 1.0 } else { -count * f64::from(u8::from(column == row + 1)) };
        weight / (count * (count + 1.0)).sqrt()
    })
}

impl DepartureModel {
    pub fn new(spec: &Spec, factors: &Factors) -> Option<Self> {
        (spec.structure.state_changes != StateChanges::Rate).then(|| Self {
            n_traits: spec.data.traits.len(),
            changes_correlations: spec.structure.state_changes == StateChanges::Covariance,
            spread_mean: spec.priors.trait_effect_sd,
            drift_mean: factors.find(Role::Inherited).map(|place| factors.spread_scales[place]),
        })
    }

    /// Of one departure: contrasts among the traits, then any pairs of traits.
    pub fn dimensions(&self) -> usize {
        let size = self.n_traits;
        size - 1 + if self.changes_correlations { size * (size - 1) / 2 } else { 0 }
    }

    /// The rows of the drift's scores.
    pub fn n_drifting(&self, n_tips: usize) -> usize {
        self.drift_mean.map_or(0, |_| n_tips - 1)
    }

    /// Each state's covariance times its relative rate, where the drift is at its mean.
    pub fn by_state(&self, state: &State) -> Vec<DMatrix<f64>> {
        let mut map = CovarianceMap::new(self);
        map.set_factor(state.covariance.factor());
        let effects = state.departures.effects.chunks_exact(self.dimensions());
        effects.zip(&state.state_rates.rates).map(|(effect, &rate)| map.matrix(effect) * rate).collect()
    }

    /// Each trait's variance under the drift alone, averaged with a weight for each branch.
    pub fn mean_variances(&self, tree: &Tree, state: &State, weights: &[f64]) -> Vec<f64> {
        let (mut covariances, size) = (Covariances::of(self, tree, state), self.n_traits);
        covariances.effects.all_lanes_mut().fill(Lanes::ZERO);
        let mut total = Rows::zeros(size, size);
        for (node, &weight) in weights.iter().enumerate() {
            let row = covariances.row_of(tree, node);
            covariances.provide(row, &[(0, 1.0)]);
            covariances.add(row, &[(0, 1.0)], weight, total.all_lanes_mut());
        }
        (0..size).map(|column| total.row(column)[column] / sum(weights)).collect()
    }

    pub fn draw(&self, n_states: usize, n_tips: usize, rng: &mut Rng) -> Departures {
        let (spread, dimensions) = (self.spread_mean * rng.exponential(), self.dimensions());
        let effects =
            DMatrix::from_fn(dimensions, n_states - 1, |_, _| spread * rng.normal()) * helmert(n_states);
        let drift = FactorValues {
            spread: self.drift_mean.map_or(0.0, |mean| mean * rng.exponential()),
            scores: (0..self.n_drifting(n_tips) * dimensions).map(|_| rng.normal()).collect(),
        };
        Departures { effects: effects.as_slice().to_vec(), spread, drift }
    }
}

impl Departures {
    /// Scales the effects with their spread.
    pub fn set_spread(&mut self, spread: f64) {
        self.effects.iter_mut().for_each(|effect| *effect *= spread / self.spread);
        self.spread = spread;
    }

    /// Writes the drift at each inner node. Without a drift, `out` has one row of zeros.
    fn accumulate_drift(&self, tree: &Tree, dimensions: usize, out: &mut Rows) {
        let count = self.drift.scores.len() / dimensions;
        out.shape(count.max(1), dimensions);
        // A trajectory that diverged leaves NaN in the padding too.
        out.all_lanes_mut().fill(Lanes::ZERO);
        if count == 0 {
            return;
        }
        for (node, parent) in tree.branches_downward().filter(|&(node, _)| !tree.is_tip(node)) {
            let (row, sd) = (node - tree.n_tips(), self.drift.spread * tree.lengths[node].sqrt());
            let (above, here) = out.two_rows_mut(parent - tree.n_tips(), row);
            for ((here, above), score) in
                here.iter_mut().zip(above).zip(&self.drift.scores[row * dimensions..])
            {
                *here = *above + sd * score;
            }
        }
        let width = out.width();
        for block in 0..width {
            let column = || (block..count * width).step_by(width);
            let lanes = out.all_lanes_mut();
            let mean =
                column().skip(1).fold(lanes[block], |sum, cell| sum + lanes[cell]) * (count as f64).recip();
            column().for_each(|cell| lanes[cell] -= mean);
        }
    }
}
