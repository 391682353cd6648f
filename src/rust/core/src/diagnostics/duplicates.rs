//! Runs that are copies of one another, whose agreement shows nothing.
//!
//! A copy may be whole, cut at either end or thinned, as when two jobs were given one seed.

use std::collections::{HashMap, HashSet};

/// Independent runs never share this many changes of state in a row, with their timing, even in a
/// single column of zeros and ones.
const WINDOW: usize = 32;
/// A run that seldom changes is compared on all the changes that it has, if it has this many.
const SHORTEST_WINDOW: usize = 8;

/// A run's generations, and a hash of the whole of each draw.
pub struct Fingerprints<'a> {
    generations: &'a [f64],
    draws: Vec<u64>,
}

fn combine(hash: u64, value: u64) -> u64 {
    let mixed = (hash ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mixed ^ (mixed >> 29)
}

impl<'a> Fingerprints<'a> {
    /// Of the last `n_draws` of the generations.
    pub fn new(generations: &'a [f64], n_draws: usize) -> Self {
        let generations = &generations[generations.len().saturating_sub(n_draws)..];
        Self { generations, draws: vec![1; generations.len()] }
    }

    pub fn add_column(&mut self, column: &[f64]) {
        self.draws.iter_mut().zip(column).for_each(|(hash, value)| *hash = combine(*hash, value.to_bits()));
    }

    fn interval(&self) -> Option<f64> {
        self.generations.last_chunk().map(|[before, last]| last - before)
    }

    /// The draws at generations that `other` has too.
    fn alongside(&self, other: &Self) -> Vec<u64> {
        let shared: HashSet<u64> = other.generations.iter().map(|generation| generation.to_bits()).collect();
        let draws = self.generations.iter().zip(&self.draws);
        draws
            .filter(|(generation, _)| shared.contains(&generation.to_bits()))
            .map(|(_, &draw)| draw)
            .collect()
    }
}

/// For each run, an earlier one with which it shares a stretch of draws.
pub fn duplicated_runs(runs: &[Fingerprints]) -> Vec<Option<usize>> {
    let mut originals = shared_stretches(&runs.iter().map(|run| &run.draws[..]).collect::<Vec<_>>());
    for (index, (run, original)) in runs.iter().zip(&mut originals).enumerate() {
        let is_thinned_copy = |other: &Fingerprints| {
            other.interval() != run.interval()
                && shared_stretches(&[&other.alongside(run), &run.alongside(other)])[1].is_some()
        };
        *original = original.or_else(|| runs[..index].iter().position(is_thinned_copy));
    }
    originals
}

fn shared_stretches(runs: &[&[u64]]) -> Vec<Option<usize>> {
    let holds_of = |run: &&[u64]| -> Vec<u64> {
        let mut holds = run.chunk_by(|a, b| a == b).map(|hold| combine(hold[0], hold.len() as u64));
        // The first and the last may have been cut short.
        holds.next_back();
        holds.skip(1).collect()
    };
    let holds: Vec<Vec<u64>> = runs.iter().map(holds_of).collect();
    let window = holds.iter().map(Vec::len).filter(|&n| n >= SHORTEST_WINDOW).fold(WINDOW, usize::min);
    let hash = |window: &[u64]| window.iter().copied().fold(1, combine);
    let mut first_seen = HashMap::new();
    let original = |(run, holds): (usize, &Vec<u64>)| {
        let found = holds.windows(window).find_map(|window| first_seen.get(&hash(window)).copied());
        // A shared stretch of twice the window holds one of these.
        for window in holds.chunks_exact(window) {
            first_seen.entry(hash(window)).or_insert(run);
        }
        found
    };
    holds.iter().enumerate().map(original).collect()
}
