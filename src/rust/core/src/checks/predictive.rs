//! Posterior predictive checks of the background model.
//!
//! Contrasts are standardised by the traits' covariance, the state-driven rates and any pull and noise, but not by the
//! background, so their sizes show the variation that the background has to explain. A replicate
//! draws the branches' background rates afresh given their mean and spread: the fitted rates would
//! reproduce the data under any model flexible enough to have them.

use crate::model::likelihood::{is_vague, Cache, Kernel, Pruned};
use crate::model::simulate::simulate_traits;
use crate::model::state::State;
use crate::model::{FixedTree, TraitModel};
use crate::numerics::{rows::Rows, Rng};
use crate::run::Archived;
use crate::tree::Tree;
use crate::with_kernel;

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
    chosen.map(|state| with_kernel!(model, K => compare::<K>(model, tree, state, rng))).collect()
}

fn compare<K: Kernel>(model: &TraitModel, tree: &Tree, state: &State, rng: &mut Rng) -> Discrepancies {
    let mut fresh = state.clone();
    for (values, factor) in fresh.background.factors.iter_mut().zip(&model.factors.each) {
        values.scores = factor.draw_scores(&model.priors, tree, rng);
    }
    let values = simulate_traits(model, tree, &mut fresh, rng);
    let [observed, replicated] =
        [state, &fresh].map(|state| Cache::<K>::of(model, tree, &levelled(model, tree, state), true));
    let (pruned, mut kernel) = (replicated.pruned(), K::new(tree.n_nodes(), model.n_traits()));
    let mut tips = Rows::zeros(tree.n_tips(), model.n_traits());
    pruned.whitening.whiten((0..tree.n_tips()).map(|tip| values.row(tip)), &mut tips);
    kernel.set_tips(&tips, &model.tips.has_data, pruned.whitening.noise());
    kernel.prune(tree, pruned.branches);
    Discrepancies {
        observed: measure(tree, observed.pruned()),
        replicated: measure(tree, Pruned { kernel: &kernel, ..pruned }),
    }
}

/// The state with one background rate, the geometric mean of those that it has.
fn levelled(model: &TraitModel, tree: &Tree, state: &State) -> State {
    let (mut state, mut rates) = (state.clone(), vec![0.0; tree.n_nodes()]);
    model.factors.rates(&state.background, tree, &mut rates, &mut vec![0.0; tree.n_nodes()]);
    state.background.mean = (rates.iter().map(|rate| rate.ln()).sum::<f64>() / rates.len() as f64).exp();
    for values in &mut state.background.factors {
        values.spread = 0.0;
        values.scores.fill(0.0);
    }
    state
}

struct Contrast {
    node: usize,
    /// The length of the standardised contrast, over all traits.
    size: f64,
    variance: f64,
}

fn measure<K: Kernel>(tree: &Tree, pruned: Pruned<K>) -> [f64; 4] {
    let mut row = Rows::zeros(1, pruned.tips.columns());
    let mut contrast = |index: usize, node: usize| {
        let variance = pruned.kernel.contrast(tree, pruned.branches, index, row.lanes_mut(0));
        let size = row.row(0).iter().map(|value| value * value).sum::<f64>().sqrt();
        (!is_vague(variance)).then_some(Contrast { node, size, variance })
    };
    let mut contrasts: Vec<Contrast> = tree
        .forks()
        .iter()
        .enumerate()
        .filter_map(|(index, fork)| contrast(index, fork.nodes()[0]))
        .collect();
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
