//! The traits at the tips. A cell that is missing or measured with error has a true value that is
//! sampled like any other parameter, so the rest of the model always sees complete, exact data.

pub mod observations;
mod shared_errors;
pub mod ties;

pub use shared_errors::SharedErrors;

use super::spec::{Data, Trait};
use crate::numerics::{log_normal_density, rows::Rows};
use observations::{Observation, Observations, combine};
use serde::{Deserialize, Serialize};

/// Inside the sampler a trait is `(value - centre) / scale`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub centre: f64,
    pub scale: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub tip: usize,
    /// Empty if the value is missing.
    pub observations: Vec<Observation>,
}

/// The scatter of specimens about their species' means.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Specimens {
    pub squares: f64,
    pub freedom: f64,
}

impl Specimens {
    pub fn of(column: &Trait, scale: f64) -> Option<Self> {
        let freedom: f64 = column.specimens.iter().map(|count| (count - 1.0).max(0.0)).sum();
        (!column.specimens.is_empty())
            .then(|| Self { squares: column.specimen_squares / (scale * scale), freedom })
    }

    pub fn pooled_variance(&self) -> f64 {
        self.squares / self.freedom.max(1.0)
    }
}

/// A trait that has cells whose true value is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UncertainTrait {
    pub column: usize,
    pub cells: Vec<Cell>,
    pub specimens: Option<Specimens>,
    /// As the likelihood is heated away, missing values are handed to a normal with this sd.
    pub fallback_sd: f64,
}

/// The sampled values, one entry for each [`UncertainTrait`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Latent {
    pub values: Vec<Vec<f64>>,
    pub specimen_variances: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tips {
    /// Tips without any observation drop out of the likelihood altogether.
    pub has_data: Vec<bool>,
    pub units: Vec<Unit>,
    pub uncertain: Vec<UncertainTrait>,
    /// Tip by tip; a first guess where the value is uncertain.
    pub values: Vec<f64>,
    contrasts: f64,
    /// From densities in the sampler's units to densities in the user's.
    log_jacobian: f64,
}

impl Tips {
    pub fn new(mut observations: Vec<Observations>, data: &Data, scales: &[f64]) -> Self {
        let (n_tips, n_traits) = (observations[0].len(), observations.len());
        let has_data: Vec<bool> =
            (0..n_tips).map(|tip| observations.iter().any(|column| !column[tip].is_empty())).collect();
        let mut tips = Self {
            contrasts: has_data.iter().filter(|&&has| has).count().saturating_sub(1) as f64,
            has_data,
            units: Vec::new(),
            uncertain: Vec::new(),
            values: vec![0.0; n_tips * n_traits],
            log_jacobian: 0.0,
        };
        for (column, (observations, &scale)) in observations.iter_mut().zip(scales).enumerate() {
            let count = observations.iter().flatten().count().max(1) as f64;
            let centre =
                observations.iter().flatten().map(|observation| observation.value).sum::<f64>() / count;
            for observation in observations.iter_mut().flatten() {
                observation.value = (observation.value - centre) / scale;
                observation.known_variance /= scale * scale;
            }
            tips.units.push(Unit { centre, scale });
            tips.log_jacobian -= (count - 1.0) * scale.ln();
            let squares: f64 =
                observations.iter().flatten().map(|observation| observation.value.powi(2)).sum();
            let mut cells = Vec::new();
            for (tip, observations) in
                observations.iter_mut().enumerate().filter(|&(tip, _)| tips.has_data[tip])
            {
                tips.values[tip * n_traits + column] =
                    combine(observations, 1.0).map_or(0.0, |(mean, _)| mean);
                if !matches!(observations[..], [only] if only.is_exact()) {
                    cells.push(Cell { tip, observations: std::mem::take(observations) });
                }
            }
            if !cells.is_empty() {
                let specimens = Specimens::of(&data.traits[column], scale);
                let fallback_sd = if squares > 0.0 { (squares / count).sqrt() } else { 1.0 };
                tips.uncertain.push(UncertainTrait { column, cells, specimens, fallback_sd });
            }
        }
        tips
    }

    /// The number of contrasts, one fewer than the tips with data.
    pub fn contrasts(&self) -> f64 {
        self.contrasts
    }

    /// Of the cells of the tips that have data.
    pub fn missing_share(&self) -> f64 {
        let cells = self.uncertain.iter().flat_map(|each| &each.cells);
        cells.filter(|cell| cell.observations.is_empty()).count() as f64
            / ((self.contrasts + 1.0) * self.units.len() as f64)
    }

    pub fn first_guess(&self, [low, high]: [f64; 2]) -> Latent {
        let value = |column: usize, cell: &Cell| self.values[cell.tip * self.units.len() + column];
        let values = |each: &UncertainTrait| each.cells.iter().map(|cell| value(each.column, cell)).collect();
        let variance = |each: &UncertainTrait| {
            each.specimens.map_or(0.0, |specimens| specimens.pooled_variance().clamp(low, high))
        };
        Latent {
            values: self.uncertain.iter().map(values).collect(),
            specimen_variances: self.uncertain.iter().map(variance).collect(),
        }
    }

    pub fn fill_latent(&self, latent: &Latent, rows: &mut Rows) {
        for (each, values) in self.uncertain.iter().zip(&latent.values) {
            each.cells
                .iter()
                .zip(values)
                .for_each(|(cell, &value)| rows.row_mut(cell.tip)[each.column] = value);
        }
    }

    /// Added to the log likelihood of the completed data, this gives the term whose mean over
    /// temperatures is the log marginal likelihood of the observations, in the user's units.
    pub fn heating_offset(&self, latent: &Latent) -> f64 {
        let mut offset = self.log_jacobian;
        for (each, values) in self.uncertain.iter().zip(&latent.values) {
            let missing = each.cells.iter().zip(values).filter(|(cell, _)| cell.observations.is_empty());
            offset -=
                missing.map(|(_, &value)| log_normal_density(value, 0.0, each.fallback_sd)).sum::<f64>();
        }
        offset
    }
}
