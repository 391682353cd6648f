//! Rounded and tied values.
//!
//! Equal values in relatives would reward rates of zero without limit, so they are given the
//! variance of rounding. Values pile up on the levels of a coarse trait ([`heaps`]), or species
//! repeat each other in every trait ([`duplicates`]). Data that do neither are left exact.
//!
//! No test tells a tie from a difference of [`RESOLUTION`], and a tie that passes none of them is
//! blurred by only about that much. So the answer does not hang on whether a tie is exact.

mod duplicates;
mod heaps;
mod ranking;
#[cfg(test)]
mod tests;

use super::observations::Observations;
use crate::tree::Tree;
use ranking::Ranking;

/// The smallest difference that counts, and the finest rounding step, in a trait's spreads.
const RESOLUTION: f64 = 0.002;
const FINEST_STEP: f64 = 0.005;
/// How rarely continuous values may make a pattern that is taken for rounding.
const FALSE_ALARM: f64 = 1e-4;
/// Values are suspect only if they are this much closer than their distance on the tree suggests.
const SUSPECT_RATIO: f64 = 0.05;

/// Gives tied observations a known variance, and returns their tips.
pub fn blur(tree: &Tree, observations: &mut [Observations]) -> Vec<usize> {
    let paths = Paths::new(tree);
    let mut traits: Vec<Ranking> = observations.iter().map(Ranking::new).collect();
    traits.iter_mut().for_each(|ranking| heaps::round(ranking, &paths));
    duplicates::round(&mut traits, &paths);
    for (observations, ranking) in observations.iter_mut().zip(&traits) {
        for (observations, step) in observations.iter_mut().zip(&ranking.steps) {
            let exact = observations.iter_mut().filter(|observation| observation.is_exact());
            exact.for_each(|observation| observation.known_variance = step * step / 12.0);
        }
    }
    (0..tree.n_tips()).filter(|&tip| traits.iter().any(|ranking| ranking.steps[tip] > 0.0)).collect()
}

/// Distances between tips, in mean heights of the tree.
struct Paths<'a> {
    tree: &'a Tree,
    height: f64,
    /// Every node comes after its descendants.
    order: Vec<usize>,
}

impl<'a> Paths<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut order = vec![0; tree.n_nodes()];
        tree.forks().iter().enumerate().for_each(|(place, fork)| order[fork.nodes()[0]] = place + 1);
        let height = tree.mean_height();
        Self { tree, height, order }
    }

    fn distance(&self, mut ends: [usize; 2]) -> f64 {
        let mut length = 0.0;
        while ends[0] != ends[1] {
            let lower = &mut ends[usize::from(self.order[ends[1]] < self.order[ends[0]])];
            length += self.tree.lengths[*lower];
            *lower = self.tree.parent(*lower);
        }
        length / self.height
    }
}

/// Whether `count` events are too many where `expected` would happen by chance, in any of `tries`.
fn is_beyond_chance(count: usize, expected: f64, tries: usize) -> bool {
    let count = count as f64;
    count * expected.ln() - crate::numerics::log_gamma(count + 1.0) < (FALSE_ALARM / tries as f64).ln()
}
