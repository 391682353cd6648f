//! The tree diagnostics against plain calculations on sets of taxa and matrices of distances.

use super::*;
use crate::diagnostics::tracer_ess;
use crate::numerics::{Draw, random::stream};
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet};

fn ladder(n_tips: usize) -> Tree {
    let below = |fork: usize| if fork == 0 { 0 } else { n_tips + fork - 1 };
    let children: Vec<_> = (0..n_tips - 1).map(|fork| [below(fork), fork + 1]).collect();
    Tree::new(&children, 2 * n_tips - 2, vec![1.0; 2 * n_tips - 1])
}

/// A random walk by nearest-neighbour interchanges, `moves` of them between draws.
fn walk(n_tips: usize, n_draws: usize, moves: usize, seed: u64) -> Vec<Tree> {
    let (mut tree, mut rng) = (ladder(n_tips), stream(seed, 0));
    let mut step = |_| {
        for _ in 0..moves {
            let node = n_tips + rng.index(n_tips - 2);
            let (parent, uncle, pair) = (tree.parent(node), tree.sibling(node), tree.children(node));
            let side = rng.index(2);
            tree.set_children(node, [pair[side], uncle]);
            tree.set_children(parent, [pair[1 - side], node]);
        }
        tree.set_root_and_reorder(tree.root());
        tree.clone()
    };
    (0..n_draws).map(&mut step).collect()
}

fn sample_of(trees: &[Tree]) -> TreeSample {
    let mut sample = TreeSample::new(trees[0].n_tips(), true);
    trees.iter().for_each(|tree| sample.push_tree(tree));
    sample
}

/// Groups as bit masks, the trivial ones included.
fn masks(shape: &Shape, n_tips: usize, grouping: Grouping) -> BTreeSet<u32> {
    let mut masks: Vec<u32> =
        (0..shape.parents.len()).map(|node| if node < n_tips { 1 << node } else { 0 }).collect();
    shape.branches().for_each(|(node, parent)| masks[parent] |= masks[node]);
    let all = masks.pop().unwrap();
    masks
        .iter()
        .map(|&mask| if grouping == Grouping::Splits && mask & 1 == 1 { all ^ mask } else { mask })
        .collect()
}

fn squared_path_distance(a: &Tree, b: &Tree) -> f64 {
    let n = a.n_tips();
    let [a, b] = [a, b].map(|tree| masks(&Shape::of_tree(tree), n, Grouping::Splits));
    let path = |masks: &BTreeSet<u32>, i: usize, j: usize| {
        masks.iter().filter(|&mask| ((mask >> i) ^ (mask >> j)) & 1 == 1).count() as f64
    };
    (0..n)
        .flat_map(|i| (0..i).map(move |j| (i, j)))
        .map(|(i, j)| (path(&a, i, j) - path(&b, i, j)).powi(2))
        .sum()
}

fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} against {expected}");
}

#[test]
fn split_tables_match_counts_of_taxon_sets() {
    for (seed, grouping) in (0..20).zip([Grouping::Splits, Grouping::Clades].into_iter().cycle()) {
        let n = 5 + seed as usize / 2;
        let runs = [walk(n, 50, 1, seed), walk(n, 70, 1, seed + 100)];
        let samples = runs.each_ref().map(|trees| sample_of(trees));
        let table = SplitTable::new(&samples.each_ref().map(|sample| sample.after(10)), grouping);

        let widest = n - if grouping == Grouping::Splits { 2 } else { 1 };
        let groups = |shape: &Shape| -> BTreeSet<u32> {
            masks(shape, n, grouping)
                .into_iter()
                .filter(|m| (2..=widest).contains(&(m.count_ones() as usize)))
                .collect()
        };
        let mut counts = BTreeMap::<u32, [f64; 2]>::new();
        for (run, trees) in runs.iter().enumerate() {
            for mask in trees[10..].iter().flat_map(|tree| groups(&Shape::of_tree(tree))) {
                counts.entry(mask).or_default()[run] += 1.0;
            }
        }
        assert_eq!(table.n_splits(), counts.len());
        let common = counts.values().filter(|count| count[0] >= 4.0 || count[1] >= 6.0);
        let gaps: Vec<f64> =
            common.map(|count| (count[0] / 40.0 - count[1] / 60.0).abs() / 2f64.sqrt()).collect();
        assert_close(table.agreement().asdsf, gaps.iter().sum::<f64>() / gaps.len() as f64, 1e-12);
        assert_close(table.asdsf_trace(7)[6], table.agreement().asdsf, 1e-12);

        let pooled = |mask: &u32| (counts[mask][0] + counts[mask][1]) / 100.0;
        let majority: BTreeSet<u32> = counts.keys().copied().filter(|mask| pooled(mask) > 0.5).collect();
        let consensus = table.consensus(0.5).shape;
        assert!(consensus.is_valid(n));
        assert_eq!(groups(&consensus), majority);

        let credibility = |tree: &Tree| groups(&Shape::of_tree(tree)).iter().map(pooled).product::<f64>();
        let best = runs.iter().flat_map(|trees| &trees[10..]).map(credibility).fold(0.0, f64::max);
        let (run, draw) = table.most_credible().unwrap();
        assert_close(credibility(&runs[run][10 + draw]), best, 1e-9);

        let [a, b] = [&runs[0][49], &runs[1][69]].map(Shape::of_tree);
        let different =
            masks(&a, n, Grouping::Splits).symmetric_difference(&masks(&b, n, Grouping::Splits)).count();
        assert_eq!(robinson_foulds(&a, &b, n).0, different);
    }
}

