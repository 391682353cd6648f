//! The estimators of one column, against peers, definitions and known answers.

use super::*;
use crate::numerics::{Draw, random::stream};

/// Autoregressive chains from the minimal standard generator, which R can repeat exactly.
fn portable_chains(count: usize, length: usize, phi: f64, shape: fn(f64) -> f64) -> Vec<Vec<f64>> {
    let mut state = 1u64;
    let mut chain = |_| {
        let mut value = 0.0;
        let mut step = |_| {
            state = state * 16807 % 2147483647;
            value = phi * value + state as f64 / 2147483647.0 - 0.5;
            shape(value)
        };
        (0..length).map(&mut step).collect()
    };
    (0..count).map(&mut chain).collect()
}

fn slices(chains: &[Vec<f64>]) -> Vec<&[f64]> {
    chains.iter().map(Vec::as_slice).collect()
}

fn estimates(chains: &[Vec<f64>]) -> [f64; 6] {
    let chains = &slices(chains);
    let RankDiagnostics { bulk_ess, rhat } = rank_diagnostics(chains);
    [bulk_ess, rhat, basic_ess(chains), tail_ess(chains), split_rhat(chains), psrf(chains)]
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < tolerance);
    assert!(close, "{found:?} against {expected:?}");
}

#[test]
fn estimates_match_posterior_and_coda() {
    let cases = [
        (
            portable_chains(4, 1000, 0.5, |x| x),
            [1393.32957495, 1.00272933466, 1445.34339233, 2184.50144693, 1.00244511151, 1.00280664478],
        ),
        (
            portable_chains(3, 501, 0.9, f64::exp),
            [95.9072917072, 1.03385488969, 81.8653507107, 149.298582694, 1.04186714996, 1.02548781251],
        ),
        (
            portable_chains(2, 400, 0.7, |x| (4.0 * x).floor()),
            [162.793137092, 1.01111084215, 162.477508745, 291.338879859, 1.01120695832, 1.01762136041],
        ),
        (
            portable_chains(4, 3000, 0.9995, |x| x),
            [7.35713531176, 1.54689885011, 6.92667549368, 15.683464432, 1.61641864779, 1.55023342762],
        ),
        (portable_chains(2, 9, 0.0, |x| x), [8.0, 1.02071662513, 8.0, 8.0, 1.0066086167, 0.965776457183]),
        (
            portable_chains(2, 200, -0.6, |x| x),
            [1040.82399653, 0.999983465618, 1040.82399653, 434.635186005, 0.995597557109, 0.997565662254],
        ),
    ];
    cases.iter().for_each(|(chains, expected)| assert_close(&estimates(chains), expected, 1e-9));
}

#[test]
fn estimates_ignore_scale_and_offset() {
    let expected = estimates(&portable_chains(4, 501, 0.8, |x| x));
    for shape in [|x| x * 1e-100, |x| x * 1e100, |x| x + 1e8, |x| x - 1e8] {
        assert_close(&estimates(&portable_chains(4, 501, 0.8, shape)), &expected, 1e-5);
    }
}

#[test]
fn bulk_ess_depends_on_order_alone() {
    let bulk = |shape| rank_diagnostics(&slices(&portable_chains(4, 500, 0.8, shape))).bulk_ess;
    // These crowd most draws into a few radix keys.
    for shape in [|x: f64| x.powi(15), |x: f64| -(20.0 * x).exp(), |x: f64| (200.0 * x).exp()] {
        assert_close(&[bulk(shape)], &[bulk(|x| x)], 1e-12);
    }
}

#[test]
fn lagged_products_by_transform_match_the_definition() {
    let chains = portable_chains(3, 700, 0.99, |x| x);
    let mut sums = autocovariance::Autocovariance::new(&slices(&chains));
    for lag in 0..700 {
        let of_chain = |chain: &Vec<f64>| {
            let mean = chain.iter().sum::<f64>() / 700.0;
            (lag..700).map(|i| (chain[i] - mean) * (chain[i - lag] - mean)).sum::<f64>()
        };
        assert!((sums.products(lag) - chains.iter().map(of_chain).sum::<f64>()).abs() < 1e-8);
    }
}

#[test]
fn tracer_ess_finds_the_known_answer_even_past_2000_lags() {
    let mut rng = stream(1, 0);
    for (time, tolerance) in [(9.0, 0.05), (10_000.0, 0.4)] {
        let phi = (time - 1.0) / (time + 1.0);
        let mut value = 0.0;
        let mut step = |_| {
            value = phi * value + rng.normal();
            value
        };
        let series: Vec<f64> = (0..1_000_000).map(&mut step).collect();
        assert_close(&[tracer_ess(&series)], &[1e6 / time], tolerance);
    }
}

