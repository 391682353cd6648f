//! Parsimony on 64 sites at a time. It only guides proposals and starting trees.

use super::Patterns;
use crate::numerics::lanes::vectorized;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// For each base, the sites that allow it.
type Block = [u64; 4];

/// The variable sites of all subsets, one bit a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedSites {
    /// One row of blocks for each tip. Spare bits allow every base, and so cost nothing.
    blocks: Vec<Block>,
    width: usize,
    variable_share: f64,
}

impl PackedSites {
    pub fn new(subsets: &[Patterns], n_tips: usize) -> Self {
        let mut sites = Vec::new();
        for subset in subsets {
            for (pattern, _) in subset.shared_bases().iter().enumerate().filter(|&(_, &shared)| shared == 0) {
                sites.extend(std::iter::repeat_n((subset, pattern), subset.counts[pattern] as usize));
            }
        }
        let width = sites.len().div_ceil(64);
        let mut blocks = vec![[u64::MAX; 4]; n_tips * width];
        for tip in 0..n_tips {
            for (site, (subset, pattern)) in sites.iter().enumerate() {
                for (base, word) in blocks[tip * width + site / 64].iter_mut().enumerate() {
                    *word ^= u64::from(!subset.bases[tip][*pattern] >> base & 1) << (site % 64);
                }
            }
        }
        let n_sites: f64 = subsets.iter().map(Patterns::n_sites).sum();
        Self { blocks, width, variable_share: sites.len() as f64 / n_sites }
    }

    /// The share of sites at which two tips differ, unless they have no variable site in common.
    #[inline(always)]
    pub fn difference(&self, one: usize, other: usize) -> Option<f64> {
        let (mut differing, mut known) = (0, 0);
        let unknown = |block: &Block| block[0] & block[1] & block[2] & block[3];
        for (a, b) in row(&self.blocks, self.width, one).iter().zip(row(&self.blocks, self.width, other)) {
            differing += disjoint(a, b).count_ones();
            known += (unknown(a) | unknown(b)).count_zeros();
        }
        (known > 0).then(|| self.variable_share * f64::from(differing) / f64::from(known))
    }
}

#[inline(always)]
fn row(blocks: &[Block], width: usize, node: usize) -> &[Block] {
    &blocks[node * width..][..width]
}

#[inline(always)]
fn disjoint(a: &Block, b: &Block) -> u64 {
    !(a[0] & b[0] | a[1] & b[1] | a[2] & b[2] | a[3] & b[3])
}

/// Fitch's rule: the shared bases, or all the bases where none is shared.
#[inline(always)]
fn meet(a: &Block, b: &Block) -> Block {
    let conflict = disjoint(a, b);
    std::array::from_fn(|base| a[base] & b[base] | conflict & (a[base] | b[base]))
}

#[inline(always)]
fn join(sets: &mut [Block], width: usize, [to, one, other]: [usize; 3]) {
    for at in 0..width {
        sets[to * width + at] = meet(&sets[one * width + at], &sets[other * width + at]);
    }
}

/// Scores every place to which a subtree could move.
pub struct Fitch {
    /// The sets below each node, and then the sets above each.
    sets: Vec<Block>,
    width: usize,
}

impl Fitch {
    pub fn new(sites: &PackedSites, n_nodes: usize) -> Self {
        let mut sets = sites.blocks.clone();
        sets.resize(2 * n_nodes * sites.width, [u64::MAX; 4]);
        Self { sets, width: sites.width }
    }

    /// The changes that `subtree` adds on the branch above each node of `places`, once it has
    /// been cut from the tree. Its parent and its sibling then share one branch.
    pub fn costs(&mut self, tree: &Tree, subtree: usize, places: &[usize], costs: &mut Vec<f64>) {
        let (width, above) = (self.width, tree.n_nodes());
        let sets = &mut self.sets[..];
        // The root's sets from above allow every base, so they stand in for the cut subtree.
        let remaining = |node| if node == subtree { above + tree.root() } else { node };
        vectorized(
            #[inline(always)]
            || {
                for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
                    join(sets, width, [node, remaining(left), remaining(right)]);
                }
                for [node, left, right] in tree.forks().iter().rev().map(|fork| fork.nodes()) {
                    join(sets, width, [above + left, above + node, remaining(right)]);
                    join(sets, width, [above + right, above + node, remaining(left)]);
                }
                costs.clear();
                for &place in places {
                    let [moved, below, over] = [subtree, place, above + place].map(|at| row(sets, width, at));
                    let mut changes = 0;
                    for at in 0..width {
                        changes += disjoint(&moved[at], &meet(&below[at], &over[at])).count_ones();
                    }
                    costs.push(f64::from(changes));
                }
            },
        );
    }
}
