//! The maximum clade credibility tree, with the support and the ages of its clades.

use super::Archive;
use crate::diagnostics::trees::{Grouping, SplitTable};
use crate::numerics::intervals::Interval;
use crate::tree::Tree;
use std::collections::HashMap;

pub struct Credible {
    /// Each node's age is the mean, over all draws, of the age of its tips' common ancestor
    /// (Heled & Bouckaert 2013). Unlike a clade's own mean age, that cannot exceed its parent's.
    pub tree: Tree,
    pub support: Vec<f64>,
    /// The mean, 2.5% and 97.5% points of each clade's age, in the draws that have the clade.
    pub ages: Vec<[f64; 3]>,
    nodes: HashMap<u64, usize>,
}

impl Credible {
    /// `None` if there are no draws.
    pub fn new(archives: &[&Archive], n_tips: usize) -> Option<Self> {
        let samples: Vec<_> = archives.iter().map(|archive| archive.sample(n_tips)).collect();
        let runs: Vec<_> = samples.iter().map(|sample| sample.after(0)).collect();
        let (run, draw) = SplitTable::new(&runs, Grouping::Clades).most_credible()?;
        let best = &archives[run].trees()[draw];
        let tree = best.tree();
        let nodes = Grouping::Clades.keys_of_tree(&tree).into_iter().zip(0..).collect();
        let mut credible = Self { tree, support: Vec::new(), ages: Vec::new(), nodes };

        let n_nodes = credible.tree.n_nodes();
        let n_draws = runs.iter().map(|run| run.draws.len()).sum::<usize>() as f64;
        let mut clade_ages = vec![Vec::new(); n_nodes];
        let mut ancestor_ages = vec![0.0; n_nodes];
        let mut ancestors: Vec<usize> = (0..n_nodes).collect();
        for dated in archives.iter().flat_map(|archive| archive.trees()) {
            let (tree, ages) = (dated.tree(), dated.ages());
            credible.shared_nodes(&tree).for_each(|(own, theirs)| clade_ages[own].push(ages[theirs]));
            for [node, left, right] in credible.tree.forks().iter().map(|fork| fork.nodes()) {
                ancestors[node] =
                    super::genealogy::common_ancestor(&tree, &ages, ancestors[left], ancestors[right]);
                ancestor_ages[node] += ages[ancestors[node]] / n_draws;
            }
        }
        credible.tree = best.with_ages(ancestor_ages);
        for ages in clade_ages {
            credible.support.push(ages.len() as f64 / n_draws);
            let Interval { mean, lower, upper, .. } = Interval::of_draws(ages);
            credible.ages.push([mean, lower, upper]);
        }
        Some(credible)
    }

    /// For each of `nodes`, the node of `other` that has the same tips.
    pub fn find(&self, nodes: &[usize], other: &Tree) -> Vec<Option<usize>> {
        let mut found = vec![None; other.n_nodes()];
        self.shared_nodes(other).for_each(|(own, theirs)| found[own] = Some(theirs));
        nodes.iter().map(|&node| found[node]).collect()
    }

    /// Each clade that both trees have, as its node here and its node in `other`.
    fn shared_nodes(&self, other: &Tree) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        let keys = Grouping::Clades.keys_of_tree(other).into_iter().zip(0..);
        keys.filter_map(|(key, theirs)| Some((*self.nodes.get(&key)?, theirs)))
    }
}
