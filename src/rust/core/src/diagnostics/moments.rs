//! Sums, means and spreads of series.

pub use crate::numerics::intervals::quantile;
use crate::numerics::lanes::{LANES, Lanes, vectorized};

/// The sum of `term` over pairs, in enough independent parts to fill the vector units.
fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64 + Copy) -> f64 {
    const WIDTH: usize = 4 * LANES;
    let length = a.len().min(b.len());
    let whole = length - length % WIDTH;
    let parts = vectorized(
        #[inline(always)]
        move || {
            let mut parts = [Lanes::ZERO; 4];
            for (x, y) in a.as_chunks::<WIDTH>().0.iter().zip(b.as_chunks::<WIDTH>().0) {
                for (part, at) in parts.iter_mut().zip([0, LANES, 2 * LANES, 3 * LANES]) {
                    let lane = |lane: usize| term(x[at + lane], y[at + lane]);
                    *part += Lanes([lane(0), lane(1), lane(2), lane(3)]);
                }
            }
            parts
        },
    );
    let rest: f64 = a[whole..].iter().zip(&b[whole..]).map(|(&x, &y)| term(x, y)).sum();
    ((parts[0] + parts[1]) + (parts[2] + parts[3])).sum() + rest
}

/// The inner product over the shorter of the two.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |x, y| x * y)
}

/// Summed about the first value, so that the mean of a constant series is exactly that constant.
pub fn mean(series: &[f64]) -> f64 {
    let first = series.first().copied().unwrap_or(f64::NAN);
    first + sum_pairs(series, series, move |x, _| x - first) / series.len() as f64
}

/// With divisor n - 1.
pub fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    let products = sum_pairs(a, b, move |x, y| (x - mean_a) * (y - mean_b));
    if a.len() < 2 {
        return f64::NAN;
    }
    products / (a.len() - 1) as f64
}

pub fn variance(series: &[f64]) -> f64 {
    covariance(series, series)
}

/// Of a normal distribution, 3.
pub fn kurtosis(series: &[f64]) -> f64 {
    let (centre, spread) = (mean(series), variance(series).sqrt());
    sum_pairs(series, series, move |x, _| ((x - centre) / spread).powi(4)) / series.len() as f64
}

/// Pearson's; NaN if either series is constant.
pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    (covariance(a, b) / variance(a).sqrt() / variance(b).sqrt()).clamp(-1.0, 1.0)
}

/// The length of the shortest chain.
pub fn shared_length(chains: &[&[f64]]) -> usize {
    chains.iter().map(|chain| chain.len()).min().unwrap_or(0)
}

/// Comparisons between runs need equal lengths, and take the latest draws.
pub fn latest<'a>(runs: &[&'a [f64]]) -> Vec<&'a [f64]> {
    runs.iter().map(|run| &run[run.len() - shared_length(runs)..]).collect()
}

/// The two halves of every chain. An odd chain's middle draw is left out.
pub fn halves<'a>(chains: &[&'a [f64]]) -> Vec<&'a [f64]> {
    let length = shared_length(chains);
    chains.iter().flat_map(|chain| [&chain[..length / 2], &chain[length - length / 2..length]]).collect()
}
