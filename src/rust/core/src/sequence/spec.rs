//! What a user gives, and the model that is built from it.

use super::SequenceModel;
use super::data::{ANY_BASE, Alignment, Clade, Clades, PackedSites, Patterns};
use super::prior::{LogNormal, TreePrior};
use super::substitution::Form;
use crate::numerics::H;
use crate::{Error, Result};
use serde::Deserialize;

/// Species times site patterns. At worst a chain then takes 256 bytes for each, in messages.
const MOST_CELLS: usize = 10_000_000;

/// The fields are those of R's `sequence_model()`, whose help page defines them.
#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub species: Vec<String>,
    pub alignments: Vec<Alignment>,
    /// One for each alignment.
    pub forms: Vec<Form>,
    pub relaxed_clock: bool,
    /// The ends of the prior's central 95%, which are equal for a fixed age.
    pub root_age: Vec<f64>,
    pub sampling_fraction: f64,
    pub constraints: Vec<Clade>,
    pub starting_clades: Vec<Clade>,
    /// Whether to use the priors of May & Moore (2020) in place of ones that carry no unit.
    pub paper_priors: bool,
}

impl Spec {
    fn tree_prior(&self) -> TreePrior {
        const NORMAL_975: f64 = 1.959_963_984_540_054;
        let (low, high) = (self.root_age[0].ln(), self.root_age[1].ln());
        let root_age = LogNormal { log_mean: 0.5 * (low + high), log_sd: 0.5 * (high - low) / NORMAL_975 };
        let age = root_age.log_mean.exp();
        // The net rate at which two lineages grow to the whole clade in the time available.
        let growth = (self.species.len() as f64 / self.sampling_fraction / 2.0).ln() / age;
        let (least_clock_mean, most_clock_mean, log_sd) =
            if self.paper_priors { (1e-3, 10.0, H) } else { (1e-6 / age, 100.0 / age, 2.0 * H) };
        TreePrior {
            relaxed_clock: self.relaxed_clock,
            least_clock_mean,
            most_clock_mean,
            root_age,
            branching: LogNormal { log_mean: growth.ln() - 0.5 * log_sd * log_sd, log_sd },
            sampling_fraction: self.sampling_fraction,
            given_tips: !self.paper_priors,
        }
    }
}

impl SequenceModel {
    pub fn new(spec: &Spec) -> Result<Self> {
        let n_tips = spec.species.len();
        let fits = spec.alignments.iter().all(|alignment| alignment.sequences.len() == n_tips);
        if n_tips < 3 || !fits || spec.alignments.is_empty() || spec.forms.len() != spec.alignments.len() {
            return Err(Error::new(
                "alignment",
                "The sequence model is incomplete.",
                "Make it with sequence_model(), from three or more species.",
            ));
        }
        let subsets = spec.alignments.iter().map(Patterns::new).collect::<Result<Vec<_>>>()?;
        let n_patterns: usize = subsets.iter().map(|subset| subset.counts.len()).sum();
        if n_tips * n_patterns > MOST_CELLS {
            return Err(Error::new(
                "limit",
                format!(
                    "{n_tips} species times {n_patterns} distinct sites is over the limit of 10 million."
                ),
                "Use fewer genes or fewer species, or infer the trees elsewhere and give a sample of them.",
            ));
        }
        let n_sites: f64 = subsets.iter().map(Patterns::n_sites).sum();
        let weight = |subset: &Patterns| match spec.paper_priors {
            true => 1.0 / subsets.len() as f64,
            false => subset.n_sites() / n_sites,
        };
        let known = |subset: &Patterns| subset.total_base_counts().iter().sum::<f64>() / n_tips as f64;
        Ok(Self {
            species: spec.species.clone(),
            forms: spec.forms.clone(),
            rate_weights: subsets.iter().map(weight).collect(),
            known_sites: subsets.iter().map(known).collect(),
            sites: PackedSites::new(&subsets, n_tips),
            prior: spec.tree_prior(),
            constraints: Clades::new(&spec.constraints, &spec.species)?,
            starting_clades: Clades::new(
                spec.constraints.iter().chain(&spec.starting_clades),
                &spec.species,
            )?,
            subsets,
            prior_only: false,
        })
    }

    /// If `prior_only`, every base becomes unknown. The priors keep what they took from the data.
    pub fn ignoring_data(mut self, prior_only: bool) -> Self {
        if prior_only {
            for subset in &mut self.subsets {
                subset.counts = vec![subset.counts.iter().sum()];
                subset.bases.fill(vec![ANY_BASE]);
            }
            self.known_sites.fill(0.0);
            self.sites = PackedSites::new(&self.subsets, self.species.len());
        }
        Self { prior_only, ..self }
    }
}
