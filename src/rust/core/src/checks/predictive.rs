//! Posterior predictive checks of the background model.
//!
//! Contrasts are standardised by the traits' covariance and the state-driven rates, but not by the
//! background, so their sizes show the variation that the background has to explain. A replicate
//! draws the branches' background rates afresh given their mean and spread: the fitted rates would
//! reproduce the data under any model flexible enough to have them.

use crate::model::brownian::{is_vague, Messages};
use crate::model::sampler::{State, Workspace};
use crate::model::simulate::simulate_traits;
use crate::model::{FixedTree, TraitModel};
use crate::numerics::Rng;
use crate::run::Archived;
use crate::tree::Tree;

pub const STATISTICS: [&str; 4] = ["spread", "clade", "time", "branch_length"];

/// Each of [`STATISTICS`] for the data and for a replicate, at one posterior draw.
pub struct Discrepancies {
    pub observed: [f64; 4],
    pub replicated: [f64; 4],
}

pub fn replicate(run: &Archived<FixedTree>, count: usize, rng: &mut Rng) -> Vec<Discrepancies> {
    let states: Vec<&State> = run.archives.iter().flat_map(|archive| &archive.snapshots.items).collect();
    let (model, tree) = (&run.model.traits, &run.model.given.tree);
    let chosen = (0..count).filter_map(|index| states.get(index * states.len() / count));
    chosen.map(|state| compare(model, tree, state, rng)).collect()
}

fn compare(model: &TraitModel, tree: &Tree, state: &State, rng: &mut Rng) -> Discrepancies {
    let mut work = Workspace::new(model, tree, state);
    let variances: Vec<f64> =
        work.branches.effects.iter().zip(&tree.lengths).map(|(rate, time)| rate * time).collect();
    let observed = measure(tree, &mut work.messages, &variances);
    let mut fresh = state.clone();
    fresh.background.effects = model.background().draw_effects(&model.priors, tree, rng);
    let values = simulate_traits(model, tree, &fresh, rng);
    work.whitening.whiten(&state.covariance, &values, tree.n_tips(), &mut work.messages.means);
    Discrepancies { observed, replicated: measure(tree, &mut work.messages, &variances) }
}

struct Contrast {
    node: usize,
    /// The length of the standardised contrast, over all traits.
    size: f64,
    variance: f64,
}

fn measure(tree: &Tree, messages: &mut Messages, branch_variances: &[f64]) -> [f64; 4] {
    messages.prune(tree, branch_variances);
    let contrast = |[node, left, right]: [usize; 3]| {
        let variance: f64 =
            [left, right].iter().map(|&arm| messages.variances[arm] + branch_variances[arm]).sum();
        let squares: f64 = messages
            .means
            .row(left)
            .iter()
            .zip(messages.means.row(right))
            .map(|(a, b)| (a - b).powi(2))
            .sum();
        (!is_vague(variance)).then(|| Contrast { node, size: (squares / variance).sqrt(), variance })
    };
    let mut contrasts: Vec<Contrast> =
        tree.forks().iter().filter_map(|fork| contrast(fork.nodes())).collect();
    contrasts.sort_by(|a, b| a.size.total_cmp(&b.size));
    let column = |value: &dyn Fn(&Contrast) -> f64| contrasts.iter().map(value).collect::<Vec<f64>>();
    let (mean, sd) = moments(&column(&|contrast| contrast.size));
    let ranks = standardised(&(0..contrasts.len()).map(|rank| rank as f64).collect::<Vec<_>>());
    let correlation = |values: Vec<f64>| {
        standardised(&values).iter().zip(&ranks).map(|(a, b)| a * b).sum::<f64>() / ranks.len() as f64
    };
    let depths = tree.depths();
    [
        sd / mean,
        oddest_clade(tree, &contrasts, &ranks),
        correlation(column(&|contrast| depths[contrast.node])),
        correlation(column(&|contrast| contrast.variance.ln())),
    ]
}

fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// All zeros if the values do not vary.
fn standardised(values: &[f64]) -> Vec<f64> {
    let (mean, sd) = moments(values);
    values.iter().map(|value| if sd > 1e-12 * mean.abs() { (value - mean) / sd } else { 0.0 }).collect()
}

/// The largest rank-sum score of the contrasts in one clade against all the others.
fn oddest_clade(tree: &Tree, contrasts: &[Contrast], ranks: &[f64]) -> f64 {
    let (mut sums, mut counts) = (vec![0.0; tree.n_nodes()], vec![0.0; tree.n_nodes()]);
    for (contrast, &rank) in contrasts.iter().zip(ranks) {
        (sums[contrast.node], counts[contrast.node]) = (rank, 1.0);
    }
    let (total, mut largest) = (contrasts.len() as f64, 0.0f64);
    for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
        sums[node] += sums[left] + sums[right];
        counts[node] += counts[left] + counts[right];
        let variance = counts[node] * (total - counts[node]) / (total - 1.0);
        if variance > 0.0 {
            largest = largest.max(sums[node].abs() / variance.sqrt());
        }
    }
    largest
}
