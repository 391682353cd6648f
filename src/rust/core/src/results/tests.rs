use super::*;
use crate::model::simulate::{Chosen, Scenario, plain_model};
use crate::model::spec::{BackgroundKind, Priors, Structure, TransitionKind};
use crate::model::{archive::Archive, history::Stay};
use crate::numerics::{Draw as _, random::stream};
use crate::tree::{EdgeList, Imported};

/// Each tip but the first two hangs from a node of its own on one long spine.
fn ladder(n_tips: usize) -> EdgeList {
    let spine = n_tips..2 * n_tips - 1;
    let parents: Vec<usize> = spine.clone().flat_map(|node| [node, node]).collect();
    let children =
        spine.flat_map(|node| [node - n_tips, if node == 2 * n_tips - 2 { n_tips - 1 } else { node + 1 }]);
    EdgeList {
        lengths: vec![1.0; parents.len()],
        parents,
        children: children.collect(),
        rows: (0..n_tips).collect(),
    }
}

/// Draws from the prior, with a single-child node that cuts the edge to tip 0 at a quarter.
fn sample(background: BackgroundKind, n_draws: usize) -> Sample {
    let mut edges = ladder(8);
    (edges.children[0], edges.lengths[0]) = (15, 0.25);
    edges.parents.push(15);
    edges.children.push(0);
    edges.lengths.push(0.75);
    let Imported { tree, places, .. } = edges.import().unwrap();
    let scenario = Scenario {
        state_names: ["a", "b", "c"].map(String::from).to_vec(),
        trait_names: vec!["y".into()],
        structure: Structure { transitions: TransitionKind::Er, ..Structure::paper(background) },
        priors: Priors::paper(),
        chosen: Chosen::default(),
        least_share: None,
    };
    let mut rng = stream(5, 0);
    let model = plain_model(&scenario.simulate(&tree, &mut rng).unwrap().spec, &tree).unwrap();
    let states = (0..n_draws).map(|_| model.draw_from(&model.priors, &tree, &mut rng)).collect();
    let places = places.into_iter().map(Some).collect();
    Sample { model: Rc::new(model), tree, places, states, node_probabilities: None }
}

#[test]
fn mixture_quantiles_invert_the_exact_distribution_function() {
    let mut rng = stream(1, 0);
    for width in [1e-4, 0.05, 1.0, 30.0] {
        let means: Vec<f64> =
            (0..200).map(|_| 1e6 + rng.exponential() + 8.0 * f64::from(u8::from(rng.coin()))).collect();
        let sds: Vec<f64> = means.iter().map(|_| width * rng.normal().exp()).collect();
        let found = Interval::of_normals(means.clone(), sds.iter().map(|sd| sd * sd).collect());
        for (x, wanted) in [(found.lower, 0.025), (found.median, 0.5), (found.upper, 0.975)] {
            let each =
                means.iter().zip(&sds).map(|(mean, sd)| libm::erfc((mean - x) / sd / 2f64.sqrt()) / 2.0);
            assert!((each.sum::<f64>() / 200.0 - wanted).abs() < 3e-5, "{width} {wanted}");
        }
    }
}

#[test]
fn few_draws_give_intervals_that_cover_95_percent() {
    let mut rng = stream(2, 0);
    let widths = (0..4000).map(|_| Interval::of_draws((0..50).map(|_| rng.uniform()).collect()));
    let coverage = widths.map(|interval| interval.upper - interval.lower).sum::<f64>() / 4000.0;
    assert!((coverage - 0.95).abs() < 0.003, "{coverage}");
}

#[test]
fn under_the_prior_no_branch_has_evidence_of_a_shift() {
    let shifts = Posterior::new(vec![sample(BackgroundKind::Rlc, 4000)], usize::MAX).unwrap().shifts();
    // Node 8 is the root, and the shift on the branch to tip 0 belongs to its upper edge.
    assert!(shifts[8].clock_probability.is_nan() && shifts[0].clock_probability == 0.0);
    for shift in (1..16).filter(|&node| node != 8).map(|node| &shifts[node]) {
        assert!(shift.clock_bayes_factor.ln().abs() < 0.12, "{}", shift.clock_bayes_factor);
        // The prior's median multiplier is exp(-H^2 / 2).
        assert!((shift.clock_multiplier - 0.8415).abs() < 0.06, "{}", shift.clock_multiplier);
    }
}

#[test]
fn samples_weigh_equally_and_only_where_they_have_the_place() {
    let rate = |samples| Posterior::new(samples, 10).unwrap().branch_rates(RateKind::Overall);
    let [short, long] = [10, 30].map(|n_draws| move || sample(BackgroundKind::Ucln, n_draws));
    let (first, second, mut partial) = (rate(vec![short()]), rate(vec![long()]), long());
    partial.places[2] = None;
    let pooled = rate(vec![short(), partial]);
    assert!((pooled[1].mean / (first[1].mean + second[1].mean) - 0.5).abs() < 1e-12);
    assert_eq!(pooled[2].mean, first[2].mean);
    assert_eq!(Posterior::new(vec![short(), long()], 100).unwrap().n_draws(), 20);
    assert!(Posterior::new(vec![sample(BackgroundKind::Ucln, 0)], 10).is_err());
}

#[test]
fn busy_histories_are_kept_in_bounded_space() {
    let (mut state, mut archive) = (sample(BackgroundKind::Ucln, 1).states.remove(0), Archive::default());
    state.history.paths[0] = vec![Stay { state: 0, until: 0.5 }; 40_000];
    (0..200).for_each(|_| archive.offer(&state, 3, 256));
    assert!((12..=25).contains(&archive.snapshots.items.len()));
}

#[test]
fn a_deep_tree_is_laid_out_without_recursion() {
    let layout = ladder(100_000).layout().unwrap();
    assert_eq!((layout.depths[99_999], layout.heights[99_999]), (99_999.0, 100_000.0));
    assert_eq!((layout.entries[100_000], layout.exits[100_000]), (1, 2 * 199_999));
    assert_eq!(layout.heights[199_998], 99_999.5);
}
