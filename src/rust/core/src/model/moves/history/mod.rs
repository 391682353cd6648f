//! The updates of the history, and when each is worth running.

mod blind;
mod candidates;
mod local;
mod near_root;
mod redraw;

pub use near_root::propose_near_root;

use super::{Chain, Move};
use crate::model::{TraitModel, likelihood::Kernel, rates::Role, state::State};
use crate::numerics::steps::Tally;
use serde::{Deserialize, Serialize};

/// Warm-up begins with histories that ignore the traits. A history fitted to the starting rates
/// could lock them in place, in a mode of no weight that the chain would never leave.
pub const BLIND_SWEEPS: u64 = 24;

const STRONG_EVIDENCE: f64 = 10.0;
/// Below this, over the whole tree, the traits often accept a history that ignored them.
const FAINT_EVIDENCE: f64 = 20.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HistoryMove {
    pub(super) blind: blind::Blind,
    pub(super) local: local::Local,
    /// Whether the chain starts where the survey found weight, and so needs no blind sweeps.
    #[serde(default)]
    pub starts_fitted: bool,
    #[serde(skip)]
    pub(super) redraw: redraw::Redraws,
}

/// The log likelihood that a contrast gains, on average, by being in the right state.
fn evidence_of_state<K: Kernel>(chain: &Chain<K>) -> f64 {
    chain.sweep.power * chain.model.n_traits() as f64 * chain.likelihood.state().state_rates.evidence()
}

pub fn evidence_is_strong<K: Kernel>(chain: &Chain<K>) -> bool {
    evidence_of_state(chain) > STRONG_EVIDENCE
}

/// How a branch's own factor takes back a change in its state-driven rate.
#[derive(Clone, Copy)]
struct Absorption {
    place: usize,
    spread: f64,
    /// Of the change in the log rate. It is near 1 where the factor has more room than the traits
    /// leave the variance.
    share: f64,
}

impl Absorption {
    fn of(model: &TraitModel, state: &State, power: f64) -> Option<Self> {
        model.factors.find(Role::Own).map(|place| {
            let spread = state.background.factors[place].spread;
            let room = spread * spread * 0.5 * power * model.n_traits() as f64;
            Self { place, spread, share: room / (1.0 + room) }
        })
    }

    /// The change in a score, and in its log prior, when the state-driven rate changes.
    #[inline(always)]
    fn shift(self, score: f64, log_change: f64) -> (f64, f64) {
        let shift = -self.share * log_change / self.spread;
        (shift, -shift * (score + 0.5 * shift))
    }
}

impl HistoryMove {
    /// For a chain that passes through nearly equal rates, where it can shed a busy history at once.
    pub fn update_widely<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        if evidence_of_state(chain) * (chain.model.n_tips() as f64) < FAINT_EVIDENCE {
            self.blind.redraw_all(chain, true);
        }
        self.update(chain);
    }
}

impl Move for HistoryMove {
    fn new(model: &TraitModel) -> Option<Self> {
        (!model.structure.is_painted()).then(Self::default)
    }

    /// The choices here look only at parameters that these updates leave alone.
    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (model, state, power, number) =
            (chain.model, chain.likelihood.state(), chain.sweep.power, chain.sweep.number);
        let state_matters = state.state_rates.differ()
            || K::IS_DENSE
            || model.pull.as_ref().is_some_and(|pull| pull.optima_differ || pull.n_rates > 1);
        if (chain.sweep.tuning && number < BLIND_SWEEPS && !self.starts_fitted)
            || power == 0.0
            || !state_matters
        {
            self.blind.redraw_all(chain, false);
        } else if K::IS_DENSE {
            self.local.update(chain);
            if self.blind.is_promising(chain) {
                self.blind.redraw_all(chain, true);
            }
        } else if model.pull.is_some() && model.n_traits() == 1 && !model.structure.noise && power == 1.0 {
            // One exact trait ties a branch only loosely to the ancestors that were drawn for it.
            self.redraw.given_ancestors(chain);
            if number % 4 == 0 {
                self.local.update(chain);
            }
        } else if model.pull.is_some() {
            self.local.update(chain);
            if power < 1.0 {
                self.blind.redraw_all(chain, true);
            } else if number % 2 == 0 {
                self.redraw.given_ancestors(chain);
            } else if self.blind.is_promising(chain) {
                self.blind.redraw_all(chain, true);
            }
        } else if let Some(absorption) = Absorption::of(model, state, power).filter(|each| each.share > 0.5) {
            self.redraw.holding_variances(chain, absorption.place);
            if number % 8 == 0 {
                self.local.update(chain);
            }
        } else {
            // Strong evidence ties short branches to the trait changes that were drawn for them,
            // so then the moves that integrate those out do most of the work.
            let strong = evidence_is_strong(chain);
            self.local.update(chain);
            if power < 1.0 {
                self.blind.redraw_all(chain, true);
            } else if !strong || number % 4 == 0 {
                self.redraw.given_innovations(chain);
            }
        }
    }

    fn update_again<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.local.update(chain);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![
            ("node state", self.local.tally),
            ("transition rate", self.blind.steps.iter().map(|step| step.tally).sum()),
        ]
    }
}
