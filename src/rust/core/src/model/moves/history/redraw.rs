//! Three ways to make the branches independent, so that the whole history can be redrawn at once.

use super::Absorption;
use super::candidates::{Candidates, Redraw};
use crate::model::TraitModel;
use crate::model::history::{Stay, Transitions, segments};
use crate::model::likelihood::{Kernel, Regimes};
use crate::model::moves::Chain;
use crate::model::state::State;
use crate::numerics::elementary::{exp, ln};
use crate::numerics::{Rng, lanes::Lanes};
use crate::tree::Tree;

#[derive(Clone, Debug, Default)]
pub struct Redraws {
    candidates: Option<Candidates>,
    /// Branch by branch.
    fits: Vec<RateFit>,
    /// Candidate by candidate.
    inverses: Vec<f64>,
    path: Vec<Stay>,
    shift: Vec<Lanes>,
}

/// How a branch's log density changes when its state-driven rate is multiplied by `r`:
/// `linear ln r + quadratic ln² r + inverse (1 / r - 1)`.
#[derive(Clone, Copy, Debug, Default)]
struct RateFit {
    linear: f64,
    quadratic: f64,
    inverse: f64,
}

fn candidates<'a>(kept: &'a mut Option<Candidates>, model: &TraitModel) -> &'a mut Candidates {
    kept.get_or_insert_with(|| Candidates::new(&model.tip_states, model.n_states()))
}

impl Redraws {
    /// Without a pull, where a path matters only through its mean rate. `before` has the present ones.
    fn by_rates(
        &mut self,
        (model, tree): (&TraitModel, &Tree),
        (state, before): (&mut State, &[f64]),
        transitions: &mut Transitions,
        rng: &mut Rng,
    ) {
        let (bridges, root, node_states) = transitions.bridges(tree);
        let (rates, Self { fits, inverses, candidates: kept, .. }) = (&state.state_rates.rates, self);
        candidates(kept, model).redraw(
            Redraw { tree, bridges, root, node_states, history: &mut state.history },
            #[inline(always)]
            |node, ends, seed| bridges.average(node, ends, seed, rates) / before[node],
            #[inline(always)]
            |ratios, offsets| {
                inverses.resize(ratios.len(), 0.0);
                for (ratio, inverse) in ratios.iter_mut().zip(inverses.iter_mut()) {
                    (*ratio, *inverse) = (ln(*ratio), ratio.recip() - 1.0);
                }
                for (fit, span) in fits.iter().zip(offsets.windows(2)) {
                    for slot in span[0]..span[1] {
                        ratios[slot] = ratios[slot] * (fit.linear + fit.quadratic * ratios[slot])
                            + fit.inverse * inverses[slot];
                    }
                }
            },
            rng,
        );
    }

    /// Each branch's own factor moves to keep its variance, so the traits notice nothing.
    pub fn holding_variances<K: Kernel>(&mut self, chain: &mut Chain<K>, place: usize) {
        let (lengths, own) = (&chain.tree.lengths, &chain.likelihood.state().background.factors[place]);
        let per_spread = own.spread.recip();
        self.fits.clear();
        self.fits.extend(own.scores.iter().zip(lengths).map(|(score, &length)| {
            let per_spread = if length > 0.0 { per_spread } else { 0.0 };
            RateFit { linear: score * per_spread, quadratic: -0.5 * per_spread * per_spread, inverse: 0.0 }
        }));
        chain.likelihood.change_holding_variances(|state, before| {
            self.by_rates((chain.model, chain.tree), (state, before), chain.transitions, chain.sweep.rng);
            for (node, score) in state.background.factors[place].scores.iter_mut().enumerate() {
                let after = state.history.average(node, &state.state_rates.rates);
                if before[node] != after && lengths[node] > 0.0 {
                    *score -= (after / before[node]).ln() * per_spread;
                }
            }
        });
    }

    /// Given a draw of the trait change on every branch. Only for the unheated likelihood.
    pub fn given_innovations<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let linear = -0.5 * chain.model.n_traits() as f64;
        let fit = |&squares: &f64| {
            if squares.is_finite() {
                RateFit { linear, quadratic: 0.0, inverse: -0.5 * squares }
            } else {
                RateFit::default()
            }
        };
        self.fits.clear();
        self.fits.extend(chain.likelihood.draw_ancestors(chain.sweep.rng).squares.iter().map(fit));
        let (state, branches, _) = chain.likelihood.rates_mut();
        self.by_rates(
            (chain.model, chain.tree),
            (state, &branches.state_driven),
            chain.transitions,
            chain.sweep.rng,
        );
    }

    /// With a pull, given a draw of the traits at every node and the root's state. Only for the
    /// unheated likelihood.
    pub fn given_ancestors<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (model, tree, half_traits) = (chain.model, chain.tree, 0.5 * chain.model.n_traits() as f64);
        chain.likelihood.draw_ancestors(chain.sweep.rng);
        let absorption = Absorption::of(model, chain.likelihood.state(), 1.0);
        let (State { history, state_rates, background, pull, .. }, branches, ancestors) =
            chain.likelihood.rates_mut();
        let (bridges, _, node_states) = chain.transitions.bridges(tree);
        let root: Vec<f64> = (0..model.n_states())
            .map(|state| f64::from(u8::from(state == history.state(tree.root()))))
            .collect();
        let (regimes, Self { path, shift, candidates: kept, .. }) =
            (Regimes { rates: &state_rates.rates, pulls: &pull.rates }, self);
        shift.resize(branches.shifts.width(), Lanes::ZERO);
        let present: Vec<Option<u8>> = history
            .paths
            .iter()
            .zip(&history.states)
            .map(|(path, &end)| path.is_empty().then_some(end))
            .collect();
        candidates(kept, model).redraw(
            Redraw { tree, bridges, root: &root, node_states, history },
            #[inline(always)]
            |node, ends, seed| {
                bridges.draw(node, ends, seed, path);
                if tree.lengths[node] == 0.0 || (path.is_empty() && present[node] == Some(ends[1] as u8)) {
                    return 0.0;
                }
                let (rate, left) =
                    regimes.along(segments(path, ends[1] as u8), tree.lengths[node], &branches.optima, shift);
                let (above, below) =
                    (ancestors.values.lanes(tree.parent(node)), ancestors.values.lanes(node));
                let mut squares = Lanes::ZERO;
                for ((&above, &below), &shift) in above.iter().zip(below).zip(shift.iter()) {
                    let innovation = below - above * left - shift;
                    squares += innovation * innovation;
                }
                let (mut log_change, mut log_fit) =
                    (ln(rate / branches.state_driven[node]), 0.5 * ancestors.squares[node]);
                if let Some(absorption) = absorption {
                    log_fit +=
                        absorption.shift(background.factors[absorption.place].scores[node], log_change).1;
                    log_change *= 1.0 - absorption.share;
                }
                log_fit
                    - half_traits * log_change
                    - 0.5 * squares.sum() * exp(-log_change) / branches.variances[node]
            },
            |_, _| (),
            chain.sweep.rng,
        );
        let Some(absorption) = absorption else { return };
        for (node, score) in background.factors[absorption.place].scores.iter_mut().enumerate() {
            let (path, end) = (&history.paths[node], history.states[node]);
            if tree.lengths[node] > 0.0 && !(path.is_empty() && present[node] == Some(end)) {
                let (rate, _) =
                    regimes.along(segments(path, end), tree.lengths[node], &branches.optima, shift);
                *score += absorption.shift(*score, ln(rate / branches.state_driven[node])).0;
            }
        }
    }
}
