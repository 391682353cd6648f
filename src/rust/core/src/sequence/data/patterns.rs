//! Alignments, and their compression to distinct site patterns.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A set of bases has one bit for each of A, C, G and T.
pub const ANY_BASE: u8 = 15;
/// The IUPAC letter of each set of bases, from 1.
const LETTERS: &[u8] = b"ACMGRSVTWYHKDBN";

/// One subset of the sites.
#[derive(Clone, Debug, Deserialize)]
pub struct Alignment {
    pub name: String,
    /// IUPAC letters for each species, all of one length.
    pub sequences: Vec<String>,
}

/// The distinct columns of an alignment, the rarest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patterns {
    pub name: String,
    /// `bases[tip][pattern]` is the set of bases that the tip may have.
    pub bases: Vec<Vec<u8>>,
    /// The number of sites with each pattern.
    pub counts: Vec<u32>,
}

impl Patterns {
    pub fn new(alignment: &Alignment) -> Result<Self> {
        let n_tips = alignment.sequences.len();
        let n_sites = alignment.sequences.first().map_or(0, String::len);
        let mut sets = [0; 256];
        for (letter, set) in LETTERS.iter().zip(1..).chain([(&b'-', ANY_BASE), (&b'?', ANY_BASE)]) {
            sets[usize::from(*letter)] = set;
        }
        let mut sites = vec![0; n_tips * n_sites];
        for (tip, sequence) in alignment.sequences.iter().enumerate() {
            for (site, letter) in sites.chunks_exact_mut(n_tips).zip(sequence.bytes()) {
                site[tip] = sets[usize::from(letter)];
            }
        }
        if sites.is_empty() || sites.contains(&0) {
            return Err(Error::new(
                "alignment",
                format!("Subset \"{}\" is not an alignment of DNA.", alignment.name),
                "Give sequences of one length, in IUPAC letters.",
            ));
        }
        Ok(Self::of_sites(&alignment.name, &sites, n_tips))
    }

    /// `sites` holds one column of sets after another.
    pub fn of_sites(name: &str, sites: &[u8], n_tips: usize) -> Self {
        let mut counts = HashMap::new();
        sites.chunks_exact(n_tips).for_each(|site| *counts.entry(site).or_insert(0) += 1);
        let mut patterns: Vec<(u32, &[u8])> = counts.into_iter().map(|(site, count)| (count, site)).collect();
        patterns.sort_unstable();
        Self {
            name: name.into(),
            bases: (0..n_tips).map(|tip| patterns.iter().map(|(_, site)| site[tip]).collect()).collect(),
            counts: patterns.iter().map(|&(count, _)| count).collect(),
        }
    }

    pub fn n_sites(&self) -> f64 {
        self.counts.iter().copied().map(f64::from).sum()
    }

    /// The bases that every tip allows, for each pattern.
    pub fn shared_bases(&self) -> Vec<u8> {
        let mut shared = vec![ANY_BASE; self.counts.len()];
        for tip in &self.bases {
            shared.iter_mut().zip(tip).for_each(|(all, one)| *all &= one);
        }
        shared
    }

    /// How often a tip has each base without ambiguity.
    pub fn base_counts(&self, tip: usize) -> [f64; 4] {
        let mut totals = [0.0; 4];
        for (&set, &count) in self.bases[tip].iter().zip(&self.counts) {
            if set.is_power_of_two() {
                totals[set.trailing_zeros() as usize] += f64::from(count);
            }
        }
        totals
    }

    pub fn total_base_counts(&self) -> [f64; 4] {
        let tips = (0..self.bases.len()).map(|tip| self.base_counts(tip));
        tips.fold([0.0; 4], |sum, tip| std::array::from_fn(|base| sum[base] + tip[base]))
    }

    /// An absent base is counted once, because an ambiguity code may still stand for it.
    pub fn empirical_frequencies(&self) -> [f64; 4] {
        let counts = self.total_base_counts().map(|count| count.max(1.0));
        counts.map(|count| count / counts.iter().sum::<f64>())
    }
}
