//! The prior on the dated tree and on the rates of its branches.

use super::genealogy::Node;
use crate::numerics::{H, log_normal_density};
use serde::{Deserialize, Serialize};

/// A distribution whose log is normal; a fixed value if `log_sd` is zero.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LogNormal {
    pub log_mean: f64,
    pub log_sd: f64,
}

impl LogNormal {
    pub fn is_fixed(&self) -> bool {
        self.log_sd == 0.0
    }

    /// The density of the log.
    pub fn log_density(&self, x: f64) -> f64 {
        if self.is_fixed() { 0.0 } else { log_normal_density(x.ln(), self.log_mean, self.log_sd) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreePrior {
    pub relaxed_clock: bool,
    /// The bounds of the clock mean's log-uniform prior.
    pub least_clock_mean: f64,
    pub most_clock_mean: f64,
    pub root_age: LogNormal,
    /// For net diversification and for extinction.
    pub branching: LogNormal,
    pub sampling_fraction: f64,
    /// Whether the birth-death process is conditioned on the number of tips as well as the root's age.
    pub given_tips: bool,
}

/// The parameters that all branches share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tempo {
    pub clock_mean: f64,
    /// The sd of the log rates; zero under a strict clock.
    pub clock_sd: f64,
    pub diversification: f64,
    pub extinction: f64,
}

impl Tempo {
    pub fn log_median_rate(&self) -> f64 {
        self.clock_mean.ln() - 0.5 * self.clock_sd * self.clock_sd
    }
}

impl TreePrior {
    pub fn allows_clock_mean(&self, mean: f64) -> bool {
        (self.least_clock_mean..=self.most_clock_mean).contains(&mean)
    }

    /// The density of the logs of the shared parameters.
    pub fn of_tempo(&self, tempo: &Tempo) -> f64 {
        if !self.allows_clock_mean(tempo.clock_mean) {
            return f64::NEG_INFINITY;
        }
        let clock = if self.relaxed_clock { tempo.clock_sd.ln() - tempo.clock_sd / H } else { 0.0 };
        clock
            + self.branching.log_density(tempo.diversification)
            + self.branching.log_density(tempo.extinction)
    }

    /// What some nodes add to the density of the ages and the log distances.
    pub fn of_nodes(&self, tempo: &Tempo, n_tips: usize, nodes: impl Iterator<Item = Node>) -> f64 {
        let root = 2 * n_tips - 2;
        let centre = if self.relaxed_clock { tempo.log_median_rate() } else { 0.0 };
        let (mut total, mut squares, mut n_branches) = (0.0, 0.0, 0.0);
        for node in nodes {
            if node.number == root {
                total += self.of_root_age(tempo, node.age, n_tips);
                continue;
            }
            if !(node.length > 0.0 && node.distance > 0.0) {
                return f64::NEG_INFINITY;
            }
            if node.number >= n_tips {
                total += self.of_age(tempo, node.age);
            }
            if self.relaxed_clock {
                squares += ((node.distance / node.length).ln() - centre).powi(2);
                n_branches += 1.0;
            }
        }
        if self.relaxed_clock {
            total -= 0.5 * squares / tempo.clock_sd.powi(2) + n_branches * tempo.clock_sd.ln();
        }
        total
    }

    /// The density of a speciation at this age whose new lineage leaves one sampled tip
    /// (Yang & Rannala 1997).
    pub fn of_age(&self, tempo: &Tempo, age: f64) -> f64 {
        let (births, _, divisor) = self.terms(tempo, age);
        (births * (tempo.diversification / divisor).powi(2)).ln() - tempo.diversification * age
    }

    pub fn of_root_age(&self, tempo: &Tempo, age: f64, n_tips: usize) -> f64 {
        let process = if self.given_tips {
            let (births, grown, divisor) = self.terms(tempo, age);
            -(n_tips as f64 - 2.0) * (births * grown / divisor).ln()
        } else {
            2.0 * (self.of_age(tempo, age) - (tempo.diversification + tempo.extinction).ln())
        };
        process + self.root_age.log_density(age) - age.ln()
    }

    fn terms(&self, tempo: &Tempo, age: f64) -> (f64, f64, f64) {
        let births = self.sampling_fraction * (tempo.diversification + tempo.extinction);
        let grown = -(-tempo.diversification * age).exp_m1();
        (births, grown, births * grown + tempo.diversification * (1.0 - grown))
    }
}
