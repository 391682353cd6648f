//! Changing the history one node at a time, with the trait values integrated out.

use super::{Bridges, History};
use crate::model::{brownian::Star, sampler::Sampler};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use rand::RngCore;

impl Sampler<'_> {
    pub fn update_history_locally(&mut self) {
        self.freshen_messages();
        let hopeless = (0.1 * (-self.evidence_of_state()).exp()).max(1e-4);
        let work = &mut *self.work;
        let mut local = Local {
            tree: self.tree,
            bridges: &work.bridges,
            root: &work.generator.root,
            state_rates: &self.state.state_rates.rates,
            history: &mut self.state.history,
            effects: &mut work.branches.effects,
            power: self.sweep.power,
            hopeless,
            rng: self.sweep.rng,
        };
        let tally = &mut self.tuning.node_moves;
        work.tour.walk(
            self.tree,
            &mut work.messages,
            &mut work.branches.variances,
            #[inline(always)]
            |star| {
                if let Some(accepted) = local.change_node(star) {
                    tally.count(accepted);
                }
                local.change_path(star, 1);
                local.change_path(star, 2);
            },
        );
        work.contrasts = None;
    }
}

struct Local<'a> {
    tree: &'a Tree,
    bridges: &'a Bridges,
    root: &'a [f64],
    state_rates: &'a [f64],
    history: &'a mut History,
    effects: &'a mut [f64],
    power: f64,
    /// Prior odds below which a change of state is seldom worth trying.
    hopeless: f64,
    rng: &'a mut Rng,
}

impl Local<'_> {
    /// The end states of a star's branches if its centre were in `state`.
    #[inline(always)]
    fn ends(&self, [node, left, right]: [usize; 3], state: usize) -> [[usize; 2]; 3] {
        let above = if node == self.tree.root() { state } else { self.history.state(self.tree.parent(node)) };
        [[above, state], [state, self.history.state(left)], [state, self.history.state(right)]]
    }

    #[inline(always)]
    fn chance(&self, nodes: [usize; 3], state: usize) -> f64 {
        let mut chance = if nodes[0] == self.tree.root() { self.root[state] } else { 1.0 };
        for (node, [from, to]) in nodes.into_iter().zip(self.ends(nodes, state)) {
            chance *= self.bridges.chance(node, from, to);
        }
        chance
    }

    /// Proposes another state for the centre, with new paths on its three branches.
    #[inline(always)]
    fn change_node(&mut self, star: &mut Star) -> Option<bool> {
        let (nodes, present) = (star.nodes, self.history.state(star.nodes[0]));
        let other = self.rng.index(self.root.len() - 1);
        let state = other + usize::from(other >= present);
        // Odds that the traits could not overturn decide whether to try at all.
        let odds = self.chance(nodes, state) / self.chance(nodes, present);
        let kept_odds = odds.clamp(self.hopeless, self.hopeless.recip());
        let gate = odds / kept_odds;
        if self.rng.uniform() >= gate {
            return None;
        }
        let ends = self.ends(nodes, state);
        let (mut seeds, mut effects, mut factors) = ([0; 3], [0.0; 3], [0.0; 3]);
        for arm in 0..3 {
            seeds[arm] = self.rng.next_u64();
            effects[arm] = self.bridges.effect(nodes[arm], ends[arm], seeds[arm], self.state_rates);
            factors[arm] = effects[arm] / self.effects[nodes[arm]];
        }
        let change = star.scale_branches(factors);
        let accepted = self.rng.accepts(self.power * change.log_ratio + kept_odds.ln());
        if accepted {
            star.apply(change);
            self.history.states[nodes[0]] = state as u8;
            for arm in 0..3 {
                self.bridges.draw(nodes[arm], ends[arm], seeds[arm], &mut self.history.paths[nodes[arm]]);
                self.effects[nodes[arm]] = effects[arm];
            }
        }
        Some(accepted)
    }

    /// Proposes a new path between the same ends.
    #[inline(always)]
    fn change_path(&mut self, star: &mut Star, arm: usize) {
        let (node, seed) = (star.nodes[arm], self.rng.next_u64());
        let ends = [self.history.state(star.nodes[0]), self.history.state(node)];
        let effect = self.bridges.effect(node, ends, seed, self.state_rates);
        if effect == self.effects[node] {
            return;
        }
        let mut factors = [1.0; 3];
        factors[arm] = effect / self.effects[node];
        let change = star.scale_branches(factors);
        if self.rng.accepts(self.power * change.log_ratio) {
            star.apply(change);
            self.bridges.draw(node, ends, seed, &mut self.history.paths[node]);
            self.effects[node] = effect;
        }
    }
}
