//! The trees that a chain keeps, and whether the chains agree on them.

use super::{State, genealogy::Genealogy};
use crate::diagnostics::limits::{CHAIN_SHARE, MAX_ASDSF, RankLimits};
use crate::diagnostics::trees::{
    Grouping, N_FOCAL_TREES, PathTable, PostBurnin, SplitDeviations, SplitTable, TreeSample,
};
use crate::run::{DiscreteCheck, Thinned};
use crate::tree::Tree;

/// Half as many independent trees are enough for the limit on the ASDSF, however vague the posterior.
const MOST_TREES: usize = 6144;
const MOST_STATES: usize = 128;
const USUAL_ESS: f64 = 1000.0;

/// A dated tree in little space.
#[derive(Clone, Debug)]
pub struct Dated {
    pub(super) children: Vec<[u32; 2]>,
    /// Of the internal nodes.
    pub(super) ages: Vec<f64>,
}

impl Dated {
    pub(super) fn new(genealogy: &Genealogy) -> Self {
        let Genealogy { tree, ages, .. } = genealogy;
        let children =
            (tree.n_tips()..tree.n_nodes()).map(|node| tree.children(node).map(|child| child as u32));
        Self { children: children.collect(), ages: ages[tree.n_tips()..].to_vec() }
    }

    /// The age of every node.
    pub fn ages(&self) -> Vec<f64> {
        [&vec![0.0; self.ages.len() + 1][..], &self.ages].concat()
    }

    pub fn tree(&self) -> Tree {
        self.with_ages(self.ages())
    }

    pub(super) fn with_ages(&self, ages: Vec<f64>) -> Tree {
        let children: Vec<_> = self.children.iter().map(|pair| pair.map(|child| child as usize)).collect();
        Genealogy::new(&children, ages, 0.0).tree
    }
}

#[derive(Clone, Debug, Default)]
pub struct Archive {
    pub(super) trees: Thinned<Dated>,
    /// Whole states, for simulating new alignments.
    pub(super) states: Thinned<State>,
}

impl Archive {
    pub(super) fn offer(&mut self, state: &State) {
        self.trees.offer(MOST_TREES, || Dated::new(&state.genealogy));
        self.states.offer(MOST_STATES, || state.clone());
    }

    pub fn trees(&self) -> &[Dated] {
        &self.trees.items
    }

    pub fn sample(&self, n_tips: usize) -> TreeSample {
        let mut sample = TreeSample::new(n_tips, true);
        self.trees().iter().for_each(|dated| sample.push_tree(&dated.tree()));
        sample
    }
}

pub fn check_topologies(archives: &[&Archive], species: &[String], min_ess: f64) -> Vec<DiscreteCheck> {
    let samples: Vec<_> = archives.iter().map(|archive| archive.sample(species.len())).collect();
    let runs: Vec<_> = samples.iter().map(|sample| sample.after(0)).collect();
    let [clades, splits] =
        [Grouping::Clades, Grouping::Splits].map(|grouping| SplitTable::new(&runs, grouping));
    // A small `min_ess` asks for a rough answer, and lowers this bar too.
    let most_asdsf = MAX_ASDSF * (USUAL_ESS / min_ess).max(1.0).sqrt();
    let spreads = [&clades, &splits].into_iter().filter(|_| runs.len() > 1);
    let spreads = spreads.filter_map(|table| check_asdsf(table, species, most_asdsf));
    let mut checks = Vec::from_iter(spreads.max_by(|a, b| a.value.total_cmp(&b.value)));
    if !splits.is_settled() {
        checks.push(check_mixing(&runs, min_ess));
        checks.extend(check_traces(&splits, &runs, min_ess));
    }
    checks
}

fn check_asdsf(table: &SplitTable, species: &[String], threshold: f64) -> Option<DiscreteCheck> {
    let SplitDeviations { asdsf: value, splits, .. } = table.agreement();
    let members: Vec<&str> =
        table.members(splits.first()?.0).iter().map(|&tip| species[tip].as_str()).collect();
    let (named, others) = members.split_at(members.len().min(3));
    let item = named.join(", ")
        + &if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    Some(DiscreteCheck {
        diagnostic: "asdsf".into(),
        item,
        value,
        threshold,
        shortfall: (value / threshold).powi(2),
    })
}

/// Chains that drift together or freeze. A check is listed only while it fails.
fn check_traces(table: &SplitTable, runs: &[PostBurnin], min_ess: f64) -> Vec<DiscreteCheck> {
    let check = |name: &str, value, threshold, shortfall| {
        let (diagnostic, item) = (name.into(), String::new());
        DiscreteCheck { diagnostic, item, value, threshold, shortfall }
    };
    let run_ess = CHAIN_SHARE * min_ess / runs.len() as f64;
    let (rhat, limit) =
        (table.rank_diagnostics().rhat, RankLimits::new(runs.len(), N_FOCAL_TREES, run_ess).rhat);
    let frozen =
        table.frozen_stretches(runs).into_iter().map(|stretch| (stretch.length as f64, stretch.limit));
    let frozen = frozen.map(|(length, limit)| check("frozen_trees", length, limit, length / limit));
    let checks = frozen.chain([check("topological_rhat", rhat, limit, (rhat - 1.0) / (limit - 1.0))]);
    checks.filter(|check| check.shortfall > 1.0).collect()
}

/// The least effective sample size of any chain's topologies, by any of three estimators.
fn check_mixing(runs: &[PostBurnin], min_ess: f64) -> DiscreteCheck {
    let of_run = |&run: &PostBurnin| {
        let table = PathTable::new(run);
        let mixing = table.topological_ess();
        // A chain that never left one topology, when others did, has one effective draw.
        if mixing.frechet_ess.is_nan() {
            return 1.0;
        }
        mixing.frechet_ess.min(mixing.approximate_ess).min(table.pseudo_ess().median)
    };
    let value = runs.iter().map(of_run).fold(f64::INFINITY, f64::min);
    // More than a part of the trees that are kept could never be seen.
    let threshold = (CHAIN_SHARE * min_ess / runs.len() as f64).min(MOST_TREES as f64 / 8.0);
    let (diagnostic, item) = ("topological_ess".into(), String::new());
    DiscreteCheck { diagnostic, item, value, threshold, shortfall: threshold / value }
}
