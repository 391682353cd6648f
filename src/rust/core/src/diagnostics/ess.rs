//! Effective sample sizes of a column.

use super::autocovariance::Autocovariance;
use super::moments::{halves, quantile, variance};

/// Tracer's ESS of one run, without its cap of 2,000 lags, which flatters long, sticky chains.
pub fn tracer_ess(series: &[f64]) -> f64 {
    let n = series.len();
    if n < 4 {
        return f64::NAN;
    }
    let mut sums = Autocovariance::new(&[series]);
    let mut autocovariance = |lag: usize| sums.products(lag) / (n - lag) as f64;
    let variance = autocovariance(0);
    let pairs = (2..n - 1).step_by(2).map(|lag| autocovariance(lag - 1) + autocovariance(lag));
    n as f64 / (1.0 + 2.0 * pairs.take_while(|&pair| pair > 0.0).sum::<f64>() / variance)
}

/// The ESS of the mean over all chains (Vehtari et al. 2021). It falls when chains disagree.
pub fn basic_ess(chains: &[&[f64]]) -> f64 {
    let halves = halves(chains);
    let length = halves.first().map_or(0, |half| half.len());
    if length < 3 {
        return f64::NAN;
    }
    let total = (halves.len() * length) as f64;
    let mut sums = Autocovariance::new(&halves);
    let spread = sums.products(0) / total;
    let within = spread * length as f64 / (length - 1) as f64;
    let pooled = spread + variance(&sums.means);
    if !(pooled > 0.0 && pooled.is_finite()) {
        return f64::NAN;
    }
    let mut correlation = |lag: usize| 1.0 - (within - sums.products(lag) / total) / pooled;

    // Geyer's initial monotone sequence.
    let (mut even, mut odd) = (1.0, correlation(1));
    let (mut lag, mut smallest, mut sum) = (0, f64::INFINITY, 0.0);
    while lag + 5 < length && even + odd > 0.0 {
        smallest = smallest.min(even + odd);
        sum += smallest;
        lag += 2;
        (even, odd) = (correlation(lag), correlation(lag + 1));
    }
    if lag == 0 {
        // No pair was usable: claim half the draws rather than more than all of them.
        return total / 2.0;
    }
    let last = if even + odd >= 0.0 { even } else { even.max(0.0) };
    total / (2.0 * sum - 1.0 + last).max(1.0 / total.log10())
}

/// The smaller ESS of the 5% and 95% quantiles. A tail that holds every draw, as the upper one of
/// a 0/1 column can, is passed over.
pub fn tail_ess(chains: &[&[f64]]) -> f64 {
    let mut pooled = chains.concat();
    if !pooled.iter().all(|value| value.is_finite()) {
        return f64::NAN;
    }
    let [lower, upper] = [0.05, 0.95].map(|probability| {
        let limit = quantile(&mut pooled, probability);
        let below = |chain: &&[f64]| chain.iter().map(|&value| f64::from(value <= limit)).collect();
        let indicators: Vec<Vec<f64>> = chains.iter().map(below).collect();
        basic_ess(&indicators.iter().map(Vec::as_slice).collect::<Vec<_>>())
    });
    lower.min(upper)
}
