//! Do the chains agree on a column?

use super::moments::{covariance, halves, kurtosis, mean, shared_length, variance};

fn means_and_variances(chains: &[&[f64]]) -> (Vec<f64>, Vec<f64>) {
    chains.iter().map(|chain| (mean(chain), variance(chain))).unzip()
}

/// R-hat of the values themselves, on half chains (Vehtari et al. 2021). One chain is enough.
pub fn split_rhat(chains: &[&[f64]]) -> f64 {
    let halves = halves(chains);
    let length = shared_length(&halves) as f64;
    let (means, variances) = means_and_variances(&halves);
    ((length - 1.0) / length + variance(&means) / mean(&variances)).sqrt()
}

/// The potential scale reduction factor with the correction of Brooks & Gelman (1998): coda's
/// point estimate, on the whole of the chains.
pub fn psrf(chains: &[&[f64]]) -> f64 {
    let (m, n) = (chains.len() as f64, shared_length(chains) as f64);
    let (means, variances) = means_and_variances(chains);
    // In units of the within-chain variance, so that squares of tiny or huge columns stay in range.
    let (centre, within) = (mean(&means), mean(&variances));
    let variances: Vec<f64> = variances.iter().map(|variance| variance / within).collect();
    let offsets: Vec<f64> = means.iter().map(|mean| (mean - centre).powi(2) / within).collect();
    let between = (1.0 + 1.0 / m) * variance(&means) / within;
    if between == f64::INFINITY {
        return between;
    }
    let within_weight = (n - 1.0) / n;
    let pooled = within_weight + between;
    let variance_of_pooled = within_weight * within_weight * variance(&variances) / m
        + 2.0 * between * between / (m - 1.0)
        + 2.0 * within_weight * (1.0 + 1.0 / m) / m * covariance(&variances, &offsets);
    let degrees_of_freedom = 2.0 * pooled * pooled / variance_of_pooled;
    ((1.0 + 2.0 / (degrees_of_freedom + 1.0)) * pooled).sqrt()
}

#[derive(Clone, Copy, Debug)]
pub struct Psrf {
    pub published: f64,
    /// Without the correction, if every chain has long tails. The correction grows when the chains'
    /// variances differ, as those of such a column do however well it mixes.
    pub uncorrected: Option<f64>,
}

impl Psrf {
    pub fn of(chains: &[&[f64]]) -> Self {
        const LONG_TAILED_KURTOSIS: f64 = 4.0;
        let (m, n) = (chains.len() as f64, shared_length(chains) as f64);
        let uncorrected = chains.iter().all(|chain| kurtosis(chain) > LONG_TAILED_KURTOSIS).then(|| {
            let (means, variances) = means_and_variances(chains);
            ((n - 1.0) / n + (1.0 + 1.0 / m) * variance(&means) / mean(&variances)).sqrt()
        });
        Self { published: psrf(chains), uncorrected }
    }

    /// The value that is held to the limit, by the stopping rule and by `diagnose()`.
    pub fn judged(self) -> f64 {
        self.uncorrected.unwrap_or(self.published)
    }
}

/// The factor by which any of `count` sample variances exceeds its true value at most one time in
/// twenty, by the chi-squared bound of Laurent & Massart (2000).
pub fn variance_allowance(degrees_of_freedom: f64, count: usize) -> f64 {
    let tail = (20.0 * count as f64).ln() / degrees_of_freedom;
    1.0 + 2.0 * tail.sqrt() + 2.0 * tail
}
