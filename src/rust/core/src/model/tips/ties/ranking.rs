//! One trait's exact values in order, and the rounding steps that they have been given.

use super::FINEST_STEP;
use crate::model::tips::observations::Observations;
use std::ops::Range;

/// The spacing around a value is measured over at least this many others.
const NEIGHBOURS: usize = 8;
/// The bulk of a trait spans about this many spreads.
const BULK: f64 = 3.0;

pub struct Ranking {
    pub values: Vec<f64>,
    pub tips: Vec<usize>,
    /// Each tip's place in `values`.
    pub ranks: Vec<Option<usize>>,
    /// Like a standard deviation, but a few outliers do not move it.
    pub spread: f64,
    /// For each tip; zero while it is exact.
    pub steps: Vec<f64>,
}

impl Ranking {
    pub fn new(observations: &Observations) -> Self {
        let exact = observations.iter().enumerate().filter_map(|(tip, observations)| {
            Some((observations.iter().find(|observation| observation.is_exact())?.value, tip))
        });
        let mut sorted: Vec<(f64, usize)> = exact.collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, tips): (Vec<f64>, Vec<usize>) = sorted.into_iter().unzip();
        let mut ranks = vec![None; observations.len()];
        tips.iter().enumerate().for_each(|(rank, &tip)| ranks[tip] = Some(rank));
        Self { spread: spread(&values), values, tips, ranks, steps: vec![0.0; observations.len()] }
    }

    /// The rank of a tip that is still exact.
    pub fn exact(&self, tip: usize) -> Option<usize> {
        self.ranks[tip].filter(|_| self.steps[tip] == 0.0 && self.spread > 0.0)
    }

    pub fn round(&mut self, tip: usize, step: f64) {
        self.steps[tip] = step.max(FINEST_STEP * self.spread);
    }

    pub fn width(&self, run: &Range<usize>) -> f64 {
        self.values[run.end - 1] - self.values[run.start]
    }

    /// The smaller `measure` of the two sides of a run. It is given the number of values on a side,
    /// and the distance out to the first, second and so on of them.
    pub fn nearer_side(
        &self,
        run: &Range<usize>,
        measure: impl Fn(usize, &dyn Fn(usize) -> f64) -> f64,
    ) -> f64 {
        let (first, last) = (run.start, run.end - 1);
        let side = |count, reach: &dyn Fn(usize) -> f64| match count {
            0 => f64::INFINITY,
            _ => measure(count, reach),
        };
        let below = side(first, &|nth| self.values[first] - self.values[first - nth]);
        below.min(side(self.values.len() - run.end, &|nth| self.values[last + nth] - self.values[last]))
    }

    /// The mean gap between the values beside a run.
    pub fn spacing(&self, run: &Range<usize>) -> f64 {
        self.nearer_side(run, |count, reach| {
            let nth = run.len().max(NEIGHBOURS).min(count);
            reach(nth) / nth as f64
        })
    }

    /// The mean gap in the bulk of the trait, which is what limits the blurring of outliers.
    pub fn bulk_spacing(&self) -> f64 {
        BULK * self.spread / self.values.len() as f64
    }
}

/// From the mean distance to the median, with a twentieth of the values at each end, and at least
/// two, drawn in. Quartiles would not do: they coincide when most values are zero.
fn spread(sorted: &[f64]) -> f64 {
    let n = sorted.len();
    let drawn_in = |ends: usize| {
        let distance = |value: &f64| (value.clamp(sorted[ends], sorted[n - 1 - ends]) - sorted[n / 2]).abs();
        1.25 * sorted.iter().map(distance).sum::<f64>() / n.max(1) as f64
    };
    let (robust, plain) = (drawn_in((n / 20).max(2).min(n / 5)), drawn_in(0));
    if robust > 1e-9 * plain { robust } else { plain }
}
