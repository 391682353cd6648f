//! Changing the history one node at a time, with the trait values integrated out.

use super::{Absorption, evidence_is_strong, evidence_of_state};
use crate::model::history::{Bridges, History, Stay};
use crate::model::likelihood::{Kernel, Regimes, Star};
use crate::model::moves::Chain;
use crate::model::state::State;
use crate::numerics::{Draw, Rng, elementary::ln, steps::Tally};
use crate::tree::Tree;
use rand::Rng as _;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Local {
    pub tally: Tally,
    #[serde(skip)]
    paths: [Vec<Stay>; 3],
}

impl Local {
    /// Detours cost the most, so of several walks only one proposes them.
    pub fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let walks = if evidence_is_strong(chain) { 4 } else { 1 };
        (0..walks).for_each(|walk| self.walk(chain, walk == 0));
    }

    fn walk<K: Kernel>(&mut self, chain: &mut Chain<K>, detours: bool) {
        let (model, tree, power, has_pull) =
            (chain.model, chain.tree, chain.sweep.power, chain.model.pull.is_some());
        let hopeless = (0.1 * (-evidence_of_state(chain)).exp()).max(1e-4);
        let absorption = Absorption::of(model, chain.likelihood.state(), power).filter(|_| has_pull);
        let (bridges, root, _) = chain.transitions.bridges(tree);
        let mut walker = Walker {
            tree,
            bridges,
            root,
            paths: &mut self.paths,
            absorption,
            power,
            hopeless,
            rng: chain.sweep.rng,
        };
        chain.likelihood.traverse::<false>(
            #[inline(always)]
            |star, state| {
                // The root starts from its state's optimum, which no star can change.
                if (!has_pull || star.nodes()[0] != tree.root())
                    && let Some(accepted) = walker.change_node(star, state)
                {
                    self.tally.count(accepted);
                }
                walker.change_path(star, state, 1, detours);
                walker.change_path(star, state, 2, detours);
            },
        );
    }
}

struct Walker<'a> {
    tree: &'a Tree,
    bridges: &'a Bridges,
    root: &'a [f64],
    /// The proposal, arm by arm.
    paths: &'a mut [Vec<Stay>; 3],
    absorption: Option<Absorption>,
    power: f64,
    /// Prior odds below which a change of state is seldom worth trying.
    hopeless: f64,
    rng: &'a mut Rng,
}

impl Walker<'_> {
    /// The end states of a star's branches if its centre were in `state`.
    #[inline(always)]
    fn ends(&self, history: &History, [node, left, right]: [usize; 3], state: usize) -> [[usize; 2]; 3] {
        let above = if node == self.tree.root() { state } else { history.state(self.tree.parent(node)) };
        [[above, state], [state, history.state(left)], [state, history.state(right)]]
    }

    #[inline(always)]
    fn chance(&self, history: &History, nodes: [usize; 3], state: usize) -> f64 {
        let mut chance = if nodes[0] == self.tree.root() { self.root[state] } else { 1.0 };
        for (node, [from, to]) in nodes.into_iter().zip(self.ends(history, nodes, state)) {
            chance *= self.bridges.chance(node, from, to);
        }
        chance
    }

    /// Decides on the proposed paths of the arms that have an end state in `ends`.
    #[inline(always)]
    fn decide(
        &mut self,
        star: &mut impl Star,
        state: &mut State,
        ends: [Option<usize>; 3],
        mut log_odds: f64,
    ) -> bool {
        let (nodes, mut shifts) = (star.nodes(), [0.0; 3]);
        let path = |arm: usize| ends[arm].map(|end| (&self.paths[arm][..], end as u8));
        let regimes = Regimes { rates: &state.state_rates.rates, pulls: &state.pull.rates };
        let (log_ratio, change) = star.change_paths(
            &regimes,
            [path(0), path(1), path(2)],
            #[inline(always)]
            |arm, ratio| {
                let Some(absorption) = self.absorption else { return ratio };
                let log_prior_ratio;
                (shifts[arm], log_prior_ratio) = absorption
                    .shift(state.background.factors[absorption.place].scores[nodes[arm]], ratio.ln());
                log_odds += log_prior_ratio;
                ratio * (absorption.spread * shifts[arm]).exp()
            },
        );
        let accepted = self.rng.accepts(self.power * log_ratio + log_odds);
        if accepted {
            star.apply(change);
            for arm in (0..3).filter(|&arm| ends[arm].is_some()) {
                state.history.paths[nodes[arm]].clone_from(&self.paths[arm]);
                if let Some(absorption) = self.absorption {
                    state.background.factors[absorption.place].scores[nodes[arm]] += shifts[arm];
                }
            }
        }
        accepted
    }

    /// Proposes another state for the centre, with new paths on its three branches.
    #[inline(always)]
    fn change_node(&mut self, star: &mut impl Star, state: &mut State) -> Option<bool> {
        let (nodes, history) = (star.nodes(), &state.history);
        let (present, other) = (history.state(nodes[0]), self.rng.index(self.root.len() - 1));
        let proposed = other + usize::from(other >= present);
        let kept_odds =
            self.gate(self.chance(history, nodes, proposed) / self.chance(history, nodes, present))?;
        let ends = self.ends(history, nodes, proposed);
        for arm in 0..3 {
            self.bridges.draw(nodes[arm], ends[arm], self.rng.next_u64(), &mut self.paths[arm]);
        }
        let accepted =
            self.decide(star, state, [Some(ends[0][1]), Some(ends[1][1]), Some(ends[2][1])], ln(kept_odds));
        if accepted {
            state.history.states[nodes[0]] = proposed as u8;
        }
        Some(accepted)
    }

    /// Proposes a new path between the same ends. A detour through another state is too rare under
    /// the prior to wait for, so one is proposed whenever the traits could make up for that.
    #[inline(always)]
    fn change_path(&mut self, star: &mut impl Star, state: &mut State, arm: usize, detours: bool) {
        let node = star.nodes()[arm];
        let ends @ [from, to] = [state.history.state(star.nodes()[0]), state.history.state(node)];
        if from == to && !detours {
            return;
        }
        let adding = state.history.paths[node].is_empty();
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
            self.paths[arm].clear();
        } else {
            let seed = self.rng.next_u64();
            let seed = if from == to { self.bridges.detour_seed(node, from, seed) } else { seed };
            self.bridges.draw(node, ends, seed, &mut self.paths[arm]);
            if self.paths[arm].is_empty() {
                return;
            }
        }
        let mut arms = [None; 3];
        arms[arm] = Some(to);
        self.decide(star, state, arms, ln(path_odds));
    }

    /// Prior odds that the traits could not overturn decide whether to try a move at all. If so,
    /// this returns what is left of them.
    #[inline(always)]
    fn gate(&mut self, odds: f64) -> Option<f64> {
        let kept = odds.clamp(self.hopeless, self.hopeless.recip());
        (self.rng.uniform() * kept < odds).then_some(kept)
    }
}
