//! Sums of lagged products, from which every autocorrelation is made.

use super::moments::{dot, mean};
use nalgebra::Complex;

/// A transform costs about as much as this many lags taken one by one.
const DIRECT_LAGS: usize = 400;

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
            self.all_lags = self.products_by_transform();
        }
        self.all_lags[lag]
    }

    /// Two chains share a transform as its real and imaginary parts: their cross terms are
    /// imaginary in the result.
    fn products_by_transform(&self) -> Vec<f64> {
        let size = (2 * self.length).next_power_of_two();
        let turn = -std::f64::consts::TAU / size as f64;
        let roots: Vec<_> = (0..size / 2).map(|k| Complex::from_polar(1.0, turn * k as f64)).collect();
        let mut power = vec![Complex::ZERO; size];
        for pair in self.centred.chunks(2 * self.length) {
            let (real, imaginary) = pair.split_at(self.length);
            let mut wave = vec![Complex::ZERO; size];
            wave.iter_mut().zip(real).for_each(|(point, &value)| point.re = value);
            wave.iter_mut().zip(imaginary).for_each(|(point, &value)| point.im = value);
            fourier_transform(&mut wave, &roots);
            power.iter_mut().zip(&wave).for_each(|(total, point)| total.re += point.norm_sqr());
        }
        fourier_transform(&mut power, &roots);
        power[..self.length].iter().map(|point| point.re / size as f64).collect()
    }
}

/// In place, for a power of two; `roots` holds the first half of that many roots of unity.
fn fourier_transform(wave: &mut [Complex<f64>], roots: &[Complex<f64>]) {
    let bits = wave.len().trailing_zeros();
    for index in 0..wave.len() {
        let mirror = index.reverse_bits() >> (usize::BITS - bits);
        if index < mirror {
            wave.swap(index, mirror);
        }
    }
    for half in (0..bits).map(|level| 1 << level) {
        for block in wave.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            for ((low, high), root) in low.iter_mut().zip(high).zip(roots.iter().step_by(roots.len() / half))
            {
                let turned = *high * root;
                (*low, *high) = (*low + turned, *low - turned);
            }
        }
    }
}
