//! The kernel beside one covariance matrix of all traits at all nodes.

use super::Dense;
use crate::model::departures::helmert;
use crate::model::history::segments;
use crate::model::likelihood::Cache;
use crate::model::simulate::{Chosen, Scenario, plain_model};
use crate::model::spec::{BackgroundKind, Priors, PullKind, StateChanges, Structure};
use crate::model::{TraitModel, state::State};
use crate::numerics::{Draw, random::stream};
use crate::tree::Tree;
use nalgebra::{DMatrix, DVector};

fn covariance_at(model: &TraitModel, state: &State, departure: DVector<f64>) -> DMatrix<f64> {
    let (size, factor) = (model.n_traits(), state.covariance.factor());
    let diagonal = helmert(size).tr_mul(&departure.rows(0, size - 1));
    if departure.len() < size {
        let root = DMatrix::from_diagonal(&diagonal.map(|log| (0.5 * log).exp())) * factor;
        return &root * root.transpose();
    }
    let symmetric = DMatrix::from_fn(size, size, |a, b| match (a.max(b), a.min(b)) {
        _ if a == b => diagonal[a],
        (row, column) => departure[size - 1 + row * (row - 1) / 2 + column] / 2f64.sqrt(),
    });
    let base = DMatrix::identity(size, size) + symmetric * (2.0 / (size as f64 + 2.0)).sqrt() / 8.0;
    factor * base.pow(8) * factor.transpose()
}

/// The means and covariance, node by node, under a pull from the root's optimum.
fn moments(model: &TraitModel, tree: &Tree, state: &State) -> (DVector<f64>, DMatrix<f64>) {
    let (size, n, departures) = (model.n_traits(), tree.n_nodes(), &state.departures);
    let count = departures.effects.len() / model.n_states();
    let row = |values: &[f64], row: usize, count: usize| {
        DVector::from_column_slice(&values[row * count..][..count])
    };
    let mut drift = vec![DVector::zeros(count); n];
    for (node, parent) in tree.branches_downward().filter(|&(node, _)| !tree.is_tip(node)) {
        let sd = departures.drift.spread * tree.lengths[node].sqrt();
        drift[node] = &drift[parent] + row(&departures.drift.scores, node - tree.n_tips(), count) * sd;
    }
    let centre = drift.iter().sum::<DVector<f64>>() / tree.forks().len() as f64;
    let mut rates = vec![0.0; n];
    model.factors.rates(&state.background, tree, &mut rates, &mut vec![0.0; n]);
    let (mut means, mut all) = (DVector::zeros(n * size), DMatrix::zeros(n * size, n * size));
    let optimum = |each: usize| row(&state.pull.optima, each, size);
    means.rows_mut(tree.root() * size, size).copy_from(&optimum(state.history.state(tree.root())));
    for (node, parent) in tree.branches_downward() {
        let (mut mean, mut kept) = (means.rows(parent * size, size).into_owned(), 1.0);
        let mut variance = all.view((parent * size, parent * size), (size, size)).into_owned();
        for (each, from, to) in segments(&state.history.paths[node], state.history.states[node]) {
            let (pull, departure) =
                (state.pull.rates[each], row(&departures.effects, each, count) + &drift[parent] - &centre);
            let left = (-pull * (to - from) * tree.lengths[node]).exp();
            let added = rates[node] * state.state_rates.rates[each] * (1.0 - left * left) / (2.0 * pull);
            variance = variance * (left * left) + covariance_at(model, state, departure) * added;
            (mean, kept) = (mean * left + optimum(each) * (1.0 - left), kept * left);
        }
        let shared = all.rows(parent * size, size) * kept;
        all.rows_mut(node * size, size).copy_from(&shared);
        all.columns_mut(node * size, size).copy_from(&shared.transpose());
        all.view_mut((node * size, node * size), (size, size)).copy_from(&variance);
        means.rows_mut(node * size, size).copy_from(&mean);
    }
    (means, all)
}

#[test]
fn the_likelihood_is_that_of_one_large_normal() {
    let children = [[0, 1], [7, 2], [3, 4], [9, 5], [8, 10], [11, 6]];
    let tree =
        Tree::new(&children, 12, vec![0.3, 0.2, 0.6, 0.0, 0.4, 0.5, 1.0, 0.2, 0.3, 0.0, 0.4, 0.1, 0.0]);
    let (names, mut rng) =
        (|count: usize| Vec::from_iter((0..count).map(|index| index.to_string())), stream(5, 0));
    for (size, state_changes) in
        (2..10).flat_map(|size| [(size, StateChanges::TraitRates), (size, StateChanges::Covariance)])
    {
        let structure = Structure {
            pull: PullKind::ByState,
            noise: true,
            state_changes,
            ..Structure::paper(BackgroundKind::Combined)
        };
        let (state_names, trait_names, chosen) = (names(3), names(size), Chosen::default());
        let scenario = Scenario {
            state_names,
            trait_names,
            structure,
            priors: Priors::paper(),
            chosen,
            least_share: None,
        };
        let mut made = scenario.simulate(&tree, &mut rng).unwrap();
        for each in &mut made.spec.data.traits {
            (each.values[5], each.values[rng.index(5)]) = (None, None);
            each.standard_errors = (0..7).map(|_| 0.3 * rng.index(2) as f64).collect();
        }
        let (model, traits) = (plain_model(&made.spec, &tree).unwrap(), &made.spec.data.traits);
        let (state, (means, all)) = (made.state_in(&model), moments(&model, &tree, &made.state));
        let seen =
            Vec::from_iter((0..7 * size).filter(|cell| traits[cell % size].values[cell / size].is_some()));
        let (mut covariance, mut residuals) =
            (all.select_rows(&seen).select_columns(&seen), -means.select_rows(&seen));
        for (index, (tip, column)) in seen.iter().map(|cell| (cell / size, cell % size)).enumerate() {
            covariance[(index, index)] +=
                state.noise.sds[column].powi(2) + traits[column].standard_errors[tip].powi(2);
            residuals[index] += traits[column].values[tip].unwrap();
        }
        let factor = covariance.cholesky().unwrap();
        let constant = |count: f64| count * std::f64::consts::TAU.ln();
        let expected =
            residuals.dot(&factor.solve(&residuals)) + factor.ln_determinant() + constant(seen.len() as f64);
        let found = model.n_contrasts() * (constant(size as f64) + state.covariance.log_determinant())
            - 2.0 * Cache::<Dense>::of(&model, &tree, &state, true).log_likelihood();
        assert!((found - expected).abs() < 1e-8, "{found} is not {expected} for {size} traits");
    }
}
