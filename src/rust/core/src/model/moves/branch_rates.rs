//! Each branch's own factor in turn. The joint move does most of the work; these free a chain from
//! corners that a trajectory cannot leave.

use super::{Chain, Move};
use crate::model::likelihood::{Kernel, Star};
use crate::model::{TraitModel, rates::Role};
use crate::numerics::elementary::{exp, ln};
use crate::numerics::{Draw, Rng, lanes::vectorized, rows::columns, steps::Tally};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BranchRates {
    place: usize,
    tally: Tally,
    #[serde(skip)]
    buffers: Vec<f64>,
}

impl Move for BranchRates {
    fn new(model: &TraitModel) -> Option<Self> {
        model.factors.find(Role::Own).map(|place| Self {
            place,
            tally: Tally::default(),
            buffers: Vec::new(),
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        if !chain.sweep.number.is_multiple_of(chain.approximation.single_period) {
            return;
        }
        self.propose_scores(chain);
        let [proposed, factors, hurdles] = columns(&mut self.buffers, chain.tree.n_nodes());
        let (power, rng) = (chain.sweep.power, &mut *chain.sweep.rng);
        chain.likelihood.traverse::<false>(
            #[inline(always)]
            |star, state| {
                let factor = &mut state.background.factors[self.place];
                for arm in [1, 2] {
                    let node = star.nodes()[arm];
                    let mut branches = [1.0; 3];
                    branches[arm] = factors[node];
                    let (log_ratio, change) = star.scale_branches(branches);
                    let accepted = power * log_ratio > hurdles[node];
                    self.tally.count(accepted);
                    if accepted {
                        star.apply(change);
                        factor.scores[node] = proposed[node];
                    }
                }
                if factor.spread > 1.0 {
                    exchange_variances(star, &mut factor.scores, factor.spread, power, rng);
                }
            },
        );
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("branch background rate", self.tally)]
    }
}

/// Where rates differ widely, a large change in the traits belongs to one branch or to its
/// neighbour, and seldom to both. This passes between the two by swapping their variances.
#[inline(always)]
fn exchange_variances(star: &mut impl Star, scores: &mut [f64], spread: f64, power: f64, rng: &mut Rng) {
    let [first, second] = [[1, 2], [1, 2], [0, 1], [0, 2]][rng.index(4)];
    let factor = star.variance(second) / star.variance(first);
    if !factor.is_normal() {
        return;
    }
    let mut branches = [1.0; 3];
    (branches[first], branches[second]) = (factor, factor.recip());
    let (log_ratio, change) = star.scale_branches(branches);
    let (first, second, shift) = (star.nodes()[first], star.nodes()[second], ln(factor) / spread);
    if rng.accepts(power * log_ratio + shift * (scores[second] - scores[first] - shift)) {
        star.apply(change);
        scores[first] += shift;
        scores[second] -= shift;
    }
}

impl BranchRates {
    /// Fills the buffers with each branch's proposed score, the factor on its rate, and the log
    /// likelihood ratio that it must beat. Nothing here waits on the walk, so it all vectorises.
    fn propose_scores<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (n, rng) = (chain.tree.n_nodes(), &mut *chain.sweep.rng);
        let [proposed, factors, hurdles] = columns(&mut self.buffers, n);
        proposed.fill_with(|| rng.normal());
        hurdles.fill_with(|| -rng.exponential());
        // Mostly a fresh draw from the approximation. A short step under the prior frees a rate
        // that it has wrong.
        let (trust, memory) = if rng.index(5) == 0 { (0.0, 0.9) } else { (1.0, -0.3f64) };
        let innovation = (1.0 - memory * memory).sqrt();
        let (state, branches) = chain.likelihood.branches();
        let (spread, scores) =
            (state.background.factors[self.place].spread, &state.background.factors[self.place].scores[..n]);
        let (slopes, curvatures) = (&chain.approximation.slopes[..n], &chain.approximation.curvatures[..n]);
        let (variances, lengths, offsets) =
            (&branches.variances[..n], &chain.tree.lengths[..n], &chain.approximation.offsets[..n]);
        vectorized(
            #[inline(always)]
            || {
                for node in 0..n {
                    let (old, curvature) = (scores[node], trust * curvatures[node]);
                    let centre = if lengths[node] > 0.0 {
                        ln(variances[node] / lengths[node]) - offsets[node] - spread * old
                    } else {
                        0.0
                    };
                    let precision = 1.0 + spread * spread * curvature;
                    let mean = spread * (trust * slopes[node] - curvature * centre) / precision;
                    let (precision, offset) = (0.5 * (1.0 + precision), old - mean);
                    let new_offset = memory * offset + innovation * proposed[node] / precision.sqrt();
                    let new = mean + new_offset;
                    let hastings = 0.5 * precision * (new_offset * new_offset - offset * offset);
                    hurdles[node] -= 0.5 * (old * old - new * new) + hastings;
                    (proposed[node], factors[node]) = (new, exp(spread * (new - old)));
                }
            },
        );
    }
}
