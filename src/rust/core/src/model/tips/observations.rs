//! From the data table to what is known about each tip's traits.

use crate::model::spec::{Data, Trait};
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// Values closer than this share of a trait's range differ only by floating-point noise.
const SAME: f64 = 1e-11;

/// A measurement of a tip's true value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub value: f64,
    pub known_variance: f64,
    /// The share of the variance among specimens that remains in their mean.
    pub specimen_share: f64,
}

impl Observation {
    fn new(column: &Trait, row: usize) -> Option<Self> {
        column.values[row].map(|value| Self {
            value,
            known_variance: column.standard_errors.get(row).map_or(0.0, |error| error * error),
            specimen_share: column.specimens.get(row).map_or(0.0, |count| count.recip()),
        })
    }

    pub fn variance(&self, specimen_variance: f64) -> f64 {
        self.known_variance + self.specimen_share * specimen_variance
    }

    pub fn is_exact(&self) -> bool {
        self.variance(1.0) == 0.0
    }
}

/// One trait's observations at each tip.
pub type Observations = Vec<Vec<Observation>>;

/// The mean and variance that a tip's observations give together.
pub fn combine(observations: &[Observation], specimen_variance: f64) -> Option<(f64, f64)> {
    let each =
        observations.iter().map(|observation| (observation.value, observation.variance(specimen_variance)));
    each.reduce(|(mean, variance), (value, noise)| {
        let pull = variance / (variance + noise);
        (mean + pull * (value - mean), pull * noise)
    })
}

/// Tips at distance zero have one true value, so one of them takes all their observations.
pub fn gather(tree: &Tree, rows: &[usize], data: &Data) -> Result<Vec<Observations>> {
    let mut points: Vec<usize> = (0..tree.n_nodes()).collect();
    tree.branches_downward()
        .filter(|&(node, _)| tree.lengths[node] == 0.0)
        .for_each(|(node, parent)| points[node] = points[parent]);
    let mut first_tips = vec![None; tree.n_nodes()];
    let holders: Vec<usize> =
        (0..rows.len()).map(|tip| *first_tips[points[tip]].get_or_insert(tip)).collect();
    let gather_trait = |column: &Trait| {
        let mut observations: Observations = vec![Vec::new(); rows.len()];
        let mut exact: Vec<Option<(usize, f64)>> = vec![None; rows.len()];
        for (&row, &holder) in rows.iter().zip(&holders) {
            let Some(observation) = Observation::new(column, row) else { continue };
            match exact[holder].filter(|_| observation.is_exact()) {
                Some((_, value)) if value == observation.value => {}
                Some((other, _)) => {
                    return Err(conflict([&data.species[other], &data.species[row]], &column.name))
                }
                None => observations[holder].push(observation),
            }
            exact[holder] = exact[holder].or(observation.is_exact().then_some((row, observation.value)));
        }
        Ok(observations)
    };
    data.traits.iter().map(gather_trait).collect()
}

fn conflict([first, second]: [&str; 2], name: &str) -> Error {
    Error::new(
        "zero_distance",
        format!("\"{first}\" and \"{second}\" are at distance zero on the tree, yet differ in \"{name}\"."),
        "No rate can make a difference in no time. Give their branches a length, give `standard_errors`, or drop one of them.",
    )
}

/// A trait's exact observations, sorted into runs of equal values.
struct Levels {
    of_tip: Vec<Option<usize>>,
    tips: Vec<Vec<usize>>,
    /// The distance from each level to the next.
    gaps: Vec<f64>,
}

impl Levels {
    fn new(observations: &Observations) -> Self {
        let exact = |(tip, observations): (usize, &Vec<Observation>)| {
            Some((observations.iter().find(|observation| observation.is_exact())?.value, tip))
        };
        let mut sorted: Vec<(f64, usize)> = observations.iter().enumerate().filter_map(exact).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let range = sorted.last().zip(sorted.first()).map_or(0.0, |(last, first)| last.0 - first.0);
        let runs: Vec<_> = sorted.chunk_by(|a, b| b.0 - a.0 <= SAME * range).collect();
        let mut of_tip = vec![None; observations.len()];
        runs.iter()
            .enumerate()
            .for_each(|(level, run)| run.iter().for_each(|&(_, tip)| of_tip[tip] = Some(level)));
        Self {
            of_tip,
            tips: runs.iter().map(|run| run.iter().map(|&(_, tip)| tip).collect()).collect(),
            gaps: runs.windows(2).map(|pair| pair[1][0].0 - pair[0][0].0).collect(),
        }
    }
}

/// Two tips that agree exactly on every trait they share would reward rates of zero without
/// limit. Such values were rounded, so each gets the variance of rounding to the gap between
/// neighbouring values. Returns the tips that were tied.
pub fn loosen_ties(observations: &mut [Observations]) -> Vec<usize> {
    let levels: Vec<Levels> = observations.iter().map(Levels::new).collect();
    let agree = |a: usize, b: usize| {
        a != b
            && levels.iter().all(|levels| levels.of_tip[a].zip(levels.of_tip[b]).is_none_or(|(a, b)| a == b))
    };
    let is_tied = |&tip: &usize| {
        let mut sharers =
            levels.iter().filter_map(|levels| Some(&levels.tips[levels.of_tip[tip]?])).flatten();
        sharers.any(|&other| agree(tip, other))
    };
    let tied: Vec<usize> = (0..observations[0].len()).filter(is_tied).collect();
    for (observations, levels) in observations.iter_mut().zip(&levels) {
        let mut sorted = levels.gaps.clone();
        sorted.sort_by(f64::total_cmp);
        let Some(&median) = sorted.get(sorted.len() / 2) else { continue };
        for (tip, level) in tied.iter().filter_map(|&tip| Some((tip, levels.of_tip[tip]?))) {
            // After a log transform the gaps vary along the scale, so the nearest one is used,
            // unless chance has made it smaller than is typical.
            let beside = &levels.gaps[level.saturating_sub(1)..levels.gaps.len().min(level + 1)];
            let gap = beside.iter().copied().fold(f64::INFINITY, f64::min).max(median);
            observations[tip]
                .iter_mut()
                .filter(|observation| observation.is_exact())
                .for_each(|observation| observation.known_variance = gap * gap / 12.0);
        }
    }
    tied
}
