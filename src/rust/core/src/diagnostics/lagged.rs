//! Sums of lagged products, from which every autocorrelation is made.

use super::moments::{dot, mean};
use crate::numerics::lanes::vectorized;

/// A transform costs about as much as this many lags taken one by one.
const DIRECT_LAGS: usize = 200;

/// Chains of one length, each centred on its own mean. Lags are computed as they are asked for,
/// since a chain that mixes well needs only a few.
pub struct Lagged {
    pub means: Vec<f64>,
    centred: Vec<f64>,
    length: usize,
    all_lags: Vec<f64>,
}

impl Lagged {
    /// The chains must not be empty.
    pub fn new(chains: &[&[f64]]) -> Self {
        let length = chains[0].len();
        let means: Vec<f64> = chains.iter().map(|chain| mean(chain)).collect();
        let mut centred = Vec::with_capacity(length * chains.len());
        for (chain, mean) in chains.iter().zip(&means) {
            centred.extend(chain.iter().map(|value| value - mean));
        }
        Self { means, centred, length, all_lags: Vec::new() }
    }

    /// The sum, over chains and draws, of each draw times the one `lag` later.
    pub fn products(&mut self, lag: usize) -> f64 {
        if lag < DIRECT_LAGS {
            return self.centred.chunks(self.length).map(|chain| dot(chain, &chain[lag..])).sum();
        }
        if self.all_lags.is_empty() {
            let mut spectrum = Spectrum::new(self.length);
            spectrum.add(&self.centred);
            self.all_lags = spectrum.into_products();
        }
        self.all_lags[lag]
    }
}

/// The summed power of many series, which gives their lagged products at every lag at once.
pub struct Spectrum {
    length: usize,
    power: Vec<f64>,
    /// The roots of unity for blocks of 2h are entries h..2h.
    roots: Wave,
    wave: Wave,
}

struct Wave {
    real: Vec<f64>,
    imaginary: Vec<f64>,
}

impl Spectrum {
    pub fn new(length: usize) -> Self {
        let size = (2 * length).next_power_of_two().max(2);
        let root = |entry: usize| {
            let half = 1 << entry.max(1).ilog2();
            (-std::f64::consts::PI * (entry % half) as f64 / half as f64).sin_cos()
        };
        let (imaginary, real) = (0..size).map(root).unzip();
        let wave = Wave { real: vec![0.0; size], imaginary: vec![0.0; size] };
        Self { length, power: vec![0.0; size], roots: Wave { real, imaginary }, wave }
    }

    /// Takes series laid end to end. Two share a transform as its real and imaginary parts: their
    /// cross terms are imaginary in the result.
    pub fn add(&mut self, series: &[f64]) {
        for pair in series.chunks(2 * self.length) {
            let (first, second) = pair.split_at(self.length);
            for (part, values) in [(&mut self.wave.real, first), (&mut self.wave.imaginary, second)] {
                part[..values.len()].copy_from_slice(values);
                part[values.len()..].fill(0.0);
            }
            self.wave.transform(&self.roots);
            for ((total, x), y) in self.power.iter_mut().zip(&self.wave.real).zip(&self.wave.imaginary) {
                *total += x * x + y * y;
            }
        }
    }

    pub fn into_products(mut self) -> Vec<f64> {
        let size = self.power.len();
        let mirror = |index: usize| index.reverse_bits() >> (usize::BITS - size.ilog2());
        self.wave.real = (0..size).map(|index| self.power[mirror(index)]).collect();
        self.wave.imaginary.fill(0.0);
        self.wave.transform(&self.roots);
        (0..self.length).map(|lag| self.wave.real[mirror(lag)] / size as f64).collect()
    }
}

impl Wave {
    /// The Fourier transform, left in bit-reversed order, which a sum of powers does not mind.
    fn transform(&mut self, roots: &Wave) {
        vectorized(
            #[inline(always)]
            || {
                for level in (0..self.real.len().ilog2()).rev() {
                    // Known sizes let the compiler unroll the short blocks.
                    match level {
                        0 => self.butterflies(1, roots),
                        1 => self.butterflies(2, roots),
                        2 => self.butterflies(4, roots),
                        3 => self.butterflies(8, roots),
                        _ => self.butterflies(1 << level, roots),
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn butterflies(&mut self, half: usize, roots: &Wave) {
        let (cosines, sines) = (&roots.real[half..][..half], &roots.imaginary[half..][..half]);
        for (x, y) in self.real.chunks_exact_mut(2 * half).zip(self.imaginary.chunks_exact_mut(2 * half)) {
            let ((low_x, high_x), (low_y, high_y)) = (x.split_at_mut(half), y.split_at_mut(half));
            for k in 0..half {
                let (gap_x, gap_y) = (low_x[k] - high_x[k], low_y[k] - high_y[k]);
                low_x[k] += high_x[k];
                low_y[k] += high_y[k];
                high_x[k] = gap_x * cosines[k] - gap_y * sines[k];
                high_y[k] = gap_x * sines[k] + gap_y * cosines[k];
            }
        }
    }
}
