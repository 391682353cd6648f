use super::blur;
use crate::model::tips::observations::{Observation, Observations};
use crate::numerics::{Draw, Rng, random::stream};
use crate::tree::Tree;

/// Lineages join at random, at the times of a pure-birth process or of a coalescent.
fn random_tree(n: usize, is_coalescent: bool, rng: &mut Rng) -> Tree {
    let (mut open, mut ages) = ((0..n).collect::<Vec<_>>(), vec![0.0; n]);
    let (mut children, mut lengths, mut age) = (Vec::new(), vec![0.0; 2 * n - 1], 0.0);
    while open.len() > 1 {
        age += rng.exponential() / (open.len() as f64).powi(1 + i32::from(is_coalescent));
        let pair = [0, 1].map(|_| open.swap_remove(rng.index(open.len())));
        pair.iter().for_each(|&child| lengths[child] = age - ages[child]);
        open.push(ages.len());
        ages.push(age);
        children.push(pair);
    }
    Tree::new(&children, 2 * n - 2, lengths.iter().map(|length| length / age).collect())
}

/// Traits with a standard deviation of 1, from lognormal branch rates.
fn evolve(tree: &Tree, n_traits: usize, rate_sd: f64, rng: &mut Rng) -> Vec<Vec<f64>> {
    let sds: Vec<f64> =
        tree.lengths.iter().map(|length| (length * (rate_sd * rng.normal()).exp()).sqrt()).collect();
    let one_trait = |_| {
        let mut values = vec![0.0; tree.n_nodes()];
        tree.branches_downward()
            .for_each(|(node, parent)| values[node] = values[parent] + sds[node] * rng.normal());
        values.truncate(tree.n_tips());
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let sd = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / n).sqrt();
        values.iter().map(|value| (value - mean) / sd).collect()
    };
    (0..n_traits).map(one_trait).collect()
}

fn example(seed: u64, n: usize, n_traits: usize) -> (Tree, Vec<Vec<f64>>, Rng) {
    let mut rng = stream(seed, 0);
    let tree = random_tree(n, false, &mut rng);
    let traits = evolve(&tree, n_traits, 0.5, &mut rng);
    (tree, traits, rng)
}

/// The rounding step that each value is given.
fn steps(tree: &Tree, traits: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let exact = |&value: &f64| vec![Observation { value, known_variance: 0.0, specimen_share: 0.0 }];
    let mut observations: Vec<Observations> =
        traits.iter().map(|values| values.iter().map(exact).collect()).collect();
    blur(tree, &mut observations);
    observations
        .iter()
        .map(|column| column.iter().map(|cell| (12.0 * cell[0].known_variance).sqrt()).collect())
        .collect()
}

fn mapped(traits: &[Vec<f64>], mut change: impl FnMut(f64) -> f64) -> Vec<Vec<f64>> {
    traits.iter().map(|values| values.iter().map(|&value| change(value)).collect()).collect()
}

/// Sister tips, the most distant first.
fn sisters(tree: &Tree) -> Vec<[usize; 2]> {
    let pairs = tree.forks().iter().map(|fork| tree.children(fork.nodes()[0]));
    let mut pairs: Vec<_> = pairs.filter(|pair| pair.iter().all(|&node| tree.is_tip(node))).collect();
    pairs.sort_by(|a, b| tree.lengths[b[0]].total_cmp(&tree.lengths[a[0]]));
    pairs
}

/// Scores, counts, logged counts and a floor, made from a standard normal value.
const COARSENINGS: [fn(f64) -> f64; 4] = [
    f64::round,
    |value| (0.7 * value + 0.5).exp().floor(),
    |value| (value + 1.0).exp().ceil().ln(),
    |value| value.max(0.0),
];

#[test]
fn continuous_traits_stay_exact() {
    let mut rng = stream(1, 0);
    let blurred = (0..3000).filter(|case| {
        let tree = random_tree([4, 8, 15, 30, 60, 150, 600][case % 7], case % 2 == 0, &mut rng);
        let traits = evolve(&tree, [1, 1, 2, 4, 9][case % 5], [0.0, 0.6, 1.5][case % 3], &mut rng);
        steps(&tree, &traits).concat().iter().any(|&step| step > 0.0)
    });
    let blurred: Vec<_> = blurred.collect();
    assert!(blurred.len() <= 3, "cases {blurred:?}");
}

