//! Stretches in which a run does not move.
//!
//! A run that freezes near the middle of a column keeps a good ESS and PSRF. But healthy columns
//! repeat values too: they are rounded, discrete or have a point mass, or moves are rejected. So a
//! run's longest holding time is weighed against the column's other holding times.

use super::{Constancy, constancy, is_rare_event};

/// A shorter stretch is never a fault, in draws and as a share of the run.
const FEWEST_DRAWS: usize = 20;
const LEAST_SHARE: f64 = 0.02;
/// How often geometric holding times would reach the limit.
const FALSE_ALARM_RATE: f64 = 1e-6;
/// Holding times have longer tails than geometric ones when they depend on the rest of the state.
const OVERDISPERSION: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrozenStretch {
    pub run: usize,
    pub length: usize,
    /// The longest that chance would explain.
    pub limit: f64,
}

/// Each stretch of equal draws.
fn holds(run: &[f64]) -> impl Iterator<Item = &[f64]> {
    run.chunk_by(|a, b| a == b)
}

#[derive(Default)]
struct HoldingTimes {
    count: f64,
    draws: f64,
}

impl HoldingTimes {
    fn add(&mut self, hold: &[f64]) {
        self.count += 1.0;
        self.draws += hold.len() as f64;
    }

    /// The number of draws over which the chance of still holding falls by a factor of e.
    fn scale(&self) -> f64 {
        if self.count == 0.0 {
            return 0.0;
        }
        (self.count / (self.draws - self.count + 1.0)).ln_1p().recip()
    }
}

/// The longest stretch of each run that has frozen. The runs may differ in length.
pub fn frozen_stretches(runs: &[&[f64]]) -> Vec<FrozenStretch> {
    let floor = |run: &[f64]| FEWEST_DRAWS.max((LEAST_SHARE * run.len() as f64) as usize);
    // Any stretch past the floor covers two neighbouring points of this grid.
    let may_be_frozen = |run: &&[f64]| {
        let grid = run.iter().step_by(floor(run) / 2);
        grid.clone().zip(grid.skip(1)).any(|(a, b)| a == b)
    };
    if !runs.iter().any(may_be_frozen) || constancy(runs) == Constancy::Fixed || is_rare_event(runs) {
        return Vec::new();
    }
    let longest: Vec<&[f64]> =
        runs.iter().map(|run| holds(run).max_by_key(|hold| hold.len()).unwrap_or_default()).collect();
    let frozen = |(run, hold): (usize, &&[f64])| {
        let (length, floor) = (hold.len(), floor(runs[run]));
        let limit = (length > floor).then(|| chance_limit(runs, &longest, hold[0]))?.ceil().max(floor as f64);
        (length as f64 > limit).then_some(FrozenStretch { run, length, limit })
    };
    longest.iter().enumerate().filter_map(frozen).collect()
}

/// For a hold at `value`. Every run's `longest` is left out, so that one cannot excuse another.
fn chance_limit(runs: &[&[f64]], longest: &[&[f64]], value: f64) -> f64 {
    let (mut anywhere, mut at_value) = (HoldingTimes::default(), HoldingTimes::default());
    for (run, longest) in runs.iter().zip(longest) {
        for hold in holds(run).filter(|hold| hold.as_ptr() != longest.as_ptr()) {
            anywhere.add(hold);
            if hold[0] == value {
                at_value.add(hold);
            }
        }
    }
    let is_point_mass = 4.0 * at_value.draws >= anywhere.draws;
    let count = if is_point_mass { at_value.count } else { anywhere.count };
    if count == 0.0 {
        return f64::INFINITY;
    }
    // The quantile of a Lomax distribution, which allows for the scale being an estimate.
    let quantile = count * ((count / FALSE_ALARM_RATE).ln() / count).exp_m1();
    OVERDISPERSION * anywhere.scale().max(at_value.scale()) * quantile
}
