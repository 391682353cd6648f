//! The parameters, and a proposal for those that the branches depend on.

use super::covariance::Covariance;
use super::departures::Departures;
use super::history::{History, Process};
use super::likelihood::Regimes;
use super::pull::Pull;
use super::rates::Background;
use super::state_rates::StateRates;
use super::tips::Latent;
use serde::{Deserialize, Serialize};
use std::mem::swap;

/// Every parameter but the tree, in the sampler's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub history: History,
    /// For each character.
    pub process: Vec<Process>,
    pub state_rates: StateRates,
    pub background: Background,
    pub covariance: Covariance,
    #[serde(default)]
    pub departures: Departures,
    pub latent: Latent,
    pub pull: Pull,
    pub noise: Noise,
    /// Covariate by covariate, the slope of each trait.
    pub slopes: Vec<f64>,
}

/// Empty in a model without noise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Noise {
    pub sds: Vec<f64>,
    /// Tip by tip, the traits without their noise.
    pub true_values: Vec<f64>,
}

impl Noise {
    pub fn mean_sd(&self) -> f64 {
        self.sds.iter().sum::<f64>() / self.sds.len().max(1) as f64
    }
}

impl State {
    #[inline(always)]
    pub fn regimes(&self) -> Regimes<'_> {
        Regimes { rates: &self.state_rates.rates, pulls: &self.pull.rates }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub state_rates: StateRates,
    pub background: Background,
    pub pull: Pull,
    /// The mean of the traits' noise sds, which keep their proportions.
    pub noise_sd: f64,
    history: History,
    has_history: bool,
}

impl Proposal {
    /// Starts from no change.
    pub fn begin(&mut self, state: &State) {
        self.state_rates.copy_from(&state.state_rates);
        self.background.copy_from(&state.background);
        self.pull.copy_from(&state.pull);
        (self.noise_sd, self.has_history) = (state.noise.mean_sd(), false);
    }

    /// A copy of the present history, which becomes part of the proposal.
    pub fn new_history(&mut self, state: &State) -> &mut History {
        self.has_history = true;
        self.history.copy_from(&state.history);
        &mut self.history
    }

    #[inline(always)]
    pub fn history<'a>(&'a self, state: &'a State) -> &'a History {
        if self.has_history { &self.history } else { &state.history }
    }

    #[inline(always)]
    pub fn regimes(&self) -> Regimes<'_> {
        Regimes { rates: &self.state_rates.rates, pulls: &self.pull.rates }
    }

    pub fn exchange(&mut self, state: &mut State) {
        swap(&mut self.state_rates, &mut state.state_rates);
        swap(&mut self.background, &mut state.background);
        swap(&mut self.pull, &mut state.pull);
        if self.has_history {
            swap(&mut self.history, &mut state.history);
        }
        let factor = self.noise_sd / state.noise.mean_sd();
        state.noise.sds.iter_mut().for_each(|sd| *sd *= factor);
    }
}
