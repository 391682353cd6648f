//! Every diagnostic of an analysis, as rows of statistics. R holds them to their limits and words the verdict.

mod parameters;
mod topology;

use super::duplicates::{Fingerprints, duplicated_runs};
pub use parameters::{ParameterReport, Status};
pub use topology::{TRACE_PARTS, TopologyReport};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The share of each run that is dropped.
    pub burnin: f64,
    /// The ESS whose first attainment is reported.
    pub ess_goal: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Statistic {
    pub diagnostic: &'static str,
    /// `None` for the analysis as a whole.
    pub run: Option<usize>,
    /// A column, or the other run of a pair.
    pub item: Option<usize>,
    pub value: f64,
}

/// A row for each run that repeats another. Its item is the place of that run.
fn duplicates(runs: &[Fingerprints]) -> impl Iterator<Item = Statistic> + use<> {
    let row = |(run, original): (usize, Option<usize>)| {
        Some(Statistic { diagnostic: "duplicate", run: Some(run), item: Some(original?), value: 1.0 })
    };
    duplicated_runs(runs).into_iter().enumerate().filter_map(row)
}

/// Rounded down; the allowance keeps 0.29 of 100 draws from being 28.
pub fn draws_dropped(burnin: f64, n_draws: usize) -> usize {
    ((burnin * n_draws as f64 + 1e-9) as usize).min(n_draws.saturating_sub(1))
}

impl Settings {
    /// The generation, to a tenth of the run, by which the draws kept so far had enough ESS; NaN
    /// unless the whole run has. `ess_of_first` takes a number of kept draws.
    fn generation_reached(
        &self,
        generations: &[f64],
        final_ess: f64,
        ess_of_first: impl Fn(usize) -> f64,
    ) -> f64 {
        let n = generations.len();
        if final_ess.is_nan() || final_ess < self.ess_goal {
            return f64::NAN;
        }
        let suffices = |&tenths: &usize| {
            ess_of_first((tenths * n).div_ceil(10).saturating_sub(draws_dropped(self.burnin, n)))
                >= self.ess_goal
        };
        let earliest = (self.burnin * 10.0 + 1.0).round() as usize;
        generations[((earliest..10).find(suffices).unwrap_or(10) * (n - 1)).div_ceil(10)]
    }
}
