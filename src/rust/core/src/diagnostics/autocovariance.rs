//! Sums of lagged products, from which every autocorrelation is made.

use super::moments::{dot, mean};
use rustfft::{Fft, FftPlanner, num_complex::Complex};
use std::sync::Arc;

/// A transform costs about as much as this many lags taken one by one.
const DIRECT_LAGS: usize = 200;

/// Chains of one length, each centred on its own mean. Lags are computed as they are asked for,
/// since a chain that mixes well needs only a few.
pub struct Autocovariance {
    pub means: Vec<f64>,
    centred: Vec<f64>,
    length: usize,
    all_lags: Vec<f64>,
}

impl Autocovariance {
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
            let mut spectrum = PowerSpectrum::new(self.length);
            spectrum.add(&self.centred);
            self.all_lags = spectrum.into_products();
        }
        self.all_lags[lag]
    }
}

/// The summed power of many series, which gives their lagged products at every lag at once.
pub struct PowerSpectrum {
    length: usize,
    fft: Arc<dyn Fft<f64>>,
    power: Vec<f64>,
    signal: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
}

impl PowerSpectrum {
    pub fn new(length: usize) -> Self {
        // Padding keeps the end of a series from wrapping round to its start.
        let size = (2 * length).next_power_of_two();
        let fft = FftPlanner::new().plan_fft_forward(size);
        let [signal, scratch] = [size, fft.get_inplace_scratch_len()].map(|n| vec![Complex::default(); n]);
        Self { length, fft, power: vec![0.0; size], signal, scratch }
    }

    /// Takes series laid end to end. Two share a transform as its real and imaginary parts: their
    /// cross terms are imaginary in the result.
    pub fn add(&mut self, series: &[f64]) {
        for pair in series.chunks(2 * self.length) {
            let (first, second) = pair.split_at(self.length);
            self.signal.fill(Complex::default());
            self.signal.iter_mut().zip(first).for_each(|(point, &value)| point.re = value);
            self.signal.iter_mut().zip(second).for_each(|(point, &value)| point.im = value);
            self.fft.process_with_scratch(&mut self.signal, &mut self.scratch);
            self.power.iter_mut().zip(&self.signal).for_each(|(total, point)| *total += point.norm_sqr());
        }
    }

    pub fn into_products(mut self) -> Vec<f64> {
        self.signal.iter_mut().zip(&self.power).for_each(|(point, &power)| *point = power.into());
        self.fft.process_with_scratch(&mut self.signal, &mut self.scratch);
        self.signal[..self.length].iter().map(|point| point.re / self.power.len() as f64).collect()
    }
}
