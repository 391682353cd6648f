//! How often each split, or clade, was sampled in each run.

use super::sample::PostBurnin;
use super::shape::{Grouping, KeyMap, Shape};
use crate::diagnostics::{Constancy, constancy, is_rare_event};

/// Splits are numbered as they are met. Only those that a tree could lack are counted.
pub struct SplitTable<'a> {
    pub(super) n_taxa: usize,
    pub(super) grouping: Grouping,
    /// The distinct topologies of all runs, and the splits of each.
    pub(super) topologies: Vec<&'a Shape>,
    pub(super) contents: Vec<Vec<u32>>,
    /// The topology of each draw of each run.
    pub(super) draws: Vec<Vec<u32>>,
    /// By run, then split.
    pub(super) counts: Vec<Vec<u32>>,
    /// A topology and node where each split's taxa can be looked up.
    sources: Vec<[u32; 2]>,
    numbers: KeyMap,
}

impl<'a> SplitTable<'a> {
    pub fn new(runs: &[PostBurnin<'a>], grouping: Grouping) -> Self {
        let n_taxa = runs.first().map_or(0, |run| run.n_taxa);
        let (mut seen, mut topologies) = (KeyMap::default(), Vec::new());
        let draws = runs.iter().map(|run| run.topologies(grouping, &mut seen, &mut topologies)).collect();
        let (mut numbers, mut sources) = (KeyMap::default(), Vec::new());
        let mut splits_of = |(shape, topology): (&&Shape, u32)| {
            let number = |(node, key): (usize, u64)| {
                *numbers.entry(key).or_insert_with(|| {
                    sources.push([topology, node as u32]);
                    sources.len() as u32 - 1
                })
            };
            grouping.groups(shape, n_taxa).map(number).collect()
        };
        let contents = topologies.iter().zip(0..).map(&mut splits_of).collect();
        let mut table =
            Self { n_taxa, grouping, topologies, contents, draws, counts: vec![], sources, numbers };
        let count = |draws: &Vec<u32>| {
            let mut counts = vec![0; table.n_splits()];
            table.tally(draws, &mut counts);
            counts
        };
        table.counts = table.draws.iter().map(count).collect();
        table
    }

    pub(super) fn tally(&self, draws: &[u32], counts: &mut [u32]) {
        for repeats in draws.chunk_by(|a, b| a == b) {
            for &split in &self.contents[repeats[0] as usize] {
                counts[split as usize] += repeats.len() as u32;
            }
        }
    }

    pub fn n_splits(&self) -> usize {
        self.sources.len()
    }

    pub fn n_topologies(&self) -> usize {
        self.topologies.len()
    }

    /// For a split, the side that lacks the first taxon.
    pub fn members(&self, split: usize) -> Vec<usize> {
        let [topology, node] = self.sources[split];
        self.topologies[topology as usize].members(node as usize, self.n_taxa, self.grouping)
    }

    pub fn run_frequency(&self, run: usize, split: usize) -> f64 {
        f64::from(self.counts[run][split]) / self.draws[run].len() as f64
    }

    pub(super) fn pooled_frequency(&self, split: usize) -> f64 {
        let count: f64 = self.counts.iter().map(|counts| f64::from(counts[split])).sum();
        count / self.draws.iter().map(Vec::len).sum::<usize>() as f64
    }

    /// The share of all draws that have the group with this key. Tips and the root are not
    /// counted, and give 0.
    pub fn frequency(&self, key: u64) -> f64 {
        self.number_of(key).map_or(0.0, |split| self.pooled_frequency(split))
    }

    pub(super) fn number_of(&self, key: u64) -> Option<usize> {
        self.numbers.get(&key).map(|&split| split as usize)
    }

    /// Whether all runs rest on the same unrooted topology, leaving it never or only as a rare event.
    pub fn is_settled(&self) -> bool {
        let key = |shape: &&Shape| (Grouping::Splits.topology_key(shape, self.n_taxa) >> 11) as f64;
        let keys: Vec<f64> = self.topologies.iter().map(key).collect();
        let series: Vec<Vec<f64>> =
            self.draws.iter().map(|draws| draws.iter().map(|&draw| keys[draw as usize]).collect()).collect();
        let chains: Vec<&[f64]> = series.iter().map(Vec::as_slice).collect();
        constancy(&chains) == Constancy::Fixed || is_rare_event(&chains)
    }

    /// The fewest topologies that make up `percent` of the pooled draws.
    pub fn credible_set_size(&self, percent: usize) -> usize {
        let mut counts = vec![0usize; self.n_topologies()];
        self.draws.iter().flatten().for_each(|&draw| counts[draw as usize] += 1);
        counts.sort_unstable();
        let wanted = (counts.iter().sum::<usize>() * percent).div_ceil(100);
        let before =
            counts.iter().rev().scan(0, |total, count| Some(std::mem::replace(total, *total + count)));
        before.take_while(|&total| total < wanted).count()
    }
}