#[test]
fn topological_ess_matches_a_full_matrix_of_distances() {
    for (n_tips, moves) in [(4, 1), (7, 1), (12, 1), (13, 9)] {
        let trees = walk(n_tips, 120, moves, 3);
        let row = |a| trees.iter().map(|b| squared_path_distance(a, b)).collect();
        let squares: Vec<Vec<f64>> = trees.iter().map(row).collect();
        let table = PathTable::new(sample_of(&trees).after(0));
        let mixing = table.topological_ess();

        let jump = |lag: usize| (lag..120).map(|i| squares[i][i - lag]).sum::<f64>() / (120 - lag) as f64;
        mixing.jumps.iter().zip(1..).for_each(|(&found, lag)| assert_close(found, jump(lag), 1e-10));

        let spread = |from: usize, count: usize| {
            let total: f64 =
                squares[from..from + count].iter().flat_map(|row| &row[from..from + count]).sum();
            total / (2 * count * (count - 1)) as f64
        };
        let correlation = |lag: usize| {
            let (early, late) = (spread(0, 120 - lag), spread(lag, 120 - lag));
            (early + late - jump(lag)) / (2.0 * (early * late).sqrt())
        };
        let (mut time, mut smallest) = (-1.0, f64::INFINITY);
        for pair in
            (0..57).map(|j| correlation(2 * j) + correlation(2 * j + 1)).take_while(|&pair| pair >= 0.0)
        {
            smallest = smallest.min(pair);
            time += 2.0 * smallest;
        }
        assert_close(mixing.frechet_ess, 120.0 / time, 1e-9);

        let focal = |row: &Vec<f64>| tracer_ess(&row.iter().map(|square| square.sqrt()).collect::<Vec<_>>());
        let mut sizes: Vec<f64> = squares.iter().map(focal).collect();
        sizes.sort_by(f64::total_cmp);
        assert_close(table.pseudo_ess().median, (sizes[59] + sizes[60]) / 2.0, 1e-9);
    }
}

#[test]
fn independent_trees_repeated_ten_times_have_a_tenth_of_the_ess() {
    let trees: Vec<Tree> = walk(10, 1500, 200, 5).iter().flat_map(|tree| vec![tree.clone(); 10]).collect();
    let table = PathTable::new(sample_of(&trees).after(0));
    let mixing = table.topological_ess();
    for ess in [mixing.approximate_ess, mixing.frechet_ess, table.pseudo_ess().median] {
        assert_close(ess, 1500.0, 0.12);
    }
    assert_eq!((mixing.autocorrelation_time, mixing.is_upper_bound), (10.0, false));
}

#[test]
fn a_spread_of_tip_pairs_stands_for_all_of_them() {
    for moves in [300, 30_000] {
        let sample = sample_of(&walk(200, 400, moves, 7));
        let [all, some] =
            [usize::MAX, 400 * 200 * 12].map(|cells| PathTable::within(sample.after(100), cells));
        assert_close(some.topological_ess().approximate_ess, all.topological_ess().approximate_ess, 0.05);
        assert_close(some.topological_ess().frechet_ess, all.topological_ess().frechet_ess, 0.05);
        assert_close(some.pseudo_ess().median, all.pseudo_ess().median, 0.05);
    }
}

#[test]
fn one_topology_is_its_own_outcome() {
    for n_tips in [2, 3, 9] {
        let sample = sample_of(&vec![ladder(n_tips); 30]);
        let table = SplitTable::new(&[sample.after(0), sample.after(5)], Grouping::Splits);
        assert!(table.is_settled());
        assert_eq!(table.credible_set_size(95), 1);
        assert_eq!(table.agreement().asdsf.is_nan(), n_tips < 4);
        for paths in [PathTable::new(sample.after(0)), PathTable::new(sample.after(30))] {
            assert!(paths.topological_ess().approximate_ess.is_nan() && paths.pseudo_ess().median.is_nan());
        }
    }
    let [a, b] = [1, 2].map(|seed| sample_of(&vec![walk(9, 1, 50, seed)[0].clone(); 30]));
    assert!(!SplitTable::new(&[a.after(0), b.after(0)], Grouping::Splits).is_settled());
}

#[test]
fn any_list_of_parents_gives_a_tree_or_nothing() {
    let (mut rng, mut n_trees) = (stream(9, 0), 0);
    for _ in 0..20_000 {
        let (n_taxa, n_nodes) = (rng.index(4), rng.index(7));
        let parents: Vec<usize> = (0..n_nodes).map(|_| rng.index(n_nodes + 1)).collect();
        if let Some(shape) = Shape::of_parents(&parents, &[], n_taxa) {
            assert_eq!((shape.parents.len(), shape.sizes(n_taxa)[shape.root()] as usize), (n_nodes, n_taxa));
            n_trees += 1;
        }
    }
    assert!(n_trees > 10);
    assert_eq!(Shape::of_parents(&[1, 2, 1], &[], 2), None);
}
