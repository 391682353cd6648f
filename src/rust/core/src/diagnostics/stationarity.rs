//! Has a run left its start behind?

use super::autocovariance::Autocovariance;
use super::moments::{mean, quantile};

/// Geweke's z: the mean of the first tenth against that of the last half, as coda has it.
pub fn geweke(series: &[f64]) -> f64 {
    if series.len() < 20 {
        return f64::NAN;
    }
    let last = series.len() - 1;
    let (early, late) = (&series[..=last.div_ceil(10)], &series[last / 2..]);
    (mean(early) - mean(late)) / (variance_of_mean(early) + variance_of_mean(late)).sqrt()
}

/// From the autoregression with the best AIC, fitted by the Durbin-Levinson recursion.
fn variance_of_mean(series: &[f64]) -> f64 {
    let n = series.len() as f64;
    let most_lags = ((10.0 * n.log10()) as usize).min(series.len() - 2);
    let mut sums = Autocovariance::new(&[series]);
    let covariances: Vec<f64> = (0..=most_lags).map(|lag| sums.products(lag) / n).collect();
    let (mut weights, mut noise) = (Vec::<f64>::new(), covariances[0]);
    let (mut best_score, mut best) = (n * noise.ln(), noise / (n - 1.0));
    for order in 1..=most_lags {
        let explained: f64 = weights.iter().zip(covariances[..order].iter().rev()).map(|(w, c)| w * c).sum();
        let partial = (covariances[order] - explained) / noise;
        weights =
            weights.iter().zip(weights.iter().rev()).map(|(a, b)| a - partial * b).chain([partial]).collect();
        noise *= 1.0 - partial * partial;
        let score = n * noise.ln() + 2.0 * order as f64;
        if score < best_score {
            best_score = score;
            best = noise / (n - 1.0 - order as f64) / (1.0 - weights.iter().sum::<f64>()).powi(2);
        }
    }
    best
}

/// The number of draws before a series first reaches the nearer quartile of its second half.
pub fn burnin_length(series: &[f64]) -> usize {
    let mut late = series[series.len() / 2..].to_vec();
    let [low, high] = [0.25, 0.75].map(|probability| quantile(&mut late, probability));
    let has_arrived = |&value: &f64| if series[0] < low { value >= low } else { value <= high };
    series.iter().position(has_arrived).unwrap_or(0)
}
