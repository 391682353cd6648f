//! Do the runs agree on the frequencies of splits?

use super::splits::SplitTable;
use crate::diagnostics::moments::{correlation, mean, variance};

/// A split counts towards the ASDSF if it has this frequency in some run.
pub const MIN_FREQUENCY: f64 = 0.1;

/// The statistics are NaN with one run, or when no split is common enough to count.
#[derive(Clone, Debug)]
pub struct SplitDeviations {
    pub asdsf: f64,
    pub max_sdsf: f64,
    /// The splits that count, with their standard deviations, the worst first.
    pub splits: Vec<(usize, f64)>,
}

impl SplitDeviations {
    /// From each run's counts and number of draws.
    fn new(runs: &[(&[u32], usize)]) -> Self {
        let n_splits = runs.first().map_or(0, |run| run.0.len());
        let mut common = vec![false; n_splits];
        for &(counts, n_draws) in runs {
            let least =
                (1..).find(|&count| f64::from(count) / n_draws as f64 >= MIN_FREQUENCY).unwrap_or(1u32);
            common.iter_mut().zip(counts).for_each(|(common, &count)| *common |= count >= least);
        }
        let deviation = |split: usize| {
            let frequencies: Vec<f64> =
                runs.iter().map(|run| f64::from(run.0[split]) / run.1 as f64).collect();
            (split, variance(&frequencies).sqrt())
        };
        let mut splits: Vec<_> = (0..n_splits).filter(|&split| common[split]).map(deviation).collect();
        splits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let deviations: Vec<f64> = splits.iter().map(|split| split.1).collect();
        Self { asdsf: mean(&deviations), max_sdsf: deviations.first().copied().unwrap_or(f64::NAN), splits }
    }
}

impl SplitTable<'_> {
    pub fn agreement(&self) -> SplitDeviations {
        self.agreement_of(&(0..self.draws.len()).collect::<Vec<_>>())
    }

    pub fn run_frequencies(&self, split: usize) -> Vec<f64> {
        (0..self.draws.len()).map(|run| self.run_frequency(run, split)).collect()
    }

    /// The standard deviation of a split's frequency across the runs.
    pub fn sdsf(&self, split: usize) -> f64 {
        variance(&self.run_frequencies(split)).sqrt()
    }

    /// What these runs would give on their own.
    pub fn agreement_of(&self, runs: &[usize]) -> SplitDeviations {
        let run = |&run: &usize| (self.counts[run].as_slice(), self.draws[run].len());
        SplitDeviations::new(&runs.iter().map(run).collect::<Vec<_>>())
    }

    /// The ASDSF of the first 1, 2, ... of `parts` equal parts of each run.
    pub fn asdsf_trace(&self, parts: usize) -> Vec<f64> {
        let mut counts = vec![vec![0; self.n_splits()]; self.draws.len()];
        let end = |draws: &[u32], part: usize| (draws.len() * part).div_ceil(parts);
        let after = |part: usize| {
            for (draws, counts) in self.draws.iter().zip(&mut counts) {
                self.tally(&draws[end(draws, part - 1)..end(draws, part)], counts);
            }
            let runs = counts.iter().zip(&self.draws).map(|(counts, draws)| (&counts[..], end(draws, part)));
            SplitDeviations::new(&runs.collect::<Vec<_>>()).asdsf
        };
        (1..=parts).map(after).collect()
    }

    /// The correlation of two runs' frequencies over every split of the table and, as Harrington
    /// et al. (2021) had it, the set of all taxa. NaN if a run has every split in every tree.
    pub fn correlation(&self, a: usize, b: usize) -> f64 {
        let [a, b] = [a, b].map(|run| {
            (0..self.n_splits()).map(|split| self.run_frequency(run, split)).chain([1.0]).collect::<Vec<_>>()
        });
        correlation(&a, &b)
    }
}
