//! The MuSSCRat model of a discrete character and continuous traits, on a tree that it is handed.
//!
//! Each part owns its state, its prior and its updates. [`sampler`] puts them in order.

pub mod archive;
pub mod background;
pub mod brownian;
mod carry;
pub mod covariance;
mod effort;
pub mod evidence;
mod fixed_tree;
pub mod history;
#[cfg(test)]
mod invariance;
pub(crate) mod notes;
mod overall_rate;
mod report;
pub mod sampler;
pub mod scales;
pub mod simulate;
pub mod spec;
mod start;
pub mod state_rates;
pub mod stored;
pub mod tips;

pub use fixed_tree::FixedTree;

use crate::tree::Tree;
use crate::{Error, Result};
use background::BackgroundModel;
use history::{Generator, ProcessModel};
use scales::Scales;
use serde::{Deserialize, Serialize};
use spec::{BackgroundKind, Priors, Spec, Structure};
use tips::{observations, ties, Tips};

/// The data and the priors, in the sampler's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraitModel {
    pub structure: Structure,
    pub priors: Priors,
    pub process: ProcessModel,
    pub tips: Tips,
    /// The states that each tip may be in, one bit a state.
    pub tip_states: Vec<u32>,
    pub state_names: Vec<String>,
    pub trait_names: Vec<String>,
    /// The species whose values were treated as rounded.
    pub tied_species: usize,
}

impl TraitModel {
    /// `rows` gives each tip's row in the data.
    pub fn new(spec: &Spec, scales: &Scales, tree: &Tree, rows: &[usize]) -> Result<Self> {
        let (data, structure) = (&spec.data, spec.structure.clone());
        let n_states = data.state_names.len();
        let mut priors = spec.priors.clone();
        priors.background_mean = priors.background_mean.map(|bound| bound / scales.time);
        priors.background_sd *=
            scales.time.powf(background::model_of(structure.background).spread_time_power().unwrap_or(0.0));
        let mean_rate = scales.expected_transitions / scales.tree_length;
        check_priors_suit_tree(&priors, &structure, mean_rate, tree)?;

        let mut observations = observations::gather(tree, rows, data)?;
        let tied_species = ties::blur(tree, &mut observations).len();
        let mut tips = Tips::new(observations, data, &scales.traits);
        let mut tip_states: Vec<u32> = rows.iter().map(|&row| data.states[row]).collect();
        if structure.prior_only {
            tips.uncertain.clear();
            tip_states.fill((1 << n_states) - 1);
        }
        Ok(Self {
            process: ProcessModel::new(n_states, &structure, &priors, mean_rate)?,
            structure,
            priors,
            tips,
            tip_states,
            state_names: data.state_names.clone(),
            trait_names: data.traits.iter().map(|column| column.name.clone()).collect(),
            tied_species,
        })
    }

    pub fn n_nodes(&self) -> usize {
        2 * self.tip_states.len() - 1
    }

    pub fn n_states(&self) -> usize {
        self.state_names.len()
    }

    pub fn n_traits(&self) -> usize {
        self.trait_names.len()
    }

    pub fn background(&self) -> &'static dyn BackgroundModel {
        background::model_of(self.structure.background)
    }

    fn allows_mean(&self, mean: f64) -> bool {
        (self.priors.background_mean[0]..=self.priors.background_mean[1]).contains(&mean)
    }

    fn clamp_mean(&self, mean: f64) -> f64 {
        mean.clamp(self.priors.background_mean[0], self.priors.background_mean[1])
    }
}

fn check_priors_suit_tree(priors: &Priors, structure: &Structure, mean_rate: f64, tree: &Tree) -> Result<()> {
    // The prior must have room to spread before it meets the cut-off.
    let fastest = Generator::speed_limit(tree) / 5.0;
    if mean_rate > fastest {
        let [expected, most] = [mean_rate, fastest].map(|rate| rate * tree.total_length());
        return Err(Error::new(
            "limit",
            format!("The prior expects {expected:.1e} transitions, and this tree's limit is {most:.0}."),
            "Lower `expected_transitions`. With so many, the tips say nothing about the states' history.",
        ));
    }
    let branches = tree.lengths.iter().filter(|&&length| length > 0.0).count();
    if structure.background == BackgroundKind::Rlc && priors.expected_shifts >= branches as f64 {
        return Err(Error::new(
            "argument",
            format!(
                "The prior expects {} rate shifts, but the tree has only {branches} branches.",
                priors.expected_shifts
            ),
            "Lower `expected_shifts`.",
        ));
    }
    Ok(())
}
