//! What a user gives: data, a choice of model, and priors.

use super::characters::Character;
use super::history::{StateSet, read_sets};
use crate::numerics::H;
use serde::{Deserialize, Serialize};

/// One row a species.
#[derive(Clone, Debug, Deserialize)]
pub struct Data {
    pub species: Vec<String>,
    pub state_names: Vec<String>,
    /// The states that each species may be in.
    #[serde(deserialize_with = "read_sets")]
    pub states: Vec<StateSet>,
    pub traits: Vec<Trait>,
    #[serde(default)]
    pub covariates: Vec<Covariate>,
}

/// A known predictor of the traits. A factor comes as a column of 0 and 1 for each later level.
#[derive(Clone, Debug, Deserialize)]
pub struct Covariate {
    pub name: String,
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Trait {
    pub name: String,
    /// The value, or the mean of the specimens.
    #[serde(deserialize_with = "missing_if_nan")]
    pub values: Vec<Option<f64>>,
    /// Known standard errors; empty if there are none.
    pub standard_errors: Vec<f64>,
    /// The specimens behind each value; empty if no species has several.
    pub specimens: Vec<f64>,
    /// The squared deviations of specimens from their species' means, summed.
    pub specimen_squares: f64,
}

fn missing_if_nan<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<Option<f64>>, D::Error> {
    Ok(Vec::<f64>::deserialize(source)?.into_iter().map(|value| (!value.is_nan()).then_some(value)).collect())
}

impl Trait {
    pub fn exact(name: &str, values: Vec<Option<f64>>) -> Self {
        Self {
            name: name.into(),
            values,
            standard_errors: Vec::new(),
            specimens: Vec::new(),
            specimen_squares: 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackgroundKind {
    Constant,
    Ucln,
    Rlc,
    Acln,
    Combined,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullKind {
    #[default]
    None,
    Shared,
    ByState,
}

/// What a state does to the traits' covariance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateChanges {
    #[default]
    Rate,
    TraitRates,
    Covariance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum TransitionKind {
    #[serde(rename = "averaged")]
    Averaged,
    Er,
    Sym,
    Ard,
    /// The history is given, so its process is never sampled or reported.
    #[serde(rename = "painted")]
    Painted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StateEffect {
    /// Every state has its own rate.
    Estimate,
    /// Which states share a rate is a parameter.
    Test,
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Structure {
    pub background: BackgroundKind,
    pub transitions: TransitionKind,
    /// Forbidden transitions, as pairs of states.
    pub forbidden: Vec<[usize; 2]>,
    /// By default, the stationary distribution.
    pub root_frequencies: Option<Vec<f64>>,
    pub state_effect: StateEffect,
    pub correlated: bool,
    /// Whether to ignore both the traits and the tip states.
    pub prior_only: bool,
    pub pull: PullKind,
    pub shared_optimum: bool,
    /// Whether the root is drawn from its state's stationary distribution, not set to its optimum.
    pub stationary_root: bool,
    pub noise: bool,
    /// Empty unless there are several. Each then has its own transitions, and the data's states are
    /// their combinations.
    #[serde(default)]
    pub characters: Vec<Character>,
    #[serde(default)]
    pub state_changes: StateChanges,
}

impl Structure {
    pub fn is_painted(&self) -> bool {
        self.transitions == TransitionKind::Painted
    }

    /// The model of May & Moore (2020).
    pub fn paper(background: BackgroundKind) -> Self {
        Self {
            background,
            transitions: TransitionKind::Averaged,
            forbidden: Vec::new(),
            root_frequencies: None,
            state_effect: StateEffect::Estimate,
            correlated: true,
            prior_only: false,
            pull: PullKind::None,
            shared_optimum: false,
            stationary_root: false,
            noise: false,
            characters: Vec::new(),
            state_changes: StateChanges::Rate,
        }
    }
}

/// The fields are those of R's `musscrat_priors()`, whose help page defines them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Priors {
    pub state_concentration: f64,
    pub trait_concentration: f64,
    pub correlation_concentration: f64,
    pub frequency_concentration: f64,
    pub background_mean: [f64; 2],
    pub background_sd: f64,
    pub expected_transitions: Option<f64>,
    pub transition_sd: f64,
    pub tree_length: Option<f64>,
    pub expected_shifts: f64,
    pub shift_sd: f64,
    pub dependence_probability: f64,
    pub asymmetry_probability: f64,
    pub specimen_variance: [f64; 2],
    pub unit_free: bool,
    pub inherited_sd: f64,
    pub trend_sd: f64,
    pub noise_sd: f64,
    pub half_life: [f64; 2],
    pub optimum: Option<[f64; 2]>,
    pub optimum_sd: f64,
    pub trait_effect_sd: f64,
}

impl Priors {
    /// The priors of May & Moore (2020).
    pub fn paper() -> Self {
        Self {
            state_concentration: 1.0,
            trait_concentration: 1.0,
            correlation_concentration: 1.0,
            frequency_concentration: 1.0,
            background_mean: [1e-3, 10.0],
            background_sd: H,
            expected_transitions: Some(5.0),
            transition_sd: H,
            tree_length: None,
            expected_shifts: 5.0,
            shift_sd: H,
            dependence_probability: 0.5,
            asymmetry_probability: 0.5,
            specimen_variance: [1e-8, 1e4],
            unit_free: false,
            inherited_sd: 1.0,
            trend_sd: 1.5,
            noise_sd: 0.2,
            half_life: [1.0, 1.5],
            optimum: None,
            optimum_sd: 1.0,
            trait_effect_sd: 0.5,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub data: Data,
    pub structure: Structure,
    pub priors: Priors,
}