#[test]
fn too_little_to_judge_gives_nan() {
    let mut broken = portable_chains(2, 50, 0.0, |x| x);
    broken[1][7] = f64::INFINITY;
    for chains in [vec![], vec![vec![]], vec![vec![1.0], vec![2.0]], vec![vec![0.1; 50]; 3], broken] {
        assert!(estimates(&chains).iter().all(|value| value.is_nan()), "{:?}", estimates(&chains));
        assert!(tracer_ess(chains.last().unwrap_or(&vec![])).is_nan());
        assert!(!is_rare_event(&slices(&chains)));
    }
}

#[test]
fn rare_events_are_told_from_stuck_chains() {
    let with = |usual: f64, other: f64, places: std::ops::Range<usize>| {
        let mut chains = vec![vec![usual; 1000]; 4];
        chains[0][places].fill(other);
        (constancy(&slices(&chains)), is_rare_event(&slices(&chains)))
    };
    assert_eq!(with(1.0, 0.0, 0..0), (Constancy::Fixed, false));
    assert_eq!(with(1.0, 0.0, 995..1000), (Constancy::Varying, true));
    assert_eq!(with(1.0, 0.73, 400..405), (Constancy::Varying, true));
    assert_eq!(with(0.25, 0.73, 995..1000), (Constancy::Stuck, false));
    assert_eq!(with(1.0, 0.0, 400..500), (Constancy::Stuck, false));
    assert_eq!(with(1.0, 0.0, 0..1000), (Constancy::Stuck, false));
    assert_eq!(constancy(&slices(&portable_chains(2, 50, 0.0, |x| x))), Constancy::Varying);
}

#[test]
fn a_frozen_stretch_is_found_wherever_it_lies() {
    let mut rng = stream(1, 0);
    for round in 0..200 {
        let shape = [|x: f64| x, |x: f64| (10.0 * x).round()][round % 2];
        let mut chains = portable_chains(1 + round % 4, 1000, 0.5, shape);
        assert_eq!(frozen_stretches(&slices(&chains)), []);
        let (run, start) = (round % chains.len(), (900.0 * rng.uniform()) as usize);
        chains[run][start..start + 100].fill(0.123);
        let found = frozen_stretches(&slices(&chains));
        assert_eq!(Vec::from_iter(found.iter().map(|found| (found.run, found.length))), [(run, 100)]);
    }
}

#[test]
fn the_stopping_rule_passes_none_of_the_faults() {
    let shortfall = |spoil: fn(usize, &mut [f64])| {
        let mut chains = portable_chains(4, 2000, 0.2, |x| x);
        chains.iter_mut().enumerate().for_each(|(index, chain)| spoil(index, chain));
        crate::run::ColumnCheck::new(&slices(&chains), false, 1000.0, 200.0).shortfall
    };
    assert!(shortfall(|_, _| ()) < 1.0);
    let faults: [fn(usize, &mut [f64]); 7] = [
        |index, chain| {
            chain.iter_mut().for_each(|value| *value += index as f64);
            chain[0] = -1e5;
        },
        |_, chain| {
            chain.iter_mut().zip(0..).for_each(|(value, draw)| *value += f64::from(draw) / 4000.0);
            chain[0] = -1e5;
        },
        |_, chain| chain[900..1100].fill(0.0),
        |_, chain| chain[10..].fill(0.5),
        |index, chain| chain[..2000 * usize::from(index == 0)].fill(0.0),
        |_, chain| chain.fill(f64::NAN),
        |_, chain| chain.fill(f64::NEG_INFINITY),
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        assert!(shortfall(fault) > 1.0, "fault {number}");
    }
}

#[test]
fn the_ess_asked_of_a_fit_with_very_many_columns_allows_for_chance() {
    use super::limits::{MIN_RUN_ESS, run_ess_of_fit};
    use crate::numerics::{Draw, random::stream};
    let mut rng = stream(5, 0);
    let mut ess = |_| super::tracer_ess(&(0..562).map(|_| rng.normal()).collect::<Vec<_>>());
    let (least, limit) =
        ((0..50_000).map(&mut ess).fold(f64::INFINITY, f64::min), run_ess_of_fit(50_000, 562));
    assert!(limit < least && least < MIN_RUN_ESS.min(2.0 * limit), "{least} {limit}");
    assert_eq!([run_ess_of_fit(40_000, 562), run_ess_of_fit(50_000, 2500)], [MIN_RUN_ESS; 2]);
}
