//! The prior on trees, constraints, and summaries.

use super::*;
use std::collections::HashMap;

fn plain_spec(n_tips: usize) -> Spec {
    spec(n_tips, 4, &[form(Matrix::Jc, SiteRates::Equal, false)])
}

#[test]
fn without_data_topologies_and_ages_follow_the_birth_death_process() {
    let (model, rng) = (model(&plain_spec(5)), &mut stream(3, 0));
    let count = invariance::replicates(40_000);
    let mut topologies = HashMap::new();
    let mut below = [0.0; 3];
    run_sweeps(&model, &mut model.start(rng), 0.0, count as u64, rng, |state, _| {
        let mut clades = tip_sets(&state.genealogy.tree).split_off(5);
        clades.sort_unstable();
        *topologies.entry(clades).or_insert(0.0) += 1.0;
        for (below, share) in below.iter_mut().zip([0.1, 0.5, 0.9]) {
            let age = age_quantile(share, &state.tempo, 0.6, 1.0);
            *below += state.genealogy.ages[5..8].iter().filter(|&&other| other < age).count() as f64 / share;
        }
    });
    assert_eq!(topologies.len(), 105);
    let term = |(clades, seen): (&Vec<u64>, &f64)| {
        // Each of the 180 ranked trees is equally likely.
        let rankings = 24.0 / clades.iter().map(|clade| f64::from(clade.count_ones() - 1)).product::<f64>();
        let expected = count as f64 * rankings / 180.0;
        (seen - expected).powi(2) / expected
    };
    let chi_square: f64 = topologies.iter().map(term).sum();
    let below = below.map(|below| below / (3 * count) as f64);
    println!("chi-square {chi_square:.0} on 104 degrees of freedom; ages below their quantiles {below:.4?}");
    assert!(chi_square < 170.0 && below.iter().all(|ratio| (ratio - 1.0).abs() < 0.03));
}

#[test]
fn the_two_conditionings_differ_by_the_chance_of_the_number_of_tips() {
    let mut prior = model(&plain_spec(5)).prior;
    prior.sampling_fraction = 1.0;
    let tempo = Tempo { clock_mean: 1.0, clock_sd: 1.0, diversification: 1.5, extinction: 0.7 };
    let mut chance = |n_tips: usize| {
        let [given, free] = [true, false].map(|given_tips| {
            prior.given_tips = given_tips;
            prior.of_root_age(&tempo, 1.0, n_tips)
        });
        (n_tips - 1) as f64 * (free - given).exp()
    };
    // Summed over all numbers of tips, it is the chance that both of the root's lineages survive.
    let survival = 1.5 / (2.2 - 0.7 * (-1.5f64).exp());
    assert!(((2..2000).map(&mut chance).sum::<f64>() - survival * survival).abs() < 1e-10);
}

#[test]
fn constraints_hold_and_leave_every_other_topology_open() {
    let constraints = vec![clade(&[0, 4]), clade(&[0, 1, 2, 4])];
    let (model, rng) = (model(&Spec { constraints, ..plain_spec(6) }), &mut stream(4, 0));
    let mut topologies = std::collections::HashSet::new();
    run_sweeps(&model, &mut model.start(rng), 0.0, 2000, rng, |state, _| {
        let mut clades = tip_sets(&state.genealogy.tree);
        assert!(clades.contains(&0b10001) && clades.contains(&0b10111));
        clades.sort_unstable();
        topologies.insert(clades);
    });
    assert_eq!(topologies.len(), 9);
}

#[test]
fn overlapping_constraints_are_named() {
    let constraints = vec![clade(&[0, 1, 2, 3, 4]), clade(&[0, 1, 2]), clade(&[3, 2])];
    let cause = SequenceModel::new(&Spec { constraints, ..plain_spec(6) }).unwrap_err().cause;
    assert!(cause.contains("both [0, 1, 2] and [3, 2]") && cause.contains("\"t2\""), "{cause}");
}

#[test]
fn a_ladder_of_identical_sequences_starts_and_moves() {
    let tips: Vec<usize> = (0..1500).collect();
    let starting_clades = (2..1500).map(|size| clade(&tips[..size])).collect();
    let (model, rng) = (model(&Spec { starting_clades, ..plain_spec(1500) }), &mut stream(5, 0));
    let mut state = model.start(rng);
    assert!(state.genealogy.tree.forks().iter().all(|fork| fork.nodes().iter().any(|&node| node < 1500)));
    run_sweeps(&model, &mut state, 1.0, 2, rng, |_, work| assert!(work.likelihood.total.is_finite()));
}

#[test]
fn the_credible_tree_has_the_support_and_ages_of_its_clades() {
    let model = model(&plain_spec(3));
    let mut archive = Archive::default();
    for (cherry, other, age) in [([0, 1], 2, 0.2), ([1, 0], 2, 0.4), ([0, 2], 1, 0.9), ([0, 1], 2, 0.6)] {
        let genealogy = Genealogy::new(&[cherry, [3, other]], vec![0.0, 0.0, 0.0, age, 1.0], 1.0);
        archive.offer(&model.state_around(genealogy, &mut stream(0, 0)));
    }
    let credible = Credible::new(&[&archive], 3).unwrap();
    assert_eq!((credible.tree.sibling(0), credible.support[3]), (1, 0.75));
    assert!((credible.tree.lengths[0] - 0.55).abs() < 1e-12);
    assert!(credible.ages[3].iter().zip([0.4, 0.2, 0.6]).all(|(age, right)| (age - right).abs() < 1e-12));
}
