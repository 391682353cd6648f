//! What a user should be told about a fit that is otherwise sound.

use super::{state::State, TraitModel};
use crate::Error;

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

impl TraitModel {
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
