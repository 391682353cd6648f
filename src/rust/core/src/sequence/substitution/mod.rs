//! The substitution model of one subset: its parameters and their prior.

mod eigen;
mod process;
mod site_rates;

pub use process::{Partial, Process, Transition};
pub use site_rates::SiteRates;

use super::data::Patterns;
use crate::numerics::{Draw, H, Rng};
use crate::run::Column;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

const BASES: [char; 4] = ['A', 'C', 'G', 'T'];
pub const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
pub const LOG_SHAPE_SD: f64 = 2.0 * H;

/// A step in the logs of the rate, the shape, the odds of an invariant site, the four
/// frequencies and the six exchange rates.
pub type Step = [f64; 13];
pub const RATE: usize = 0;
pub const SHAPE: usize = 1;
const INVARIANT: usize = 2;
const FREQUENCIES: usize = 3;
const EXCHANGE: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Matrix {
    #[serde(rename = "GTR")]
    Gtr,
    #[serde(rename = "HKY")]
    Hky,
    #[serde(rename = "JC")]
    Jc,
    /// Each of the 203 ways to tie exchange rates together is equally likely.
    #[serde(rename = "averaged")]
    Averaged,
}

/// Which parameters a subset has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Form {
    pub matrix: Matrix,
    pub empirical_frequencies: bool,
    pub site_rates: SiteRates,
    pub invariant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Substitution {
    pub rate: f64,
    pub shape: f64,
    pub invariant: f64,
    pub frequencies: [f64; 4],
    /// AC, AG, AT, CG, CT and GT, with a sum of 1.
    pub exchange: [f64; 6],
    /// For each exchange rate, the first of those that are tied to it.
    pub groups: [u8; 6],
}

impl Form {
    fn free_frequencies(&self) -> bool {
        self.matrix != Matrix::Jc && !self.empirical_frequencies
    }

    fn first_groups(&self) -> [u8; 6] {
        match self.matrix {
            Matrix::Gtr | Matrix::Averaged => [0, 1, 2, 3, 4, 5],
            Matrix::Hky => [0, 1, 0, 0, 1, 0],
            Matrix::Jc => [0; 6],
        }
    }

    /// The entries of a [`Step`] that change something.
    pub fn slots(&self) -> Vec<usize> {
        let is_free = |&slot: &usize| match slot {
            RATE => true,
            SHAPE => self.site_rates != SiteRates::Equal,
            INVARIANT => self.invariant,
            FREQUENCIES..EXCHANGE => self.free_frequencies(),
            _ => {
                self.matrix != Matrix::Jc
                    && usize::from(self.first_groups()[slot - EXCHANGE]) == slot - EXCHANGE
            }
        };
        (0..13).filter(is_free).collect()
    }

    /// The slots that are a coordinate system: none is redundant, and none comes and goes.
    pub fn coordinate_slots(&self) -> Vec<usize> {
        let end = if self.matrix == Matrix::Averaged { EXCHANGE } else { usize::MAX };
        self.slots()
            .into_iter()
            .filter(|&slot| slot != FREQUENCIES && slot != EXCHANGE && slot < end)
            .collect()
    }

    /// Equal rates, the data's frequencies where the form allows, and no invariant sites.
    fn plain(&self, patterns: &Patterns) -> Substitution {
        let frequencies =
            if self.matrix == Matrix::Jc { [0.25; 4] } else { patterns.empirical_frequencies() };
        let groups = self.first_groups();
        Substitution { rate: 1.0, shape: 1.0, invariant: 0.0, frequencies, exchange: [1.0 / 6.0; 6], groups }
    }

    pub fn start(&self, patterns: &Patterns, rng: &mut Rng) -> Substitution {
        let mut step = Step::default();
        self.slots().into_iter().for_each(|slot| step[slot] = 0.5 * rng.normal());
        Substitution { invariant: if self.invariant { 0.2 } else { 0.0 }, ..self.plain(patterns) }
            .moved(&step)
    }

