//! The MuSSCRat model of a discrete character and continuous traits, on a tree that it is handed.
//!
//! | Part | Owns |
//! | --- | --- |
//! | [`characters`], [`history`], [`state_rates`], [`rates`], [`covariance`], [`departures`], [`pull`], [`tips`] | Parameters and priors |
//! | [`likelihood`] | The kernels, and all that is cached of them |
//! | `moves` | The updates, each with its tuning and buffers |
//! | [`sampler`] | A sweep |

pub mod archive;
pub mod characters;
pub mod covariance;
pub mod departures;
pub mod evidence;
mod fixed_tree;
pub mod history;
pub mod likelihood;
mod moves;
pub(crate) mod notes;
pub mod pull;
pub mod rates;
pub mod regression;
mod report;
pub mod sampler;
pub mod scales;
pub mod simulate;
pub mod spec;
mod start;
pub mod state;
pub mod state_rates;
pub mod stored;
pub mod tips;
mod tree_change;

pub use fixed_tree::FixedTree;

use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use crate::{Error, Result};
use characters::{Character, Labels};
use departures::{DepartureModel, Departures};
use history::{Generator, History, JointProcess, StateSet, all_states};
use pull::PullModel;
use rates::{Factors, Role};
use scales::Scales;
use spec::{BackgroundKind, Covariate, Priors, Spec, Structure};
use state::State;
use tips::{Tips, observations, ties};

/// Noise can explain all the variance, so with it the log of the background mean has a normal prior
/// between its bounds, with this sd: a factor of ten.
const MEAN_LOG_SD: f64 = std::f64::consts::LN_10;

/// A covariate at each tip, centred and divided by its standard deviation.
#[derive(Clone, Debug)]
pub struct ScaledCovariate {
    pub name: String,
    pub values: Vec<f64>,
    pub sd: f64,
}

/// The data and the priors, in the sampler's units.
#[derive(Clone, Debug)]
pub struct TraitModel {
    pub structure: Structure,
    pub priors: Priors,
    pub process: JointProcess,
    /// For each character.
    pub labels: Vec<Labels>,
    pub factors: Factors,
    pub pull: Option<PullModel>,
    pub departures: Option<DepartureModel>,
    pub tips: Tips,
    /// Whether the moves of the rates and the history integrate known errors out.
    pub integrates_errors: bool,
    pub covariates: Vec<ScaledCovariate>,
    /// The states that each tip may be in, one bit a state.
    pub tip_states: Vec<StateSet>,
    /// The history, if it is given.
    pub painted: Option<History>,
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
        let (characters, mean_rates) =
            (Character::list(&structure, &data.state_names)?, scales.transition_rates());
        check_priors_suit_tree(&priors, &structure, mean_rates.iter().sum(), tree)?;

