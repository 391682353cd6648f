//! Changing the history one node at a time, with the trait values integrated out.

use super::{path_average, Bridges, History, Stay};
use crate::model::{brownian::Star, sampler::Sampler};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use rand::RngCore;

impl Sampler<'_> {
    /// Detours cost the most, so of several walks only one proposes them.
    pub fn update_history_locally(&mut self) {
        let walks = if self.evidence_is_strong() { 4 } else { 1 };
        (0..walks).for_each(|walk| self.walk_history(walk == 0));
    }

    fn walk_history(&mut self, detours: bool) {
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
            path: &mut work.trial.history.paths[0],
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
                local.change_path(star, 1, detours);
                local.change_path(star, 2, detours);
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
    /// Room for a proposal.
    path: &'a mut Vec<Stay>,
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
        let kept_odds = self.gate(self.chance(nodes, state) / self.chance(nodes, present))?;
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

    /// Proposes a new path between the same ends. A detour through another state is too rare under
    /// the prior to wait for, so one is proposed whenever the traits could make up for that.
    #[inline(always)]
    fn change_path(&mut self, star: &mut Star, arm: usize, detours: bool) {
        let node = star.nodes[arm];
        let ends @ [from, to] = [self.history.state(star.nodes[0]), self.history.state(node)];
        if from == to && !detours {
            return;
        }
        let adding = self.history.paths[node].is_empty();
        let removing = from == to && !adding && self.rng.coin();
        let mut path_odds = 1.0;
        if adding || removing {
            let detour_odds = 0.5 * self.bridges.detour_odds(node, from);
            let Some(kept) = self.gate(if adding { detour_odds } else { detour_odds.recip() }) else {
                return;
            };
            path_odds = kept;
        }
        if removing {
            self.path.clear();
        } else {
            let seed = self.rng.next_u64();
            let seed = if from == to { self.bridges.detour_seed(node, from, seed) } else { seed };
            self.bridges.draw(node, ends, seed, self.path);
            if self.path.is_empty() {
                return;
            }
        }
        let effect = path_average(self.path, to as u8, self.state_rates);
        let mut factors = [1.0; 3];
        factors[arm] = effect / self.effects[node];
        let change = star.scale_branches(factors);
        if self.rng.accepts(self.power * change.log_ratio + path_odds.ln()) {
            star.apply(change);
            self.history.paths[node].clone_from(self.path);
            self.effects[node] = effect;
        }
    }

    /// Prior odds that the traits could not overturn decide whether to try a move at all. If so,
    /// this returns what is left of them.
    #[inline(always)]
    fn gate(&mut self, odds: f64) -> Option<f64> {
        let kept = odds.clamp(self.hopeless, self.hopeless.recip());
        (self.rng.uniform() * kept < odds).then_some(kept)
    }
}
