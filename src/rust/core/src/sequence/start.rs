//! Starting points. The tree comes from average-linkage clustering of the sequences, within the constraints.

use super::{SequenceModel, State, genealogy::Genealogy, prior::Tempo};
use crate::numerics::{Draw, Rng, random::stream};

/// More than any distance, so that a constrained clade closes before anything else joins it.
const CLADE_BONUS: f64 = 64.0;
const LONGEST_DISTANCE: f64 = 8.0;

impl SequenceModel {
    /// The genealogy has a strict clock. `noise` multiplies each distance between two tips.
    pub(super) fn clustered_genealogy(&self, root_age: f64, mut noise: impl FnMut() -> f64) -> Genealogy {
        let n_tips = self.species.len();
        let mut gaps = vec![0.0; n_tips * n_tips];
        for one in 0..n_tips {
            for other in 0..one {
                // Species with no site in common are kept apart, for others to place them.
                let difference = self.sites.difference(one, other).unwrap_or(0.3).clamp(1e-4, 0.7);
                let distance = (-0.75 * (-difference / 0.75).ln_1p() * noise()).min(LONGEST_DISTANCE);
                gaps[one * n_tips + other] =
                    distance - CLADE_BONUS * self.starting_clades.shared(one, other) as f64;
                gaps[other * n_tips + one] = gaps[one * n_tips + other];
            }
        }
        let (children, mut ages) = cluster(gaps, n_tips);
        let height = ages[ages.len() - 1];
        ages.iter_mut().for_each(|age| *age = root_age * (*age / height));
        Genealogy::new(&children, ages, height / root_age)
    }

    /// Scatters the other parameters around what a genealogy with a strict clock suggests.
    pub(super) fn state_around(&self, mut genealogy: Genealogy, rng: &mut Rng) -> State {
        let prior = &self.prior;
        let mut scatter = |centre: f64| centre * (0.5 * rng.normal()).exp();
        let branching = prior.branching.log_mean.exp();
        let tempo = Tempo {
            clock_mean: scatter(genealogy.distances[0] / genealogy.tree.lengths[0])
                .clamp(1.01 * prior.least_clock_mean, 0.99 * prior.most_clock_mean),
            clock_sd: if prior.relaxed_clock { scatter(0.4) } else { 0.0 },
            diversification: scatter(branching),
            extinction: scatter(branching),
        };
        for (distance, length) in genealogy.distances.iter_mut().zip(&genealogy.tree.lengths) {
            *distance = length * tempo.clock_mean * (tempo.clock_sd * rng.normal()).exp();
        }
        let mut subsets: Vec<_> =
            self.forms.iter().zip(&self.subsets).map(|(form, data)| form.start(data, rng)).collect();
        let mean = self.mean_rate(&subsets);
        subsets.iter_mut().for_each(|subset| subset.rate /= mean);
        State { genealogy, tempo, subsets }
    }

    /// A state that is cheap to make, for when only the names of its values matter.
    pub(super) fn placeholder(&self) -> State {
        self.state_around(Genealogy::new(&[[0, 1]], vec![0.0, 0.0, 1.0], 1.0), &mut stream(0, 0))
    }
}

/// Follows a chain of nearest neighbours until two are each other's, which takes quadratic time.
fn cluster(mut gaps: Vec<f64>, n: usize) -> (Vec<[usize; 2]>, Vec<f64>) {
    let mut open: Vec<usize> = (0..n).collect();
    let mut nodes = open.clone();
    let mut sizes = vec![1.0; n];
    let (mut children, mut heights) = (Vec::new(), vec![0.0f64; n]);
    let mut chain: Vec<usize> = Vec::new();
    while open.len() > 1 {
        let last = chain.pop().unwrap_or(open[0]);
        let row = &gaps[last * n..][..n];
        // The previous link comes first, so that it wins a tie and the chain cannot circle.
        let others = chain.last().into_iter().chain(&open).copied().filter(|&other| other != last);
        let nearest = others.min_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(last);
        if chain.last() != Some(&nearest) {
            chain.extend([last, nearest]);
            continue;
        }
        chain.pop();
        let floor = heights[nodes[last]].max(heights[nodes[nearest]]);
        heights.push((0.5 * row[nearest].rem_euclid(CLADE_BONUS)).max(floor * (1.0 + 1.0 / n as f64)));
        children.push([nodes[last], nodes[nearest]]);
        open.retain(|&cluster| cluster != nearest);
        let share = sizes[nearest] / (sizes[last] + sizes[nearest]);
        for &other in &open {
            gaps[last * n + other] += share * (gaps[nearest * n + other] - gaps[last * n + other]);
            gaps[other * n + last] = gaps[last * n + other];
        }
        sizes[last] += sizes[nearest];
        nodes[last] = heights.len() - 1;
    }
    (children, heights)
}