        let mut observations = observations::gather(tree, rows, data)?;
        let tied_species = ties::blur(tree, &mut observations).len();
        let mut tips = Tips::new(observations, data, &scales.traits);
        if structure.noise {
            check_noise_suits_traits(&priors, &tips, data)?;
        }
        let mut tip_states: Vec<StateSet> = rows.iter().map(|&row| data.states[row]).collect();
        if structure.prior_only {
            tips.uncertain.clear();
            tip_states.fill(all_states(n_states));
        }
        let factors = Factors::new(structure.background, &priors, scales.time, scales.height(spec, tree));
        let departures = DepartureModel::new(spec, &factors);
        // The dense kernel does so anyway, and with errors a shift must prune its whole clade again.
        let can_integrate = departures.is_none() && factors.find(Role::Shifts).is_none();
        Ok(Self {
            integrates_errors: can_integrate && tips.errors_matter(tree, priors.specimen_variance),
            process: JointProcess::new(&characters, &priors, &mean_rates)?,
            labels: characters.iter().map(Character::labels).collect(),
            departures,
            factors,
            pull: PullModel::new(spec, scales, &tips, tree)?,
            covariates: data
                .covariates
                .iter()
                .map(|each| ScaledCovariate::new(each, rows, &tips.has_data))
                .collect(),
            structure,
            priors,
            tips,
            tip_states,
            painted: None,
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

    /// Each character's number with each of its own states.
    pub fn own_states(&self) -> impl Iterator<Item = (usize, usize)> {
        let characters = self.process.each.iter().enumerate();
        characters.flat_map(|(character, each)| (0..each.n_states).map(move |state| (character, state)))
    }

    pub fn n_traits(&self) -> usize {
        self.trait_names.len()
    }

    pub fn n_tips(&self) -> usize {
        self.tip_states.len()
    }

    /// The rows of [`pull::Pull::optima`].
    pub fn n_optima(&self) -> usize {
        self.pull.as_ref().map_or(0, |_| self.n_states())
    }

    /// The terms of each trait's likelihood. A flat prior on the root takes one away.
    pub fn n_contrasts(&self) -> f64 {
        self.tips.contrasts() + f64::from(u8::from(self.pull.is_some()))
    }

    /// Whether the faster kernel serves.
    pub fn is_brownian(&self) -> bool {
        self.pull.is_none() && !self.structure.noise && self.departures.is_none() && !self.integrates_errors
    }

    fn draw_departures(&self, rng: &mut Rng) -> Departures {
        self.departures
            .as_ref()
            .map(|each| each.draw(self.n_states(), self.n_tips(), rng))
            .unwrap_or_default()
    }

    /// What the covariates add to a trait at a tip.
    pub fn covariate_part(&self, state: &State, tip: usize, column: usize) -> f64 {
        let slopes = state.slopes.iter().skip(column).step_by(self.n_traits());
        self.covariates.iter().zip(slopes).map(|(covariate, slope)| covariate.values[tip] * slope).sum()
    }

    /// Writes the tips' values less their covariates' part, `with_noise` or without.
    pub fn fill_tips(&self, state: &State, with_noise: bool, rows: &mut Rows) {
        let is_true = self.structure.noise && !with_noise;
        let values = if is_true { &state.noise.true_values } else { &self.tips.values };
        for (tip, values) in values.chunks_exact(self.n_traits()).enumerate() {
            rows.row_mut(tip).copy_from_slice(values);
        }
        if !is_true {
            self.tips.fill_latent(&state.latent, rows);
        }
        for tip in (0..self.n_tips()).filter(|_| !self.covariates.is_empty()) {
            let values = rows.row_mut(tip).iter_mut().enumerate();
            values.for_each(|(column, value)| *value -= self.covariate_part(state, tip, column));
        }
    }

    /// The inverse of [`TraitModel::fill_tips`] without noise.
    fn take_true_values(&self, rows: &Rows, state: &mut State) {
        if !self.structure.noise {
            for (index, each) in self.tips.uncertain.iter().enumerate() {
                for (place, cell) in each.cells.iter().enumerate() {
                    state.latent.values[index][place] =
                        rows.row(cell.tip)[each.column] + self.covariate_part(state, cell.tip, each.column);
                }
            }
            return;
        }
        for tip in (0..self.n_tips()).filter(|&tip| self.tips.has_data[tip]) {
            let first = tip * self.n_traits();
            state.noise.true_values[first..][..self.n_traits()].copy_from_slice(rows.row(tip));
            for column in (0..self.n_traits()).filter(|_| !self.covariates.is_empty()) {
                state.noise.true_values[first + column] += self.covariate_part(state, tip, column);
            }
        }
    }

    /// The sd of the normal that stands in for a slope's flat prior in a heated chain.
    fn flat_prior_sd(&self, column: usize) -> f64 {
        self.pull
            .as_ref()
            .and_then(|pull| pull.optimum_priors.as_ref())
            .map_or(1.0, |priors| priors[column][1])
    }

    /// The log prior of the log background mean within its bounds, and its derivative.
    #[inline]
    fn mean_prior(&self, mean: f64) -> (f64, f64) {
        if !self.structure.noise {
            return (0.0, 0.0);
        }
        let [low, high] = self.priors.background_mean;
        let score = (mean / (low * high).sqrt()).ln() / MEAN_LOG_SD;
        (-0.5 * score * score, -score / MEAN_LOG_SD)
    }

    fn draw_mean(&self, rng: &mut Rng) -> f64 {
        let [low, high] = self.priors.background_mean;
        loop {
            let mean = self.clamp_mean(low * (high / low).powf(rng.uniform()));
            if !self.structure.noise || rng.accepts(self.mean_prior(mean).0) {
                return mean;
            }
        }
    }

    fn allows_mean(&self, mean: f64) -> bool {
        (self.priors.background_mean[0]..=self.priors.background_mean[1]).contains(&mean)
    }

    fn clamp_mean(&self, mean: f64) -> f64 {
        mean.clamp(self.priors.background_mean[0], self.priors.background_mean[1])
    }
}

impl ScaledCovariate {
    /// Only the tips with data count.
    fn new(covariate: &Covariate, rows: &[usize], has_data: &[bool]) -> Self {
        let known =
            || rows.iter().zip(has_data).filter(|&(_, &has)| has).map(|(&row, _)| covariate.values[row]);
        let count = known().count() as f64;
        let mean = known().sum::<f64>() / count;
        let sd = (known().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        let scaled =
            |(&row, &has): (&usize, &bool)| if has { (covariate.values[row] - mean) / sd } else { 0.0 };
        Self { name: covariate.name.clone(), values: rows.iter().zip(has_data).map(scaled).collect(), sd }
    }
}

fn check_noise_suits_traits(priors: &Priors, tips: &Tips, data: &spec::Data) -> Result<()> {
    for (column, each) in data.traits.iter().enumerate() {
        let values = tips.values.iter().skip(column).step_by(data.traits.len());
        let reach = values.fold(0.0, |reach: f64, value| reach.max(value.abs()));
        if reach > 0.0 && (priors.noise_sd / reach).log10().abs() > 6.0 {
            return Err(Error::new(
                "limit",
                format!(
                    "The prior's `noise_sd` is over a million times off the spread of \"{}\".",
                    each.name
                ),
                "Use `musscrat_priors()` with its own `noise_sd`, which follows the data, or `noise = FALSE`.",
            ));
        }
    }
    Ok(())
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
