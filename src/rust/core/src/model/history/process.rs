//! The Markov process of one discrete character, and its prior.
//!
//! Every transition model is a grouping of the cells of Q, with one rate a group. The prior is
//! lognormal on their overall rate and Dirichlet on their shares.

use super::hops;
use crate::model::characters::Character;
use crate::model::spec::{Priors, TransitionKind};
use crate::numerics::{Draw, Rng, log_gamma, log_normal_density};
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The prior is cut off where the fastest state would be left this often on the longest branch,
/// or over the whole tree. That bounds the time and memory of a sweep.
const MOST_EVENTS_ON_A_BRANCH: f64 = 500.0;
const MOST_EVENTS_ON_THE_TREE: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// One rate a group.
    pub rates: Vec<f64>,
    /// If false, the rates are all equal.
    pub free: bool,
}

/// The rate matrix and the root's distribution.
#[derive(Clone, Debug, Default)]
pub struct Generator {
    /// Row by row, with zeros on the diagonal.
    pub rates: Vec<f64>,
    pub exits: Vec<f64>,
    pub root: Vec<f64>,
}

impl Generator {
    pub fn rates_from(&self, state: usize) -> &[f64] {
        &self.rates[state * self.exits.len()..][..self.exits.len()]
    }

    pub fn fastest_exit(&self) -> f64 {
        self.exits.iter().copied().fold(0.0, f64::max)
    }

    /// The rate into each state, if that is the same from every other.
    pub fn entry_rates(&self) -> Option<Vec<f64>> {
        let mut rates = self.rates_from(0).to_vec();
        rates[0] = self.rates_from(1)[0];
        let agrees = |from: usize| {
            self.rates_from(from).iter().zip(&rates).enumerate().all(|(to, (a, b))| a == b || to == from)
        };
        (1..rates.len()).all(agrees).then_some(rates)
    }

    /// The fastest exit rate that the prior allows on `tree`.
    pub fn speed_limit(tree: &Tree) -> f64 {
        let longest = tree.lengths.iter().copied().fold(0.0, f64::max);
        (MOST_EVENTS_ON_A_BRANCH / longest).min(MOST_EVENTS_ON_THE_TREE / tree.total_length())
    }

