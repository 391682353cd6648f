//! Redrawing the whole history at once.
//!
//! Each branch gets one path for each pair of end states, and keeps its own for its present pair.
//! Weighting each by how well it fits leaves a choice of node states that pruning makes exactly.

use crate::model::history::{Bridges, History, NodeStates};
use crate::numerics::elementary::exp;
use crate::numerics::lanes::vectorized;
use crate::numerics::{rows::Rows, Draw, Rng};
use crate::tree::Tree;
use rand::RngCore;

/// Keeps a product of weights finite. A path this much better than the present one wins anyway.
const MOST_LOG_FIT: f64 = 150.0;

#[derive(Clone, Debug)]
pub struct Candidates {
    /// Each branch's possible end states, one bit a state.
    ends: Vec<u32>,
    /// Where each branch's candidates begin. They run through the start states for each end state.
    offsets: Vec<usize>,
    seeds: Vec<u64>,
    fits: Vec<f64>,
    weights: Rows,
    /// For each branch, the candidate that its present path stands in for, if any.
    kept: Vec<usize>,
}

/// The parts of a chain that a redraw reads and writes.
pub struct Redraw<'a> {
    pub tree: &'a Tree,
    pub bridges: &'a Bridges,
    pub root: &'a [f64],
    pub node_states: &'a mut NodeStates,
    pub history: &'a mut History,
}

impl Candidates {
    pub fn new(tips: &[u32], n_states: usize) -> Self {
        let mut ends = tips.to_vec();
        ends.resize(2 * tips.len() - 1, (1 << n_states) - 1);
        let mut offsets = vec![0];
        ends.iter().for_each(|ends| {
            offsets.push(offsets[offsets.len() - 1] + ends.count_ones() as usize * n_states)
        });
        let count = offsets[ends.len()];
        Self {
            offsets,
            seeds: vec![0; count],
            fits: vec![0.0; count],
            weights: Rows::zeros(ends.len(), n_states * n_states),
            kept: vec![0; ends.len()],
            ends,
        }
    }

    #[inline(always)]
    fn slot(&self, node: usize, [from, to]: [usize; 2], n: usize) -> usize {
        self.offsets[node] + (self.ends[node] & ((1 << to) - 1)).count_ones() as usize * n + from
    }

    /// `measure` hears a branch, its ends and the seed of its path. `finish` turns what that gave
    /// into log fits beside the present path's, and hears where each branch's candidates begin.
    #[inline(always)]
    pub fn redraw(
        &mut self,
        mut redraw: Redraw,
        mut measure: impl FnMut(usize, [usize; 2], u64) -> f64,
        finish: impl FnOnce(&mut [f64], &[usize]),
        rng: &mut Rng,
    ) {
        let n = redraw.root.len();
        vectorized(
            #[inline(always)]
            || {
                crate::unrolled!(n in [2] => {
                    self.propose(redraw.bridges, &mut measure, n, rng);
                    finish(&mut self.fits, &self.offsets);
                    self.fits.iter_mut().for_each(|fit| *fit = exp(if *fit > MOST_LOG_FIT { MOST_LOG_FIT } else { *fit }));
                    self.weigh(&redraw, n, rng);
                    self.choose(&mut redraw, n, rng);
                })
            },
        );
    }

    #[inline(always)]
    fn propose(
        &mut self,
        bridges: &Bridges,
        measure: &mut impl FnMut(usize, [usize; 2], u64) -> f64,
        n: usize,
        rng: &mut Rng,
    ) {
        let mut slot = 0;
        for (node, &ends) in self.ends.iter().enumerate() {
            for to in (0..n).filter(|to| ends >> to & 1 == 1) {
                for from in 0..n {
                    self.seeds[slot] = rng.next_u64();
                    // The weight of impossible ends is zero whatever their fit, if that is finite.
                    self.fits[slot] = if bridges.chance(node, from, to) > 0.0 {
                        measure(node, [from, to], self.seeds[slot])
                    } else {
                        1.0
                    };
                    slot += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn weigh(&mut self, redraw: &Redraw, n: usize, rng: &mut Rng) {
        for node in 0..self.ends.len() {
            // The present path meets its challenger in a Metropolis step. Without this it could
            // change only when its end states do.
            let present = self.slot(node, redraw.history.ends(redraw.tree, node), n);
            let survives = rng.uniform() >= self.fits[present];
            self.kept[node] = if survives { present } else { usize::MAX };
            self.fits[present] = if survives { 1.0 } else { self.fits[present] };

            let (weights, chances) = (self.weights.row_mut(node), redraw.bridges.chances.row(node));
            let mut slot = self.offsets[node];
            for to in (0..n).filter(|to| self.ends[node] >> to & 1 == 1) {
                for from in 0..n {
                    weights[from * n + to] = chances[from * n + to] * self.fits[slot];
                    slot += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn choose(&self, redraw: &mut Redraw, n: usize, rng: &mut Rng) {
        let (tree, history) = (redraw.tree, &mut *redraw.history);
        if !redraw.node_states.prune(tree, &self.weights, redraw.root).is_finite() {
            return;
        }
        redraw.node_states.draw(tree, &self.weights, redraw.root, &mut history.states, rng);
        for node in 0..self.ends.len() {
            let ends = history.ends(tree, node);
            let slot = self.slot(node, ends, n);
            if slot != self.kept[node] {
                redraw.bridges.draw(node, ends, self.seeds[slot], &mut history.paths[node]);
            }
        }
    }
}
