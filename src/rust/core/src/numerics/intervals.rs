//! Means, medians and equal-tailed 95% intervals.

use crate::numerics::elementary::{exp, sum};
use crate::numerics::lanes::vectorized;

/// The median and the interval's ends, each with its standard normal score.
const POINTS: [(f64, f64); 3] = [(0.5, 0.0), (0.025, -1.959_964), (0.975, 1.959_964)];
/// In probability.
const TOLERANCE: f64 = 2e-5;

/// The quantile by linear interpolation (R's default). Reorders `values`.
pub fn quantile(values: &mut [f64], probability: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let position = (values.len() - 1) as f64 * probability;
    let (_, &mut below, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let next = above.iter().copied().reduce(f64::min).unwrap_or(below);
    if next == below || position.fract() == 0.0 {
        return below;
    }
    below + position.fract() * (next - below)
}

/// The end of any credible interval. The k-th of n draws stands for the probability k / (n + 1), so
/// that the few draws of a very large tree give intervals that are rough but not too narrow.
pub fn posterior_quantile(draws: &mut [f64], probability: f64) -> f64 {
    if draws.iter().fold(false, |found, draw| found | draw.is_nan()) {
        return f64::NAN;
    }
    let n = draws.len() as f64;
    quantile(draws, ((probability * (n + 1.0) - 1.0) / (n - 1.0).max(1.0)).clamp(0.0, 1.0))
}

/// All NaN if there were no draws, or if one was NaN.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub mean: f64,
    pub median: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    fn new(mean: f64, [median, lower, upper]: [f64; 3]) -> Self {
        Self { mean, median, lower, upper }
    }

    pub fn of_draws(mut draws: Vec<f64>) -> Self {
        let mean = sum(&draws) / draws.len() as f64;
        Self::new(mean, POINTS.map(|(probability, _)| posterior_quantile(&mut draws, probability)))
    }

    /// Of an equal mixture of normal distributions, or of the means if those have no spread.
    pub fn of_normals(means: Vec<f64>, mut variances: Vec<f64>) -> Self {
        if variances.iter().all(|&variance| variance == 0.0) {
            return Self::of_draws(means);
        }
        let n = means.len() as f64;
        let mean = sum(&means) / n;
        let between: f64 = means.iter().map(|each| (each - mean).powi(2)).sum();
        let sd = ((sum(&variances) + between) / n).sqrt();
        variances.iter_mut().for_each(|variance| *variance = variance.sqrt().max(1e-9 * sd).recip());
        let mut mixture =
            Mixture { shares: means.clone(), densities: means.clone(), means, slopes: variances };
        Self::new(mean, POINTS.map(|(probability, score)| mixture.quantile(probability, mean, sd, score)))
    }
}

struct Mixture {
    means: Vec<f64>,
    /// One over each standard deviation.
    slopes: Vec<f64>,
    shares: Vec<f64>,
    densities: Vec<f64>,
}

impl Mixture {
    /// By Newton's method, kept inside a bracket that starts from Chebyshev's inequality.
    fn quantile(&mut self, probability: f64, mean: f64, sd: f64, score: f64) -> f64 {
        let (mut low, mut high, mut x) = (mean - 7.0 * sd, mean + 7.0 * sd, mean + score * sd);
        for _ in 0..60 {
            let (below, density) = self.at(x);
            let error = below - probability;
            if error.abs() < TOLERANCE {
                break;
            }
            *(if error < 0.0 { &mut low } else { &mut high }) = x;
            let newton = x - error / density;
            x = if low < newton && newton < high { newton } else { 0.5 * (low + high) };
        }
        x
    }

    /// The distribution function and the density. The first is formula 26.2.17 of Abramowitz and
    /// Stegun, good to 1e-7, which shares its exponential with the second and vectorises.
    fn at(&mut self, x: f64) -> (f64, f64) {
        const SERIES: [f64; 5] = [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_53];
        vectorized(
            #[inline(always)]
            || {
                let outputs = self.shares.iter_mut().zip(&mut self.densities);
                for ((share, density), (mean, slope)) in outputs.zip(self.means.iter().zip(&self.slopes)) {
                    let z = ((x - mean) * slope).clamp(-30.0, 30.0);
                    let height = 0.398_942_280_401_432_7 * exp(-0.5 * z * z);
                    let t = (1.0 + 0.231_641_9 * z.abs()).recip();
                    let tail = height * SERIES.iter().fold(0.0, |total, term| (total + term) * t);
                    (*share, *density) = (0.5 + (0.5 - tail).copysign(z), height * slope);
                }
                let n = self.means.len() as f64;
                (sum(&self.shares) / n, sum(&self.densities) / n)
            },
        )
    }
}
