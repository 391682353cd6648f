//! Could the fitted substitution model have made these alignments?

use super::data::{ANY_BASE, Patterns};
use super::genealogy::Genealogy;
use super::substitution::Process;
use super::{Archive, SequenceModel};
use crate::numerics::intervals::Interval;
use crate::numerics::{Draw, Rng};
use std::array::from_fn;

/// One statistic of one subset, against its values in simulated alignments.
#[derive(Clone, Debug)]
pub struct PredictiveCheck {
    pub subset: String,
    pub statistic: &'static str,
    pub observed: f64,
    /// The 2.5%, 50% and 97.5% points.
    pub predicted: [f64; 3],
    /// The share of simulated values above the observed one, with ties counted as a half.
    pub p_value: f64,
}

type Statistic = fn(&Patterns) -> f64;
const STATISTICS: [(&str, Statistic); 3] =
    [("multinomial", multinomial), ("diversity", diversity), ("composition", composition)];

impl SequenceModel {
    /// Simulates from up to `most` evenly spaced draws. `None` if there are none.
    pub fn check_substitution(
        &self,
        archives: &[&Archive],
        most: usize,
        rng: &mut Rng,
    ) -> Option<Vec<PredictiveCheck>> {
        let states: Vec<_> = archives.iter().flat_map(|archive| &archive.states.items).collect();
        let count = Some(most.min(states.len())).filter(|&count| count > 0)?;
        let mut checks = Vec::new();
        for (subset, (patterns, form)) in self.subsets.iter().zip(&self.forms).enumerate() {
            let measure = |patterns: &Patterns| STATISTICS.map(|(_, statistic)| statistic(patterns));
            let simulated: Vec<_> = (0..count)
                .map(|draw| {
                    let state = states[draw * states.len() / count];
                    let process = Process::new(&state.subsets[subset], form.site_rates);
                    measure(&simulate(patterns, &state.genealogy, &process, rng))
                })
                .collect();
            for (at, observed) in measure(&rewritten(patterns, |_| ())).into_iter().enumerate() {
                let values: Vec<f64> = simulated.iter().map(|values| values[at]).collect();
                let above = |&value: &f64| if value == observed { 0.5 } else { f64::from(value > observed) };
                let p_value = values.iter().map(above).sum::<f64>() / count as f64;
                let Interval { median, lower, upper, .. } = Interval::of_draws(values);
                checks.push(PredictiveCheck {
                    subset: patterns.name.clone(),
                    statistic: STATISTICS[at].0,
                    observed,
                    p_value,
                    predicted: [lower, median, upper],
                });
            }
        }
        Some(checks)
    }
}

/// An alignment that lacks a base wherever `template` lacks an unambiguous one.
pub(super) fn simulate(
    template: &Patterns,
    genealogy: &Genealogy,
    process: &Process,
    rng: &mut Rng,
) -> Patterns {
    let tree = &genealogy.tree;
    let transitions: Vec<_> =
        genealogy.distances.iter().map(|&distance| process.transition(distance)).collect();
    // Four bases in each category of rate, and then at an invariant site.
    let at_root: [f64; 20] = from_fn(|at| match (at / 4, at % 4) {
        (4, base) => process.invariant.map_or(0.0, |chances| chances[1 << base]),
        (category, base) => process.root[base].0[category],
    });
    let mut bases = vec![0; tree.n_nodes()];
    rewritten(template, |site| {
        let first = rng.weighted(&at_root);
        bases.fill(first % 4);
        if first < 16 {
            for (node, parent) in tree.branches_downward() {
                bases[node] =
                    rng.weighted(&transitions[node][bases[parent]].map(|chance| chance.0[first / 4]));
            }
        }
        site.iter_mut().zip(&bases).for_each(|(set, base)| *set = 1 << base);
    })
}

/// Lets `edit` overwrite each site, and then blanks the cells that were ambiguous.
fn rewritten(template: &Patterns, mut edit: impl FnMut(&mut [u8])) -> Patterns {
    let mut sites = Vec::new();
    for (pattern, &count) in template.counts.iter().enumerate() {
        let original: Vec<u8> = template.bases.iter().map(|tip| tip[pattern]).collect();
        for _ in 0..count {
            let start = sites.len();
            sites.extend(&original);
            edit(&mut sites[start..]);
            let cells = sites[start..].iter_mut().zip(&original);
            cells.filter(|(_, set)| !set.is_power_of_two()).for_each(|(cell, _)| *cell = ANY_BASE);
        }
    }
    Patterns::of_sites(&template.name, &sites, template.bases.len())
}

/// The log likelihood if every pattern had its own probability (Bollback 2002).
fn multinomial(patterns: &Patterns) -> f64 {
    let n_sites = patterns.n_sites();
    patterns.counts.iter().map(|&count| f64::from(count) * (f64::from(count) / n_sites).ln()).sum()
}

/// The mean number of different bases at a site.
fn diversity(patterns: &Patterns) -> f64 {
    let at_site = |(pattern, &count): (usize, &u32)| {
        let known = patterns.bases.iter().map(|tip| tip[pattern]).filter(|&set| set != ANY_BASE);
        f64::from(count) * f64::from(known.fold(0, |seen, set| seen | set).count_ones())
    };
    patterns.counts.iter().enumerate().map(at_site).sum::<f64>() / patterns.n_sites()
}

/// Pearson's statistic for equal base frequencies in all species (Foster 2004).
fn composition(patterns: &Patterns) -> f64 {
    let frequencies = patterns.empirical_frequencies();
    let of_tip = |tip| {
        let counts = patterns.base_counts(tip);
        let total: f64 = counts.iter().sum();
        let terms =
            counts.iter().zip(frequencies).map(|(count, share)| (count - total * share).powi(2) / share);
        terms.sum::<f64>() / total.max(1.0)
    };
    (0..patterns.bases.len()).map(of_tip).sum()
}
