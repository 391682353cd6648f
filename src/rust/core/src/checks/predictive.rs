//! Posterior predictive checks of the background model.
//!
//! Contrasts are standardised by the traits' covariance, the state-driven rates and any pull and noise, but not by the
//! background, so their sizes show the variation that the background has to explain. A replicate
//! draws the branches' background rates afresh given their mean and spread: the fitted rates would
//! reproduce the data under any model flexible enough to have them.

use crate::model::likelihood::{Cache, Kernel, Pruned, is_vague};
use crate::model::simulate::simulate_traits;
use crate::model::state::State;
use crate::model::{FixedTree, TraitModel};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::run::Archived;
use crate::tree::Tree;
use crate::with_kernel;

pub const STATISTICS: [&str; 5] = ["spread", "clade", "time", "branch_length", "traits"];

/// Each of [`STATISTICS`] for the data and for a replicate, at one posterior draw.
pub struct Discrepancies {
    pub observed: [f64; 5],
    pub replicated: [f64; 5],
}

pub fn replicate(run: &Archived<FixedTree>, count: usize, rng: &mut Rng) -> Vec<Discrepancies> {
    let states: Vec<&State> = run.archives.iter().flat_map(|archive| &archive.snapshots.items).collect();
    let (model, tree) = (&run.model.traits, &run.model.given.tree);
    let chosen = (0..count).filter_map(|index| states.get(index * states.len() / count));
    chosen.map(|state| with_kernel!(model, K => compare::<K>(model, tree, state, rng))).collect()
}

fn compare<K: Kernel>(model: &TraitModel, tree: &Tree, state: &State, rng: &mut Rng) -> Discrepancies {
    let completed = K::IS_DENSE.then(|| completed(model, state));
    let (model, mut fresh) = (completed.as_ref().unwrap_or(model), state.clone());
    fresh.departures.drift.scores.fill_with(|| rng.normal());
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
    kernel.set_parameters(model, tree, &levelled(model, tree, &fresh));
    kernel.prune(tree, pruned.branches);
    Discrepancies {
        observed: measure(tree, state, observed.pruned()),
        replicated: measure(tree, state, Pruned { kernel: &kernel, ..pruned }),
    }
}

/// The model whose data are exact at the values that `state` has drawn.
fn completed(model: &TraitModel, state: &State) -> TraitModel {
    let mut model = model.clone();
    let (n_traits, uncertain) = (model.n_traits(), std::mem::take(&mut model.tips.uncertain));
    for (each, values) in uncertain.iter().zip(&state.latent.values) {
        for (cell, &value) in each.cells.iter().zip(values) {
            model.tips.values[cell.tip * n_traits + each.column] = value;
        }
    }
    model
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
    state.departures.drift.spread = 0.0;
    state
}

struct Contrast {
    node: usize,
    /// The length of the standardised contrast, over all traits.
    size: f64,
    variance: f64,
    /// Its place among the forks.
    index: usize,
}

fn measure<K: Kernel>(tree: &Tree, state: &State, pruned: Pruned<K>) -> [f64; 5] {
    let mut whitened = Rows::zeros(tree.forks().len(), pruned.tips.columns());
    let mut contrast = |index: usize, node: usize| {
        let variance = pruned.kernel.contrast(tree, pruned.branches, index, whitened.lanes_mut(index));
        let size = whitened.row(index).iter().map(|value| value * value).sum::<f64>().sqrt();
        (!is_vague(variance)).then_some(Contrast { node, size, variance, index })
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
    let (depths, mut coloured) = (tree.depths(), whitened.clone());
    if K::IS_DENSE {
        (0..tree.forks().len()).for_each(|index| state.covariance.colour(coloured.row_mut(index)));
    } else {
        let rows = (0..tree.forks().len()).map(|index| whitened.row(index));
        pruned.whitening.colour(&state.covariance, rows, &mut coloured);
    }
    [
        sd / mean,
        oddest_clade(tree, &contrasts, &ranks),
        correlation(column(&|contrast| depths[contrast.node])),
        correlation(column(&|contrast| contrast.variance.ln())),
        oddest_trait(state, &contrasts, &coloured),
    ]
}

/// The largest score of one trait's share of the squared contrasts in one state against the others.
/// A share is blind to whatever speeds up all traits alike.
fn oddest_trait(state: &State, contrasts: &[Contrast], coloured: &Rows) -> f64 {
    let variances =
        Vec::from_iter((0..coloured.columns()).map(|column| state.covariance.cell(column, column)));
    let squares = |contrast: &Contrast| {
        coloured.row(contrast.index).iter().zip(&variances).map(|(value, variance)| value * value / variance)
    };
    let totals = Vec::from_iter(
        contrasts.iter().map(|contrast| squares(contrast).sum::<f64>().max(f64::MIN_POSITIVE)),
    );
    let mut largest = 0.0f64;
    for column in 0..variances.len() {
        let shares = contrasts
            .iter()
            .zip(&totals)
            .map(|(contrast, total)| squares(contrast).nth(column).unwrap_or(0.0) / total);
        let mut by_state = vec![[0.0; 2]; state.state_rates.rates.len()];
        for (contrast, score) in contrasts.iter().zip(standardised(&Vec::from_iter(shares))) {
            let [sum, count] = &mut by_state[state.history.state(contrast.node)];
            (*sum, *count) = (*sum + score, *count + 1.0);
        }
        largest = by_state
            .iter()
            .map(|&[sum, count]| group_score(sum, count, contrasts.len() as f64))
            .fold(largest, f64::max);
    }
    largest
}

/// The size of the `sum` of `count` of `total` standardised values, beside that of a random choice.
fn group_score(sum: f64, count: f64, total: f64) -> f64 {
    let variance = count * (total - count) / (total - 1.0);
    if variance > 0.0 { sum.abs() / variance.sqrt() } else { 0.0 }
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
        largest = largest.max(group_score(sums[node], counts[node], total));
    }
    largest
}
