//! Trees that sum up a sample, and the distance between two of them.

use super::shape::{Grouping, Nesting, Shape};
use super::splits::SplitTable;
use std::collections::HashSet;

#[derive(Clone, Debug)]
pub struct SummaryTree {
    pub shape: Shape,
    /// The pooled frequency of the group under each internal node.
    pub support: Vec<f64>,
}

impl SplitTable<'_> {
    /// The run and draw of the MCC tree: the first with the largest product of frequencies.
    pub fn most_credible(&self) -> Option<(usize, usize)> {
        // Whole numbers, so that the order of a tree's splits cannot break a tie.
        let cost = |split| (-self.pooled_frequency(split).ln() * 2f64.powi(40)) as u64;
        let costs: Vec<u64> = (0..self.n_splits()).map(cost).collect();
        let total = |splits: &Vec<u32>| splits.iter().map(|&split| costs[split as usize]).sum::<u64>();
        let best = (0..self.n_topologies()).min_by_key(|&topology| total(&self.contents[topology]))?;
        let place = |draws: &Vec<u32>| draws.iter().position(|&draw| draw as usize == best);
        self.draws.iter().enumerate().find_map(|(run, draws)| Some((run, place(draws)?)))
    }

    /// A sampled tree with the support of its nodes.
    pub fn with_support(&self, shape: Shape) -> SummaryTree {
        // A group of a sampled tree that was never counted is one that no tree can lack.
        let support = |&key: &u64| Some(self.frequency(key)).filter(|&share| share > 0.0).unwrap_or(1.0);
        let support = self.grouping.keys(&shape, self.n_taxa)[self.n_taxa..].iter().map(support).collect();
        SummaryTree { shape, support }
    }

    /// The tree of the groups with a frequency of at least `least`, and over a half.
    pub fn consensus(&self, least: f64) -> SummaryTree {
        let is_in =
            |&split: &usize| self.pooled_frequency(split) > 0.5 && self.pooled_frequency(split) >= least;
        let mut sizes = vec![0; self.n_splits()];
        // Any two such groups share a tree, so the smallest group around each is seen in one.
        let mut holders: Vec<Option<usize>> = vec![None; self.n_taxa + self.n_splits()];
        for shape in &self.topologies {
            let keys = self.grouping.keys(shape, self.n_taxa);
            let mut innermost = vec![None; keys.len()];
            for Nesting { node, within, size } in self.grouping.nestings(shape, self.n_taxa) {
                let around = within.and_then(|outer| innermost[outer]);
                let own = self.number_of(keys[node]).filter(is_in);
                innermost[node] = own.or(around);
                let place = match own {
                    Some(split) => {
                        sizes[split] = size;
                        self.n_taxa + split
                    }
                    None if node < self.n_taxa => node,
                    None => continue,
                };
                let candidates = holders[place].into_iter().chain(around.filter(|_| around != own));
                holders[place] = candidates.min_by_key(|&split| sizes[split]);
            }
        }
        let mut splits: Vec<usize> = (0..self.n_splits()).filter(is_in).collect();
        splits.sort_by_key(|&split| sizes[split]);
        let (root, mut nodes) = ((self.n_taxa + splits.len()) as u32, vec![0; self.n_splits()]);
        splits.iter().zip(self.n_taxa as u32..).for_each(|(&split, node)| nodes[split] = node);
        let places = (0..self.n_taxa).chain(splits.iter().map(|split| self.n_taxa + split));
        let parents = places.map(|place| holders[place].map_or(root, |split| nodes[split])).chain([root]);
        self.with_support(Shape { parents: parents.collect(), lengths: Vec::new() })
    }
}

impl SplitTable<'_> {
    /// The greedy consensus: the groups that count towards the ASDSF, the commonest first, each if
    /// it fits those before it. So it also has groups that only some runs found. With it comes the
    /// group under each internal node but the root.
    pub fn greedy_consensus(&self) -> (SummaryTree, Vec<usize>) {
        let mut candidates: Vec<usize> = self.agreement().splits.iter().map(|split| split.0).collect();
        candidates
            .sort_by(|&a, &b| self.pooled_frequency(b).total_cmp(&self.pooled_frequency(a)).then(a.cmp(&b)));
        let mut groups: Vec<(usize, Vec<usize>)> = Vec::new();
        let mut groups_of_taxon = vec![Vec::<usize>::new(); self.n_taxa];
        for split in candidates {
            let members = self.members(split);
            let mut shared = vec![0; groups.len()];
            members.iter().flat_map(|&taxon| &groups_of_taxon[taxon]).for_each(|&group| shared[group] += 1);
            if groups.iter().zip(shared).all(|((_, other), n)| [0, other.len(), members.len()].contains(&n)) {
                members.iter().for_each(|&taxon| groups_of_taxon[taxon].push(groups.len()));
                groups.push((split, members));
            }
        }
        groups.sort_by_key(|(_, members)| members.len());
        let root = self.n_taxa + groups.len();
        let mut parents = vec![root as u32; root + 1];
        let mut outermost: Vec<usize> = (0..self.n_taxa).collect();
        for ((_, members), node) in groups.iter().zip(self.n_taxa..) {
            members
                .iter()
                .for_each(|&taxon| parents[std::mem::replace(&mut outermost[taxon], node)] = node as u32);
        }
        let splits = groups.into_iter().map(|(split, _)| split).collect();
        (self.with_support(Shape { parents, lengths: Vec::new() }), splits)
    }
}

/// The number of splits in just one of two trees, and its share of all their splits.
pub fn robinson_foulds(a: &Shape, b: &Shape, n_taxa: usize) -> (usize, f64) {
    let splits = |shape| Grouping::Splits.groups(shape, n_taxa).map(|(_, key)| key).collect::<HashSet<_>>();
    let (a, b) = (splits(a), splits(b));
    let distance = a.symmetric_difference(&b).count();
    (distance, distance as f64 / (a.len() + b.len()).max(1) as f64)
}
