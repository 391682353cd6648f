//! Rank-normalised ESS and R-hat (Vehtari et al. 2021), from one sort.

use super::ess::basic_ess;
use super::moments::shared_length;
use super::scale_reduction::split_rhat;
use std::cell::RefCell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankDiagnostics {
    pub bulk_ess: f64,
    /// The larger of the R-hats of the ranks and of the ranks of distances from the median.
    pub rhat: f64,
}

/// A draw and its place among the pooled draws.
type Draw = (f64, u32);

/// Memory that one column hands on to the next.
#[derive(Default)]
struct RankBuffers {
    values: Vec<f64>,
    keys: Vec<u64>,
    spare_keys: Vec<u64>,
    sorted: Vec<Draw>,
    folded: Vec<Draw>,
    /// The normal score of each whole and half rank.
    scores: Vec<f64>,
}

thread_local! {
    static BUFFERS: RefCell<RankBuffers> = RefCell::default();
}

/// The bulk ESS and the rank-normalised R-hat.
pub fn rank_diagnostics(chains: &[&[f64]]) -> RankDiagnostics {
    let length = shared_length(chains);
    let unknown = RankDiagnostics { bulk_ess: f64::NAN, rhat: f64::NAN };
    if length < 4 {
        return unknown;
    }
    BUFFERS.with_borrow_mut(|buffers| {
        buffers.values.clear();
        chains.iter().for_each(|chain| buffers.values.extend(&chain[..length]));
        if !buffers.values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return unknown;
        }
        buffers.sort();
        let RankBuffers { values, sorted, folded, scores, .. } = buffers;
        let median = (sorted[(sorted.len() - 1) / 2].0 + sorted[sorted.len() / 2].0) / 2.0;
        if length % 2 == 1 {
            sorted.retain(|draw| draw.1 % length as u32 != length as u32 / 2);
        }
        if scores.len() != 2 * sorted.len() - 1 {
            *scores = normal_scores(sorted.len());
        }
        let bulk = scored_chains(sorted, scores, values, length);
        let (bulk_ess, bulk_rhat) = (basic_ess(&bulk), split_rhat(&bulk));
        fold(sorted, median, folded);
        RankDiagnostics {
            bulk_ess,
            rhat: bulk_rhat.max(split_rhat(&scored_chains(folded, scores, values, length))),
        }
    })
}

impl RankBuffers {
    /// Two radix passes over a coarse key put nearly every draw in its place, several times
    /// faster than comparisons would; the few that share a key are then compared.
    fn sort(&mut self) {
        const DIGIT: u32 = 11;
        const TOP: u64 = (1 << (2 * DIGIT)) - 1;
        let Self { values, keys, spare_keys, sorted, .. } = self;
        let (low, high) = values.iter().fold((values[0], values[0]), |(low, high), &value| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        });
        keys.clear();
        if low > 0.0 {
            // The bits of a positive number are a log scale, which suits rates with long tails.
            let shift = (64 - (high.to_bits() - low.to_bits()).leading_zeros()).saturating_sub(2 * DIGIT);
            let key = |value: &f64| (value.to_bits() - low.to_bits()) >> shift;
            keys.extend(values.iter().zip(0..).map(|(value, place)| (key(value) << 32) | place));
        } else {
            let scale = TOP as f64 / (high - low);
            let key = |value: &f64| u64::from(((value - low) * scale) as u32).min(TOP);
            keys.extend(values.iter().zip(0..).map(|(value, place)| (key(value) << 32) | place));
        }

        let digit = |key: u64, pass: u32| (key >> (32 + pass * DIGIT)) as usize % (1 << DIGIT);
        let mut starts = [[0u32; 1 << DIGIT]; 2];
        for &key in keys.iter() {
            starts[0][digit(key, 0)] += 1;
            starts[1][digit(key, 1)] += 1;
        }
        spare_keys.resize(keys.len(), 0);
        for (pass, starts) in (0..).zip(&mut starts) {
            starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for &key in keys.iter() {
                let start = &mut starts[digit(key, pass)];
                spare_keys[*start as usize] = key;
                *start += 1;
            }
            std::mem::swap(keys, spare_keys);
        }

        sorted.clear();
        sorted.extend(keys.iter().map(|&key| (values[key as u32 as usize], key as u32)));
        let mut next = 1;
        while next < sorted.len() {
            if sorted[next].0 < sorted[next - 1].0 {
                let shares_key = |key: &&u64| *key >> 32 == keys[next] >> 32;
                let start = next - keys[..next].iter().rev().take_while(shares_key).count();
                next += keys[next..].iter().take_while(shares_key).count();
                sorted[start..next].sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            }
            next += 1;
        }
    }
}

/// Distances from the median in order. The farthest draw left is always at one end or the other.
fn fold(sorted: &[Draw], median: f64, folded: &mut Vec<Draw>) {
    folded.resize(sorted.len(), (0.0, 0));
    let (mut low, mut high) = (0, sorted.len() - 1);
    for slot in folded.iter_mut().rev() {
        let takes_low = usize::from(median - sorted[low].0 >= sorted[high].0 - median);
        let (value, place) = sorted[high - takes_low * (high - low)];
        *slot = ((value - median).abs(), place);
        low += takes_low;
        high = (high + takes_low).wrapping_sub(1);
    }
}

/// Overwrites each value by the normal score of its rank, ties taking their average rank.
fn scored_chains<'a>(
    sorted: &[Draw],
    scores: &[f64],
    values: &'a mut [f64],
    length: usize,
) -> Vec<&'a [f64]> {
    let mut passed = 0;
    for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
        let score = scores[2 * passed + ties.len() - 1];
        ties.iter().for_each(|draw| values[draw.1 as usize] = score);
        passed += ties.len();
    }
    values.chunks(length).collect()
}

/// Scores of the ranks 1, 1.5, 2, ... up to `count`.
fn normal_scores(count: usize) -> Vec<f64> {
    let score = |step: usize| lower_normal_quantile((step as f64 / 2.0 + 0.625) / (count as f64 + 0.25));
    let lower: Vec<f64> = (0..count - 1).map(score).collect();
    lower.iter().copied().chain([0.0]).chain(lower.iter().rev().map(|score| -score)).collect()
}

/// For probabilities up to a half: Hastings's approximation, then the inverse's Taylor series.
fn lower_normal_quantile(probability: f64) -> f64 {
    use std::f64::consts::{FRAC_1_SQRT_2, TAU};
    let t = (-2.0 * probability.ln()).sqrt();
    let z = (2.515517 + t * (0.802853 + t * 0.010328))
        / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
        - t;
    let step = (probability - 0.5 * libm::erfc(-z * FRAC_1_SQRT_2)) * TAU.sqrt() * (0.5 * z * z).exp();
    z + step * (1.0 + step * (z / 2.0 + step * (1.0 + 2.0 * z * z) / 6.0))
}
