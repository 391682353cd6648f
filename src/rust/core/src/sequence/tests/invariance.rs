//! Each kind of move leaves the posterior as it is.
//!
//! A state from the prior is an exact draw from the posterior of the data simulated from it. So
//! is the state after any number of correct moves, and no statistic can drift between the two.

use super::super::moves::Move;
use super::*;

pub(in crate::sequence) fn statistics(model: &SequenceModel, state: &State, work: &Workspace) -> Vec<f64> {
    let State { genealogy, tempo, .. } = state;
    let tree = &genealogy.tree;
    let mut values = Vec::new();
    model.report(state, work, &mut values);
    values.iter_mut().for_each(|value| *value = value.abs().ln());
    let sum = |term: &dyn Fn(usize) -> f64| genealogy.branches().map(term).sum::<f64>();
    let deviation =
        |node: usize| (genealogy.distances[node] / tree.lengths[node]).ln() - tempo.log_median_rate();
    let sets = tip_sets(tree);
    values.extend([
        sum(&|node| tree.lengths[node].ln()),
        sum(&|node| if tree.is_tip(node) { 0.0 } else { tree.lengths[node].ln() }),
        sum(&|node| genealogy.distances[node].ln()),
        sum(&|node| f64::from(sets[node].count_ones())),
        sum(&|node| f64::from(sets[node].count_ones() == 2)),
        tree.children(tree.root()).iter().map(|&node| genealogy.distances[node].ln()).sum(),
    ]);
    if model.prior.relaxed_clock {
        values.push(sum(&|node| deviation(node) / tempo.clock_sd));
        values.push(sum(&|node| (deviation(node) / tempo.clock_sd).powi(2)));
    }
    values
}

/// The largest mean change of any statistic, in standard errors.
pub(in crate::sequence) fn largest_drift(
    replicates: usize,
    mut change: impl FnMut() -> [Vec<f64>; 2],
) -> f64 {
    let mut sums = Vec::new();
    for _ in 0..replicates {
        let [before, after] = change();
        sums.resize(before.len(), [0.0; 2]);
        for (sums, change) in
            sums.iter_mut().zip(after.iter().zip(before).map(|(after, before)| after - before))
        {
            // Rounding is no drift.
            let change = if change.abs() < 1e-9 { 0.0 } else { change };
            *sums = [sums[0] + change, sums[1] + change * change];
        }
    }
    assert!(sums.iter().any(|sums| sums[1] > 0.0), "nothing moved");
    sums.iter().map(|[sum, squares]| sum.abs() / squares.sqrt()).fold(0.0, f64::max)
}

fn drift(model: &SequenceModel, only: Option<Move>, drops_hastings: bool, replicates: usize) -> f64 {
    let rng = &mut stream(16, only.map_or(20, |kind| kind as usize));
    largest_drift(replicates, || {
        let mut state = draw_prior(model, rng);
        let model = with_simulated_data(model, &state, rng);
        let (mut tuning, mut work) = (model.tuning(), model.workspace(&state));
        (tuning.only, tuning.drops_hastings) = (only, drops_hastings);
        let before = statistics(&model, &state, &work);
        for _ in 0..if only == Some(Move::Parameter) { 8 } else { 3 } {
            let number = rng.index(1000) as u64;
            model.sweep(
                &mut state,
                &mut tuning,
                &mut work,
                &mut Sweep { rng, power: 1.0, tuning: false, number },
            );
        }
        let after = statistics(&model, &state, &work);
        assert!(before.iter().chain(&after).all(|value| value.is_finite()), "{before:?} {after:?} {state:?}");
        [before, after]
    })
}

/// `MUSSCRAT_EFFORT` multiplies it, for the long validation.
pub(in crate::sequence) fn replicates(quick: usize) -> usize {
    quick * std::env::var("MUSSCRAT_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

fn rich_model(relaxed_clock: bool) -> SequenceModel {
    let forms =
        [form(Matrix::Averaged, SiteRates::Gamma, false), form(Matrix::Hky, SiteRates::Quadrature, true)];
    model(&Spec { relaxed_clock, root_age: vec![0.5, 2.0], ..spec(6, 8, &forms) })
}

#[test]
fn each_move_keeps_the_posterior_and_would_not_without_its_hastings_term() {
    let model = rich_model(true);
    for (kind, name) in Move::NAMES {
        let right = drift(&model, Some(kind), false, replicates(1000));
        let has_term = ![Move::Distance, Move::RootSlide, Move::Tempo].contains(&kind);
        let wrong = if has_term { drift(&model, Some(kind), true, 3000) } else { f64::INFINITY };
        println!("{name}: {right:.1}, and {wrong:.1} without its Hastings term");
        assert!(right < 4.2 && wrong > 5.0, "{name}: {right} and {wrong}");
    }
}

#[test]
fn whole_sweeps_keep_the_posterior() {
    let simple = [form(Matrix::Gtr, SiteRates::Gamma, true), form(Matrix::Jc, SiteRates::Equal, false)];
    for model in
        [rich_model(true), rich_model(false), model(&spec(8, 100, &simple)), model(&spec(3, 5, &simple[..1]))]
    {
        let drift = drift(&model, None, false, replicates(1500));
        println!("whole sweep, {} tips: {drift:.1}", model.species.len());
        assert!(drift < 4.2, "{drift}");
    }
}

#[test]
fn a_chain_leaves_the_tiny_shape_that_mimics_a_large_one() {
    let rng = &mut stream(17, 0);
    let forms = [form(Matrix::Jc, SiteRates::Quadrature, false), form(Matrix::Jc, SiteRates::Equal, false)];
    let mut model = model(&spec(10, 2000, &forms));
    model.prior.least_clock_mean = 0.5;
    let mut state = draw_prior(&model, rng);
    model.prior.least_clock_mean = 0.05;
    state.subsets.iter_mut().for_each(|subset| (subset.shape, subset.rate) = (6.0, 1.0));
    let model = with_simulated_data(&model, &state, rng);
    // Nearly every site then has a quarter of the subset's rate.
    (state.subsets[0].shape, state.subsets[0].rate) = (0.01, 4.0);
    run_sweeps(&model, &mut state, 1.0, 500, rng, |_, _| {});
    assert!(state.subsets[0].shape > 1.0, "{:?}", state.subsets[0]);
}
