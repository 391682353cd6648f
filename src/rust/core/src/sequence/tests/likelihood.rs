//! The likelihood against a plain calculation in logs, and its caches against a fresh start.

use super::*;
use nalgebra::Matrix4;

fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::MIN, f64::max);
    largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
}

fn rate_matrix(at: &Substitution) -> Matrix4<f64> {
    let [ac, ag, a_t, cg, ct, gt] = at.exchange;
    let mut rates = Matrix4::new(0.0, ac, ag, a_t, ac, 0.0, cg, ct, ag, cg, 0.0, gt, a_t, ct, gt, 0.0)
        * Matrix4::from_diagonal(&at.frequencies.into());
    let leaving = rates.column_sum();
    rates.set_diagonal(&-leaving);
    rates * at.rate / leaving.dot(&nalgebra::Vector4::from(at.frequencies)) / (1.0 - at.invariant)
}

fn plain_log_likelihood(patterns: &Patterns, form: &Form, genealogy: &Genealogy, at: &Substitution) -> f64 {
    let rates = rate_matrix(at);
    let (speeds, weights) = form.site_rates.categories(at.shape);
    let tree = &genealogy.tree;
    let transitions = speeds
        .0
        .map(|speed| genealogy.distances.iter().map(|d| (rates * (speed * d)).exp()).collect::<Vec<_>>());
    let of_pattern = |pattern: usize| {
        let allows = |tip: usize, base: usize| patterns.bases[tip][pattern] >> base & 1 == 1;
        let mut terms = Vec::new();
        for (transitions, weight) in transitions.iter().zip(weights.0) {
            let mut logs = vec![[0.0; 4]; tree.n_nodes()];
            (0..tree.n_tips())
                .for_each(|tip| logs[tip] = [0, 1, 2, 3].map(|base| f64::from(allows(tip, base)).ln()));
            for (node, parent) in tree.branches_downward().rev() {
                let below = logs[node];
                for (from, log) in logs[parent].iter_mut().enumerate() {
                    *log += log_sum((0..4).map(|to| transitions[node][(from, to)].ln() + below[to]));
                }
            }
            let chance = |base: usize| weight * (1.0 - at.invariant) * at.frequencies[base];
            terms.extend((0..4).map(|base| chance(base).ln() + logs[tree.root()][base]));
        }
        let constant = (0..4).filter(|&base| (0..tree.n_tips()).all(|tip| allows(tip, base)));
        terms.extend(constant.map(|base| (at.invariant * at.frequencies[base]).ln()));
        log_sum(terms.into_iter())
    };
    patterns.counts.iter().enumerate().map(|(pattern, &count)| f64::from(count) * of_pattern(pattern)).sum()
}

/// With a constant site, and with gaps and ambiguity codes among random letters.
fn noisy_model(n_tips: usize, n_sites: usize, rng: &mut Rng) -> SequenceModel {
    let forms = [
        form(Matrix::Gtr, SiteRates::Gamma, true),
        form(Matrix::Averaged, SiteRates::Quadrature, false),
        form(Matrix::Jc, SiteRates::Equal, false),
    ];
    let mut spec = spec(n_tips, 1, &forms);
    for sequence in spec.alignments.iter_mut().flat_map(|alignment| &mut alignment.sequences) {
        sequence.extend((0..n_sites).map(|_| char::from(b"AAAAACCCGGTTRYKBN-?"[rng.index(19)])));
    }
    model(&spec)
}

#[test]
fn it_equals_plain_pruning_even_where_that_would_underflow() {
    let rng = &mut stream(1, 0);
    for (n_tips, n_sites) in [(3, 3000), (4, 50), (9, 50), (30, 20), (1200, 3)] {
        let model = noisy_model(n_tips, n_sites, rng);
        let state = draw_prior(&model, rng);
        let part = |at: usize| {
            plain_log_likelihood(&model.subsets[at], &model.forms[at], &state.genealogy, &state.subsets[at])
        };
        let (plain, fast) = ((0..3).map(part).sum::<f64>(), model.workspace(&state).likelihood.total);
        assert!((fast / plain - 1.0).abs() < 1e-11, "{n_tips} tips: {fast} and {plain}");
    }
}

#[test]
fn draws_do_not_depend_on_the_history_of_the_caches() {
    let rng = &mut stream(2, 0);
    for n_tips in [3, 5, 20, 200] {
        let model = noisy_model(n_tips, 6, rng);
        let (mut state, mut tuning) = (model.start(rng), model.tuning());
        let mut work = model.workspace(&state);
        for number in 0..20 {
            let (mut twin, mut twin_tuning, mut twin_rng) = (state.clone(), tuning.clone(), rng.clone());
            let mut fresh = model.workspace(&twin);
            model.sweep(
                &mut twin,
                &mut twin_tuning,
                &mut fresh,
                &mut Sweep { rng: &mut twin_rng, power: 1.0, tuning: true, number },
            );
            model.sweep(
                &mut state,
                &mut tuning,
                &mut work,
                &mut Sweep { rng, power: 1.0, tuning: true, number },
            );
            assert!(state == twin && work.likelihood.total == fresh.likelihood.total);
        }
    }
}

#[test]
fn gamma_categories_have_the_published_rates_and_the_right_moments() {
    // Yang (1994), for a shape of 0.5.
    let (rates, _) = SiteRates::Gamma.categories(0.5);
    assert!(
        rates.0.iter().zip([0.0334, 0.2519, 0.8203, 2.8944]).all(|(rate, table)| (rate - table).abs() < 5e-5)
    );
    for shape in [1e-3, 0.05, 1.0, 30.0, 999.0] {
        let (rates, _) = SiteRates::Gamma.categories(shape);
        assert!(rates.0[0] >= 0.0 && rates.0.is_sorted() && (rates.sum() - 4.0).abs() < 1e-12);
        let (rates, weights) = SiteRates::Quadrature.categories(shape);
        assert!(((rates * rates * weights).sum() / (1.0 + 1.0 / shape) - 1.0).abs() < 1e-9);
    }
}

#[test]
fn rare_changes_keep_their_precision_when_eigenvalues_nearly_coincide() {
    let rng = &mut stream(7, 0);
    for matrix in [Matrix::Hky, Matrix::Averaged].repeat(10_000) {
        let mut at = draw_substitution(&form(matrix, SiteRates::Equal, false), rng);
        at.exchange = at.exchange.map(|rate| rate.powi(3).max(1e-6));
        let distance = (-10.0 * rng.uniform()).exp();
        let (fast, plain) =
            (Process::new(&at, SiteRates::Equal).transition(distance), (rate_matrix(&at) * distance).exp());
        for (from, to) in (0..16).map(|cell| (cell / 4, cell % 4)) {
            assert!((fast[from][to].0[0] / plain[(from, to)] - 1.0).abs() < 1e-5, "{at:?}");
        }
    }
}
