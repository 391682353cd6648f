//! The trees that a chain keeps, and whether the chains agree on them.

use super::{genealogy::Genealogy, State};
use crate::diagnostics::trees::{Grouping, PathTable, SplitTable, TreeSample};
use crate::run::{DiscreteCheck, Thinned};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

const MOST_TREES: usize = 2048;
const MOST_STATES: usize = 128;
/// The limit of Harrington, Wishingrad & Thomson (2021).
const MOST_ASDSF: f64 = 0.01;

/// A dated tree in little space.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dated {
    children: Vec<[u32; 2]>,
    ages: Vec<f64>,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Archive {
    trees: Thinned<Dated>,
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
    let table = SplitTable::new(&runs, Grouping::Clades);
    let mut checks = Vec::new();
    let agreement = table.agreement();
    if let Some(&(worst, _)) = agreement.splits.first().filter(|_| runs.len() > 1) {
        let members: Vec<&str> = table.members(worst).iter().map(|&tip| species[tip].as_str()).collect();
        checks.push(DiscreteCheck {
            diagnostic: "asdsf".into(),
            item: members.join(", "),
            value: agreement.asdsf,
            threshold: MOST_ASDSF,
            shortfall: (agreement.asdsf / MOST_ASDSF).powi(2),
        });
    }
    if !table.is_settled() {
        // A chain that never left one topology, when others did, has one effective draw.
        let value: f64 = runs.iter().map(|&run| PathTable::new(run).mixing().frechet_ess.max(1.0)).sum();
        // More than this could not be seen in the trees that are kept.
        let threshold = min_ess.min((runs.len() * MOST_TREES / 4) as f64);
        let (diagnostic, item) = ("topological_ess".into(), String::new());
        checks.push(DiscreteCheck { diagnostic, item, value, threshold, shortfall: threshold / value });
    }
    checks
}
