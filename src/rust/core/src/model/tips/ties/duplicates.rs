//! Species that agree in every trait that both have exactly. One trait that differs is enough to
//! keep the rates between them from zero.

use super::{FALSE_ALARM, FINEST_STEP, Paths, RESOLUTION, Ranking, SUSPECT_RATIO, is_beyond_chance};

/// Unrelated species do not agree by chance in this many traits.
const MANY_TRAITS: usize = 3;
/// The chance of a difference below a small share of the median one is half that share under one
/// rate. This allows for rates that vary.
const CHANCE_PER_RATIO: f64 = 2.0;

type Pair = [usize; 2];

/// Copies of one trait may be rounding, and get the step that would merge neighbouring values. Copies
/// of several are one species' values lent to another, so their error is the usual difference between
/// such relatives. Other exact ties get the finest step, which is enough to make the posterior proper.
pub fn round(traits: &mut [Ranking], paths: &Paths) {
    let relatives = relatives(traits, paths);
    let medians: Vec<f64> =
        traits.iter().map(|ranking| median_contrast(ranking, &relatives, paths)).collect();
    for (pair, shared) in copies(traits, &relatives, &medians, paths) {
        let step_per_contrast = if shared > 1 { (12.0 * paths.distance(pair)).sqrt() } else { 0.0 };
        for (ranking, median) in traits.iter_mut().zip(&medians) {
            for tip in pair {
                let Some(rank) = ranking.exact(tip) else { continue };
                let merging = 2.0 * ranking.spacing(&(rank..rank + 1)).min(ranking.bulk_spacing());
                ranking.round(tip, merging.max((step_per_contrast * median).min(ranking.spread)));
            }
        }
    }
    for tip in exact_ties(traits) {
        let exact = traits.iter_mut().filter(|ranking| ranking.exact(tip).is_some());
        exact.for_each(|ranking| ranking.round(tip, 0.0));
    }
}

fn difference(ranking: &Ranking, [a, b]: Pair) -> Option<f64> {
    Some((ranking.values[ranking.exact(a)?] - ranking.values[ranking.exact(b)?]).abs())
}

/// For each fork, the tip with exact values that is fewest nodes away on either side.
fn relatives(traits: &[Ranking], paths: &Paths) -> Vec<Pair> {
    let is_exact = |tip: usize| traits.iter().any(|ranking| ranking.exact(tip).is_some());
    let mut nearest: Vec<Option<(usize, usize)>> = (0..paths.tree.n_nodes())
        .map(|node| (paths.tree.is_tip(node) && is_exact(node)).then_some((0, node)))
        .collect();
    let mut pairs = Vec::new();
    for [node, left, right] in paths.tree.forks().iter().map(|fork| fork.nodes()) {
        pairs.extend(nearest[left].zip(nearest[right]).map(|((_, a), (_, b))| [a, b]));
        nearest[node] =
            nearest[left].into_iter().chain(nearest[right]).min().map(|(nodes, tip)| (nodes + 1, tip));
    }
    pairs
}

/// Whether a pair is as close as neighbouring values are, in every trait and in at least `fewest`.
fn agrees(traits: &[Ranking], pair: Pair, fewest: usize) -> bool {
    let mut shared = 0;
    let is_close = |ranking: &Ranking| {
        let Some(difference) = difference(ranking, pair) else { return true };
        shared += 1;
        let mut ranks = pair.iter().filter_map(|&tip| ranking.ranks[tip]);
        difference <= FINEST_STEP * ranking.spread
            && ranks.any(|rank| difference <= ranking.spacing(&(rank..rank + 1)))
    };
    traits.iter().all(is_close) && shared >= fewest
}

fn contrast(ranking: &Ranking, pair: Pair, paths: &Paths) -> Option<f64> {
    Some(difference(ranking, pair)?.max(RESOLUTION * ranking.spread) / paths.distance(pair).sqrt())
}

fn median_contrast(ranking: &Ranking, relatives: &[Pair], paths: &Paths) -> f64 {
    let mut contrasts: Vec<f64> =
        relatives.iter().filter_map(|&pair| contrast(ranking, pair, paths)).collect();
    contrasts.sort_by(f64::total_cmp);
    contrasts.get(contrasts.len() / 2).copied().unwrap_or(ranking.spread)
}

/// The pairs that agree too well or too often for their distances on the tree, each with the number
/// of traits that it shares.
fn copies(traits: &[Ranking], relatives: &[Pair], medians: &[f64], paths: &Paths) -> Vec<(Pair, i32)> {
    let neighbours = traits.iter().flat_map(|ranking| ranking.tips.array_windows::<2>()).copied();
    let mut pairs: Vec<Pair> = (relatives.iter().copied().filter(|&pair| agrees(traits, pair, 1)))
        .chain(neighbours.filter(|&pair| agrees(traits, pair, MANY_TRAITS)))
        .map(|[a, b]| [a.min(b), a.max(b)])
        .collect();
    pairs.sort_unstable();
    pairs.dedup();
    let chance = |pair: Pair| {
        let ratios = traits
            .iter()
            .zip(medians)
            .filter_map(|(ranking, median)| Some(contrast(ranking, pair, paths)? / median));
        let (shared, largest) =
            ratios.fold((0, 0.0), |(count, largest), ratio| (count + 1, ratio.max(largest)));
        (largest <= SUSPECT_RATIO).then(|| ((CHANCE_PER_RATIO * largest).powi(shared), (pair, shared)))
    };
    let mut suspects: Vec<(f64, (Pair, i32))> = pairs.into_iter().filter_map(chance).collect();
    suspects.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_excess =
        |&count: &usize| is_beyond_chance(count, suspects[count - 1].0 * relatives.len() as f64, 1);
    let count = (1..=suspects.len()).rfind(is_excess).unwrap_or(0);
    suspects[..count].iter().map(|&(_, copy)| copy).collect()
}

/// The tips that equal another, to within what no two continuous values would reach by chance.
fn exact_ties(traits: &[Ranking]) -> Vec<usize> {
    let is_equal = |ranking: &Ranking, difference: f64| {
        difference <= ranking.spread * (FALSE_ALARM / (ranking.values.len() as f64).powi(2)).max(1e-11)
    };
    let are_equal = |pair: Pair| {
        traits.iter().all(|ranking| difference(ranking, pair).is_none_or(|gap| is_equal(ranking, gap)))
    };
    let mut is_tied = vec![false; traits.first().map_or(0, |ranking| ranking.ranks.len())];
    for ranking in traits {
        let exact: Vec<usize> =
            ranking.tips.iter().copied().filter(|&tip| ranking.exact(tip).is_some()).collect();
        for level in
            exact.chunk_by(|&a, &b| difference(ranking, [a, b]).is_some_and(|gap| is_equal(ranking, gap)))
        {
            for &tip in level {
                is_tied[tip] =
                    is_tied[tip] || level.iter().any(|&other| other != tip && are_equal([tip, other]));
            }
        }
    }
    (0..is_tied.len()).filter(|&tip| is_tied[tip]).collect()
}