    /// The prior density of all but the rate, in the coordinates of a [`Step`].
    pub fn log_prior(&self, parameters: &Substitution) -> f64 {
        if !(1e-3..1e3).contains(&parameters.shape) {
            return f64::NEG_INFINITY;
        }
        let mut product: f64 = parameters.frequencies.iter().product();
        product *= parameters.leaders().map(|pair| parameters.exchange[pair]).product::<f64>();
        if self.invariant {
            product *= parameters.invariant * (1.0 - parameters.invariant);
        }
        product.ln() - 0.5 * (parameters.shape.ln() / LOG_SHAPE_SD).powi(2)
    }

    /// Passes on each reported parameter but the rate, with a way to name its column.
    pub fn report(
        &self,
        parameters: &Substitution,
        subset: &str,
        mut put: impl FnMut(&dyn Fn() -> Column, f64),
    ) {
        if self.site_rates != SiteRates::Equal {
            put(&|| Column::logged(format!("gamma_shape[{subset}]")), parameters.shape);
        }
        if self.invariant {
            put(&|| Column::plain(format!("invariant[{subset}]")), parameters.invariant);
        }
        if self.free_frequencies() {
            for (base, frequency) in BASES.iter().zip(parameters.frequencies) {
                put(&|| Column::plain(format!("base_frequency[{subset},{base}]")), frequency);
            }
        }
        if self.matrix == Matrix::Hky {
            put(
                &|| Column::logged(format!("kappa[{subset}]")),
                parameters.exchange[1] / parameters.exchange[0],
            );
        } else if self.matrix != Matrix::Jc {
            for ([a, b], rate) in PAIRS.into_iter().zip(parameters.exchange) {
                put(&|| Column::plain(format!("exchange_rate[{subset},{}{}]", BASES[a], BASES[b])), rate);
            }
        }
        if self.matrix == Matrix::Averaged {
            put(
                &|| Column::plain(format!("n_exchange_rates[{subset}]")),
                parameters.leaders().count() as f64,
            );
        }
    }
}

impl Substitution {
    /// The first exchange rate of each group.
    pub fn leaders(&self) -> impl Iterator<Item = usize> {
        (0..6).filter(|&pair| usize::from(self.groups[pair]) == pair)
    }

    /// Tied exchange rates move together, by the sum of their entries.
    pub fn moved(&self, step: &Step) -> Self {
        let odds = self.invariant / (1.0 - self.invariant) * step[INVARIANT].exp();
        let group_step = |group: u8| {
            (0..6).filter(|&pair| self.groups[pair] == group).map(|pair| step[EXCHANGE + pair]).sum()
        };
        Self {
            rate: self.rate * step[RATE].exp(),
            shape: self.shape * step[SHAPE].exp(),
            invariant: odds / (1.0 + odds),
            frequencies: tilted(self.frequencies, from_fn(|base| step[FREQUENCIES + base])),
            exchange: tilted(self.exchange, self.groups.map(group_step)),
            groups: self.groups,
        }
    }

    /// Its position, right in the entries named by [`Form::coordinate_slots`].
    pub fn coordinates(&self) -> Step {
        let ratios = from_fn(|slot| match slot {
            RATE => self.rate,
            SHAPE => self.shape,
            INVARIANT => self.invariant / (1.0 - self.invariant),
            FREQUENCIES..EXCHANGE => self.frequencies[slot - FREQUENCIES] / self.frequencies[0],
            _ => self.exchange[slot - EXCHANGE] / self.exchange[0],
        });
        ratios.map(f64::ln)
    }
}

fn tilted<const N: usize>(simplex: [f64; N], steps: [f64; N]) -> [f64; N] {
    if steps == [0.0; N] {
        return simplex;
    }
    let weights: [f64; N] = from_fn(|at| simplex[at] * steps[at].exp());
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}