#[test]
fn a_coarse_trait_gets_its_step_and_leaves_the_others_exact() {
    for seed in 0..40 {
        let (tree, mut traits, _) = example(seed, [40, 100, 1000][seed as usize % 3], 2);
        let step = [0.25, 0.5, 1.0, 2.0][seed as usize % 4];
        traits[0].iter_mut().for_each(|value| *value = (*value / step).round() * step);
        let found = steps(&tree, &traits);
        let right = found[0].iter().filter(|&found| (found - step).abs() < 1e-9).count();
        assert!(right as f64 > 0.7 * tree.n_tips() as f64, "seed {seed}: {:?}", found[0]);
        assert!(found[1].iter().all(|&step| step == 0.0));
    }
}

#[test]
fn a_floor_is_blurred_and_the_values_above_it_are_not() {
    for seed in 0..20 {
        let (tree, traits, _) = example(seed, 100, 1);
        let floored = mapped(&traits, |value| value.max(-0.3));
        for (value, step) in floored[0].iter().zip(&steps(&tree, &floored)[0]) {
            assert!(*value > -0.3 || (0.05..1.0).contains(step), "seed {seed}: {step}");
            assert!(*value < -0.28 || *step == 0.0, "seed {seed}: {value} got {step}");
        }
    }
}

#[test]
fn outlying_ties_are_not_erased_and_do_not_erase_the_rest() {
    for (seed, outlier) in (0..30).zip([15.0, 1e3, 1e6].into_iter().cycle()) {
        let (tree, mut traits, _) = example(seed, 40, 1);
        traits[0][..2].fill(outlier);
        let found = &steps(&tree, &traits)[0];
        assert!(found[0] > 0.0 && found[0] < 0.3 && found[2..].iter().all(|&step| step == 0.0));
        assert!(steps(&tree, &mapped(&traits, f64::round))[0].iter().all(|&step| step <= 2.0));
    }
}

#[test]
fn copied_species_are_found_whether_or_not_the_copy_is_exact() {
    for (seed, (n_traits, n_pairs)) in (0..30).zip([(1, 15), (2, 5), (6, 1)].into_iter().cycle()) {
        let (tree, mut traits, mut rng) = example(seed, 70, n_traits);
        let pairs = &sisters(&tree)[..n_pairs];
        traits.iter_mut().for_each(|values| pairs.iter().for_each(|&[a, b]| values[b] = values[a]));
        for jitter in [0.0, 1e-7, 1e-3] {
            let found = steps(&tree, &mapped(&traits, |value| value + jitter * (2.0 * rng.uniform() - 1.0)));
            let blurred = pairs.concat().iter().filter(|&&tip| found[0][tip] > 0.006).count();
            assert!(blurred as f64 >= 1.6 * n_pairs as f64, "seed {seed}, jitter {jitter}: {blurred}");
        }
    }
}

#[test]
fn a_thousandth_of_the_spread_hardly_changes_the_steps() {
    for seed in 0..120 {
        let (tree, traits, mut rng) = example(seed, [40, 100, 2000][seed as usize % 3], 1);
        let coarse = mapped(&traits, COARSENINGS[seed as usize % 4]);
        let jittered = mapped(&coarse, |value| value + 7e-4 * rng.normal());
        let [before, after] = [coarse, jittered].map(|traits| steps(&tree, &traits).concat());
        let change: f64 = before.iter().zip(&after).map(|(a, b)| (a - b).abs()).sum();
        assert!(change < 0.1 * before.iter().sum::<f64>(), "seed {seed}: {before:?} {after:?}");
    }
}

#[test]
fn steps_follow_the_unit_and_sign_of_a_trait_and_not_the_order_of_the_tips() {
    for seed in 0..40 {
        let (tree, traits, _) = example(seed, 80, 1 + seed as usize % 3);
        let coarse = mapped(&traits, COARSENINGS[seed as usize % 4]);
        let expected = steps(&tree, &coarse).concat();
        let flip = |node: usize| if tree.is_tip(node) { tree.n_tips() - 1 - node } else { node };
        let children: Vec<_> =
            (tree.n_tips()..tree.n_nodes()).map(|node| tree.children(node).map(flip)).collect();
        let lengths = (0..tree.n_nodes()).map(|node| 65.0 * tree.lengths[flip(node)]).collect();
        let mut changed = mapped(&coarse, |value| 7.0 - 2.54e-6 * value);
        changed.iter_mut().for_each(|values| values.reverse());
        let found = steps(&Tree::new(&children, tree.root(), lengths), &changed);
        let found = found.iter().flat_map(|steps| steps.iter().rev());
        assert!(found.zip(&expected).all(|(a, b)| (a / 2.54e-6 - b).abs() < 1e-6), "seed {seed}");
    }
}