    /// Sets the root to the stationary distribution, by the subtraction-free elimination of
    /// Grassmann, Taksar & Heyman (1985).
    fn settle(&mut self) {
        let n = self.exits.len();
        let mut rates = self.rates.clone();
        for last in (1..n).rev() {
            let exit: f64 = rates[last * n..][..last].iter().sum();
            for from in 0..last {
                rates[from * n + last] /= exit;
                (0..last)
                    .for_each(|to| rates[from * n + to] += rates[from * n + last] * rates[last * n + to]);
            }
        }
        self.root[0] = 1.0;
        for to in 1..n {
            self.root[to] = (0..to).map(|from| self.root[from] * rates[from * n + to]).sum();
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessModel {
    pub kind: TransitionKind,
    pub n_states: usize,
    /// The group of each cell of Q; none on the diagonal and where a transition is forbidden.
    pub groups: Vec<Option<usize>>,
    pub n_groups: usize,
    pub root_frequencies: Option<Vec<f64>>,
    /// The prior mean of the log overall rate.
    pub log_rate_mean: f64,
    pub log_rate_sd: f64,
    pub concentration: f64,
    pub free_probability: f64,
}

impl ProcessModel {
    /// `mean_rate` is the prior mean of the overall rate.
    pub fn new(character: &Character, priors: &Priors, mean_rate: f64) -> Result<Self> {
        let (n_states, kind) = (character.n_states(), character.transitions);
        let allowed = |from, to| from != to && !character.forbidden.contains(&[from, to]);
        let mut keys = HashMap::new();
        let mut group_of = |from: usize, to: usize| {
            let key = match kind {
                TransitionKind::Er | TransitionKind::Painted => [0, 0],
                TransitionKind::Averaged => return to,
                TransitionKind::Sym => [from.min(to), from.max(to)],
                TransitionKind::Ard => [from, to],
            };
            let next = keys.len();
            *keys.entry(key).or_insert(next)
        };
        let cells = (0..n_states * n_states).map(|cell| (cell / n_states, cell % n_states));
        let groups: Vec<_> = cells.map(|(from, to)| allowed(from, to).then(|| group_of(from, to))).collect();
        let n_groups = groups.iter().flatten().max().map_or(0, |last| last + 1);
        if n_groups == 0 {
            return Err(Error::new("transitions", "Every transition is forbidden.", "Allow at least one."));
        }
        if character.root_frequencies.is_none()
            && hops(n_states, allowed).iter().any(|count| count.is_infinite())
        {
            return Err(Error::new(
                "transitions",
                "Some state cannot be reached from another, so there is no stationary distribution for the root.",
                "Give `transition_model()` a `root` state or root frequencies.",
            ));
        }
        let (concentration, free_probability) = match kind {
            TransitionKind::Averaged => (priors.frequency_concentration, priors.asymmetry_probability),
            _ => (1.0, f64::from(u8::from(n_groups > 1))),
        };
        Ok(Self {
            kind,
            n_states,
            groups,
            n_groups,
            root_frequencies: character.root_frequencies.clone(),
            log_rate_mean: mean_rate.ln() - 0.5 * priors.transition_sd.powi(2),
            log_rate_sd: priors.transition_sd,
            concentration,
            free_probability,
        })
    }

    pub fn hops(&self) -> Vec<f64> {
        hops(self.n_states, |from, to| self.groups[from * self.n_states + to].is_some())
    }

    /// Whether `Process::free` is a parameter.
    pub fn jumps(&self) -> bool {
        self.free_probability > 0.0 && self.free_probability < 1.0
    }

    /// Transitions per unit time: at stationarity for the averaged model, otherwise the states'
    /// mean exit rate.
    pub fn overall_rate(&self, rates: &[f64]) -> f64 {
        if self.kind == TransitionKind::Averaged {
            let (mut total, mut pairs) = (0.0, 0.0);
            for rate in rates {
                pairs += total * rate;
                total += rate;
            }
            2.0 * pairs / total
        } else {
            self.groups.iter().flatten().map(|&group| rates[group]).sum::<f64>() / self.n_states as f64
        }
    }

    pub fn with_overall_rate(&self, shares: Vec<f64>, overall: f64, free: bool) -> Process {
        let factor = overall / self.overall_rate(&shares);
        Process { rates: shares.into_iter().map(|share| share * factor).collect(), free }
    }

    pub fn fill(&self, process: &Process, generator: &mut Generator) {
        let n = self.n_states;
        generator.rates.clear();
        generator
            .rates
            .extend(self.groups.iter().map(|group| group.map_or(0.0, |group| process.rates[group])));
        generator.exits.clear();
        generator.exits.extend(generator.rates.chunks_exact(n).map(|row| row.iter().sum::<f64>()));
        generator.root.resize(n, 0.0);
        match (&self.root_frequencies, self.kind) {
            (Some(frequencies), _) => generator.root.copy_from_slice(frequencies),
            (None, TransitionKind::Averaged) => generator.root.copy_from_slice(&process.rates),
            (None, _) => generator.settle(),
        }
        let total: f64 = generator.root.iter().sum();
        generator.root.iter_mut().for_each(|frequency| *frequency /= total);
    }

    pub fn generator(&self, process: &Process) -> Generator {
        let mut generator = Generator::default();
        self.fill(process, &mut generator);
        generator
    }

    /// The log prior density of the log rates, or of their one common value, up to a term that
    /// depends only on `Process::free`.
    pub fn log_prior(&self, process: &Process) -> f64 {
        let overall =
            -0.5 * ((self.overall_rate(&process.rates).ln() - self.log_rate_mean) / self.log_rate_sd).powi(2);
        if !process.free {
            return overall;
        }
        let total: f64 = process.rates.iter().sum();
        overall + self.concentration * process.rates.iter().map(|rate| (rate / total).ln()).sum::<f64>()
    }

    /// The term that [`ProcessModel::log_prior`] leaves out.
    pub fn log_prior_constant(&self, free: bool) -> f64 {
        let (groups, concentration) = (self.n_groups as f64, self.concentration);
        log_normal_density(0.0, 0.0, self.log_rate_sd)
            + if free {
                self.free_probability.ln() + log_gamma(groups * concentration)
                    - groups * log_gamma(concentration)
            } else {
                (1.0 - self.free_probability).ln()
            }
    }

    /// A draw from the prior, whose mass beyond `speed_limit` must be small.
    pub fn draw(&self, speed_limit: f64, rng: &mut Rng) -> Process {
        for _ in 0..1000 {
            let free = rng.uniform() < self.free_probability;
            let shares = if free {
                rng.dirichlet(self.concentration, self.n_groups)
            } else {
                vec![1.0; self.n_groups]
            };
            let process = self.with_overall_rate(
                shares,
                (self.log_rate_mean + self.log_rate_sd * rng.normal()).exp(),
                free,
            );
            if self.generator(&process).fastest_exit() <= speed_limit
                && process.rates.iter().all(|rate| rate.is_normal())
            {
                return process;
            }
        }
        self.with_overall_rate(
            vec![1.0; self.n_groups],
            self.log_rate_mean.exp(),
            self.free_probability > 0.0,
        )
    }
}
