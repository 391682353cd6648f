//! What a user should be told about a fit that is otherwise sound.

use super::history::parsimony_count;
use super::moves::AnyMove;
use super::sampler::{Tuning, Workspace};
use super::{TraitModel, rates::Role, state::State};
use crate::Error;
use crate::numerics::random::stream;
use crate::run::Sweep;
use crate::tree::Tree;

/// A posterior piled against a bound has its mean about one sd away, and a free one several.
const PINNED_SDS: f64 = 2.0;
pub const FEWEST_STATES: usize = 30;

/// Which of the `bounds` holds these values in, if either.
pub fn pinning(values: &[f64], bounds: [f64; 2]) -> Option<&'static str> {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
    let sd = (values.iter().map(|value| (value.ln() - mean).powi(2)).sum::<f64>() / count).sqrt();
    let [below, above] = bounds.map(|bound| (bound.ln() - mean).abs());
    (below.min(above) <= PINNED_SDS * sd).then_some(if below < above { "lower" } else { "upper" })
}

/// Whether a count of transitions is far above another.
fn is_far_more(count: f64, than: f64) -> bool {
    count > 2.0 * than + 5.0
}

impl TraitModel {
    /// If the traits have made the histories of these draws far busier than the tips' states and
    /// the prior would alone.
    pub fn note_busy_history(&self, tree: &Tree, states: &[&State]) -> Option<Error> {
        if self.structure.prior_only || self.structure.is_painted() || states.len() < FEWEST_STATES {
            return None;
        }
        let count = |state: &&State| state.history.paths.iter().map(Vec::len).sum::<usize>();
        let mut counts = Vec::from_iter(states.iter().map(count));
        let median = *counts.select_nth_unstable(states.len() / 2).1 as f64;
        let any_root = vec![true; self.n_states()];
        let fewest = parsimony_count(tree, &self.tip_states, &self.process.hops(), &any_root).ok()?;
        let expected =
            is_far_more(median, fewest).then(|| self.transitions_without_traits(tree, states[0]))?;
        let remedy = if self.factors.find(Role::Own).is_none() {
            "Fit again with `background = \"combined\"`, which gives each branch a rate of its own."
        } else {
            "Hold the history to the tips with a smaller `transition_sd` in the priors, and see whether the answer stands."
        };
        let absorbed =
            if self.pull.is_some() { "variation in the traits' rates or optima" } else { "rate variation" };
        is_far_more(median, expected).then(|| {
            Error::new(
                "busy_history",
                format!("The history has about {median:.0} changes of state, where the tips' states alone suggest {expected:.0}. It is absorbing {absorbed} that the model otherwise lacks, which can fake an effect."),
                remedy,
            )
        })
    }

    /// The posterior mean, roughly, given only the tips' states.
    fn transitions_without_traits(&self, tree: &Tree, from: &State) -> f64 {
        const SWEEPS: [u64; 2] = [30, 100];
        let (mut state, mut tuning, rng) = (from.clone(), Tuning::new(self), &mut stream(0, 0));
        tuning.moves.retain(|each| matches!(each, AnyMove::HistoryMove(_) | AnyMove::TransitionRates(_)));
        let (mut work, mut total) = (Workspace::new(self, tree, &state), 0.0);
        for number in 0..SWEEPS[0] + SWEEPS[1] {
            let is_early = number < SWEEPS[0];
            self.sweep(
                tree,
                &mut state,
                &mut tuning,
                &mut work,
                &mut Sweep { rng, power: 0.0, tuning: true, number },
            );
            total += if is_early { 0.0 } else { work.transitions.exposure.n_transitions() };
        }
        total / SWEEPS[1] as f64
    }

    /// `states` are draws from the posterior.
    pub fn notes(&self, states: &[&State]) -> Vec<Error> {
        let mut notes = Vec::new();
        if self.structure.prior_only {
            return notes;
        }
        if self.tied_species > 0 {
            notes.push(Error::new(
                "ties",
                format!(
                    "{} species share trait values with others, and these were taken to be rounded.",
                    self.tied_species
                ),
                "Give `standard_errors` if you know how precise they are; see `?musscrat_ties`.",
            ));
        }
        if states.len() < FEWEST_STATES {
            return notes;
        }
        let mut check = |prior: &str, of: &str, bounds: [f64; 2], value: &dyn Fn(&State) -> f64| {
            let values: Vec<f64> = states.iter().map(|state| value(state)).collect();
            notes.extend(pinning(&values, bounds).map(|side| {
                Error::new(
                    "bound",
                    format!("The posterior of `{prior}`{of} is pressed against the {side} bound of its prior, which can distort the state rates or fake an effect."),
                    format!("Widen `{prior}` in the priors. Those of `musscrat_priors()` take their scale from the data."),
                )
            }));
        };
        check("background_mean", "", self.priors.background_mean, &|state| state.background.mean);
        for (index, each) in
            self.tips.uncertain.iter().enumerate().filter(|(_, each)| each.specimens.is_some())
        {
            let of = format!(" for \"{}\"", self.trait_names[each.column]);
            let variance = |state: &State| state.latent.specimen_variances[index];
            check("specimen_variance", &of, self.priors.specimen_variance, &variance);
        }
        notes
    }
}
