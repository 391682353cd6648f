//! Values that pile up within one trait: counts, scores, coarse rounding, or a floor.

use super::{Paths, RESOLUTION, Ranking, SUSPECT_RATIO, is_beyond_chance};
use std::ops::Range;

/// A heap is at most this many spreads wide, and this share of the room around it.
const WIDEST: f64 = 0.015;
const TIGHTNESS: f64 = 1.0 / 15.0;
/// Smaller heaps are usual in finely measured traits, and do no harm unless the trait is coarse.
const LARGE: usize = 5;
const PAIRS_SAMPLED: usize = 16;

/// Rounds every heap of a coarse trait, and the large heaps of any other.
pub fn round(ranking: &mut Ranking, paths: &Paths) {
    let n = ranking.values.len();
    let mut heaps = find(ranking, paths);
    let is_coarse = is_coarse(&heaps, n);
    heaps.retain(|heap| {
        let expected = resolved_width(ranking, heap) / ranking.spacing(heap);
        is_coarse || (heap.len() >= LARGE && is_beyond_chance(heap.len() - 1, expected, n))
    });
    let steps: Vec<f64> = heaps.iter().map(|heap| step(ranking, heap)).collect();
    let mut of_values: Vec<f64> =
        heaps.iter().zip(&steps).flat_map(|(heap, &step)| heap.clone().map(move |_| step)).collect();
    of_values.sort_by(f64::total_cmp);
    let typical = if is_coarse { of_values[of_values.len() / 2] } else { 0.0 };
    for (heap, step) in heaps.into_iter().zip(steps) {
        let gap = ranking.nearer_side(&heap, |_, reach| reach(1));
        let step = if is_coarse { step.min(gap.max(typical)) } else { step };
        // The gap beside an outlying heap says nothing about its precision.
        let most = typical.max(heap.len() as f64 * ranking.bulk_spacing());
        heap.for_each(|rank| ranking.round(ranking.tips[rank], step.min(most)));
    }
}

/// Whether there are at most half as many levels as values, even without the largest heap, which
/// may be the floor of a continuous trait.
fn is_coarse(heaps: &[Range<usize>], n: usize) -> bool {
    let repeats: usize = heaps.iter().map(|heap| heap.len() - 1).sum();
    let largest = heaps.iter().map(Range::len).max().unwrap_or(1);
    repeats >= 3 && 2 * (repeats + 1 - largest) >= n - largest
}

/// The distance out to a third as many values as the heap holds. On a coarse scale, logged or not,
/// that is the gap to the next level; beside a floor it grows with the share that was floored.
fn step(ranking: &Ranking, heap: &Range<usize>) -> f64 {
    ranking.nearer_side(heap, |count, reach| reach(heap.len().div_ceil(3).min(count.div_ceil(2))))
}

fn resolved_width(ranking: &Ranking, run: &Range<usize>) -> f64 {
    ranking.width(run).max(RESOLUTION * ranking.spread)
}

fn is_heap(ranking: &Ranking, run: &Range<usize>, paths: &Paths) -> bool {
    let (width, tips) = (ranking.width(run) / ranking.spread, &ranking.tips[run.clone()]);
    let room =
        || (run.len() as f64 * ranking.spacing(run)).max(ranking.nearer_side(run, |_, reach| reach(1)));
    // A very young clade is expected to be tight.
    let is_far = |pair: &&[usize]| width <= SUSPECT_RATIO * paths.distance([pair[0], pair[1]]).sqrt();
    let sample = || tips.windows(2).step_by(tips.len().div_ceil(PAIRS_SAMPLED));
    width <= WIDEST
        && resolved_width(ranking, run) <= TIGHTNESS * room()
        && 2 * sample().filter(is_far).count() > sample().count()
}

/// The largest heaps among the runs that form as ever wider gaps are closed.
fn find(ranking: &Ranking, paths: &Paths) -> Vec<Range<usize>> {
    let values = &ranking.values;
    let mut heaps: Vec<Range<usize>> = Vec::new();
    // The runs that may yet grow, each with its first rank and its widest gap.
    let mut open: Vec<(usize, f64)> = Vec::new();
    for end in 1..=values.len() {
        let gap = values.get(end).map_or(f64::INFINITY, |next| next - values[end - 1]);
        let mut start = end - 1;
        while let Some(&(first, widest)) = open.last().filter(|(_, widest)| *widest <= gap) {
            open.pop();
            start = first;
            if widest < gap && is_heap(ranking, &(start..end), paths) {
                heaps.truncate(heaps.partition_point(|heap| heap.start < start));
                heaps.push(start..end);
            }
        }
        open.push((start, gap));
    }
    heaps
}
