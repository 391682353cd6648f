//! Redrawing the whole history at once.
//!
//! Each branch gets one path for each pair of end states, and keeps its own for its present pair.
//! Weighting each by how well it fits leaves a choice of node states that pruning makes exactly.
//!
//! With many states most pairs are hopeless, so each node first draws a shortlist: its present state,
//! and each other with a chance that follows its probability given the tips. Dividing a state's
//! weight by that chance makes up for the draw.

use crate::model::history::{Bridges, History, MOST_STATES, NodeStates, StateSet, all_states, members};
use crate::numerics::elementary::exp;
use crate::numerics::lanes::vectorized;
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use rand::Rng as _;

/// Keeps a product of weights finite. A path this much better than the present one wins anyway.
const MOST_LOG_FIT: f64 = 150.0;
/// With more states than this, nodes have shortlists.
const FEW_STATES: usize = 3;
/// A state's chance of a place on one, over its probability; and the places that go to long shots.
const GENEROSITY: f64 = 8.0;
const LONG_SHOTS: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Candidates {
    tips: Vec<StateSet>,
    /// The states on offer at each node and, for a shortlist, the chance that each had of a place.
    ends: Vec<StateSet>,
    listing_chances: Vec<f64>,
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
    pub fn new(tips: &[StateSet], n_states: usize) -> Self {
        let mut ends = tips.to_vec();
        ends.resize(2 * tips.len() - 1, all_states(n_states));
        Self {
            tips: tips.to_vec(),
            listing_chances: Vec::new(),
            offsets: Vec::new(),
            seeds: Vec::new(),
            fits: Vec::new(),
            weights: Rows::zeros(ends.len(), n_states * n_states),
            kept: vec![0; ends.len()],
            ends,
        }
    }

    /// The states on offer at the top of a branch.
    #[inline(always)]
    fn starts(&self, tree: &Tree, node: usize, n: usize) -> StateSet {
        if n > FEW_STATES { self.ends[tree.parent(node)] } else { all_states(n) }
    }

    #[inline(always)]
    fn slot(&self, tree: &Tree, node: usize, [from, to]: [usize; 2], n: usize) -> usize {
        let rank = |set: StateSet, state: usize| (set & ((1 << state) - 1)).count_ones() as usize;
        let starts = self.starts(tree, node, n);
        self.offsets[node] + rank(self.ends[node], to) * starts.count_ones() as usize + rank(starts, from)
    }

    /// False if the tips' states have no probability that a float can hold.
    fn draw_shortlists(&mut self, redraw: &mut Redraw, rng: &mut Rng) -> bool {
        let (tree, chances, n) = (redraw.tree, &redraw.bridges.chances, redraw.root.len());
        if !redraw.node_states.prune(tree, chances, redraw.root).is_finite() {
            return false;
        }
        redraw.node_states.marginals(tree, chances, redraw.root, &mut self.listing_chances);
        let least = LONG_SHOTS / n as f64;
        for (node, chances) in self.listing_chances.chunks_exact_mut(n).enumerate() {
            self.ends[node] = 1 << redraw.history.states[node];
            for state in members(self.tips.get(node).copied().unwrap_or(all_states(n))) {
                chances[state] = (GENEROSITY * chances[state]).clamp(least, 1.0);
                self.ends[node] |= StateSet::from(rng.uniform() < chances[state]) << state;
            }
        }
        true
    }

    fn make_room(&mut self, tree: &Tree, n: usize) {
        let mut count = 0;
        self.offsets.clear();
        for node in 0..self.ends.len() {
            self.offsets.push(count);
            count += (self.ends[node].count_ones() * self.starts(tree, node, n).count_ones()) as usize;
        }
        self.offsets.push(count);
        self.seeds.resize(count, 0);
        self.fits.resize(count, 0.0);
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
        if n > FEW_STATES && !self.draw_shortlists(&mut redraw, rng) {
            return;
        }
        if n > FEW_STATES || self.offsets.is_empty() {
            self.make_room(redraw.tree, n);
        }
        vectorized(
            #[inline(always)]
            || {
                crate::unrolled!(n in [2] => {
                    self.propose(&redraw, &mut measure, n, rng);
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
        &Redraw { tree, bridges, .. }: &Redraw,
        measure: &mut impl FnMut(usize, [usize; 2], u64) -> f64,
        n: usize,
        rng: &mut Rng,
    ) {
        let mut slot = 0;
        for (node, &ends) in self.ends.iter().enumerate() {
            for to in members(ends) {
                for from in members(self.starts(tree, node, n)) {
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
            let present = self.slot(redraw.tree, node, redraw.history.ends(redraw.tree, node), n);
            let survives = rng.uniform() >= self.fits[present];
            self.kept[node] = if survives { present } else { usize::MAX };
            self.fits[present] = if survives { 1.0 } else { self.fits[present] };

            let (starts, chances) = (self.starts(redraw.tree, node, n), redraw.bridges.chances.row(node));
            let mut slot = self.offsets[node];
            for to in members(self.ends[node]) {
                let (scale, weights) = (self.per_listing_chance(node, to, n), self.weights.row_mut(node));
                for from in members(starts) {
                    // A weight that is not a number would outlast this redraw.
                    weights[from * n + to] = (chances[from * n + to] * self.fits[slot] * scale).max(0.0);
                    slot += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn per_listing_chance(&self, node: usize, state: usize, n: usize) -> f64 {
        if n > FEW_STATES { exp(-self.listing_chances[node * n + state].ln()) } else { 1.0 }
    }

    #[inline(always)]
    fn choose(&self, redraw: &mut Redraw, n: usize, rng: &mut Rng) {
        let (tree, history) = (redraw.tree, &mut *redraw.history);
        let root = &mut [0.0; MOST_STATES][..n];
        for state in members(self.ends[tree.root()]) {
            root[state] = redraw.root[state] * self.per_listing_chance(tree.root(), state, n);
        }
        if !redraw.node_states.prune_among(tree, &self.weights, root, |node| self.ends[node]).is_finite() {
            return;
        }
        redraw.node_states.draw(tree, &self.weights, root, &mut history.states, rng);
        for node in 0..self.ends.len() {
            let ends = history.ends(tree, node);
            let slot = self.slot(tree, node, ends, n);
            if slot != self.kept[node] {
                redraw.bridges.draw(node, ends, self.seeds[slot], &mut history.paths[node]);
            }
        }
    }
}
