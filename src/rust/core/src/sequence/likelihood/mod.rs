//! The probability of the sequences, with as little recomputed as a change allows.
//!
//! Every node keeps the message from the tips below it. The nodes on one path from the root, down
//! to a *pivot*, also keep the message from the rest of the tree. A change below the pivot is
//! judged there, without a climb to the root, and the messages above are only marked stale. When
//! the pivot walks round the tree, a move therefore costs the same on a tree of any size.

mod classes;
mod message;
mod subset;

use super::{data::Patterns, genealogy::Genealogy, substitution::Process};
use crate::tree::Tree;
use classes::Sorter;
use subset::SubsetCache;

/// A message to recompute.
#[derive(Clone, Copy, Default)]
struct Task {
    node: usize,
    /// Whether the proposal changes it, so that the old one must be kept.
    proposed: bool,
    /// Whether the proposal changes which tips lie below.
    regrouped: bool,
}

/// The work of one evaluation, the same for every subset.
struct Plan {
    /// Each after those that it needs.
    tasks: Vec<Task>,
    /// From the root to the pivot.
    path: Vec<usize>,
    /// How many nodes of the path already have their message from above.
    known_depths: usize,
}

pub struct Likelihood {
    /// The log likelihood of the accepted state.
    pub total: f64,
    /// Each subset's part of it, right after [`Likelihood::settle`] and until the tree changes.
    parts: Vec<f64>,
    caches: Vec<SubsetCache>,
    plan: Plan,
    /// The ancestors of a stale node are stale.
    stale: Vec<bool>,
    on_path: Vec<bool>,
    marks: Vec<Task>,
    sorter: Sorter,
}

impl Likelihood {
    pub fn new(
        subsets: &[Patterns],
        genealogy: &Genealogy,
        processes: impl Iterator<Item = Process>,
    ) -> Self {
        let tree = &genealogy.tree;
        let mut sorter = Sorter::new(subsets.iter().map(|subset| subset.counts.len()).max().unwrap_or(1));
        let caches = subsets.iter().zip(processes);
        let mut likelihood = Self {
            total: 0.0,
            parts: vec![0.0; subsets.len()],
            caches: caches
                .map(|(subset, process)| SubsetCache::new(subset, tree, process, &mut sorter))
                .collect(),
            plan: Plan { tasks: Vec::new(), path: vec![tree.root()], known_depths: 1 },
            stale: vec![true; tree.n_nodes()],
            on_path: (0..tree.n_nodes()).map(|node| node == tree.root()).collect(),
            marks: vec![Task::default(); tree.n_nodes()],
            sorter,
        };
        likelihood.settle(subsets, genealogy);
        likelihood
    }

    /// Brings every message up to date. The total then depends on the state alone, to the last bit.
    pub fn settle(&mut self, subsets: &[Patterns], genealogy: &Genealogy) {
        self.total = self.propose(subsets, genealogy, genealogy.tree.root(), [], []);
    }

    /// Starts afresh, for a change in every subset and every distance.
    pub fn reset(
        &mut self,
        subsets: &[Patterns],
        genealogy: &Genealogy,
        processes: impl Iterator<Item = Process>,
    ) {
        self.caches.iter_mut().zip(processes).for_each(|(cache, process)| _ = cache.replace_process(process));
        self.stale.fill(true);
        self.settle(subsets, genealogy);
    }

    /// The log likelihood of a genealogy that differs from the accepted one below `pivot` alone:
    /// in the distances of `rescaled` and the children of `rewired`. Accept or reject it next.
    pub fn propose(
        &mut self,
        subsets: &[Patterns],
        genealogy: &Genealogy,
        pivot: usize,
        rescaled: impl IntoIterator<Item = usize>,
        rewired: impl IntoIterator<Item = usize>,
    ) -> f64 {
        let tree = &genealogy.tree;
        rewired.into_iter().for_each(|node| self.mark(tree, node, pivot, true));
        rescaled.into_iter().for_each(|node| self.mark(tree, node, pivot, false));
        self.make_plan(tree, pivot);
        for ((cache, patterns), part) in self.caches.iter_mut().zip(subsets).zip(&mut self.parts) {
            *part = cache.evaluate(&self.plan, patterns, genealogy, &mut self.sorter);
        }
        self.parts.iter().sum()
    }

    pub fn accept(&mut self, total: f64) {
        self.total = total;
        self.plan.tasks.iter().for_each(|task| self.stale[task.node] = false);
        for &node in self.plan.path.iter().rev() {
            if std::mem::replace(&mut self.stale[node], true) {
                break;
            }
        }
    }

    pub fn reject(&mut self) {
        self.caches.iter_mut().for_each(|cache| cache.swap_spares(&self.plan.tasks));
    }

    /// Settles, and readies the plan that [`Likelihood::try_process`] follows.
    pub fn begin_processes(&mut self, subsets: &[Patterns], genealogy: &Genealogy) {
        self.settle(subsets, genealogy);
        let branches = genealogy.tree.branches_downward().rev();
        self.plan.tasks.clear();
        self.plan.tasks.extend(branches.map(|(node, _)| Task { node, proposed: true, regrouped: false }));
    }

    /// Gives one subset a new process if `accepts` takes the change in log likelihood.
    pub fn try_process(
        &mut self,
        subsets: &[Patterns],
        genealogy: &Genealogy,
        subset: usize,
        process: Process,
        accepts: impl FnOnce(f64) -> bool,
    ) -> bool {
        let cache = &mut self.caches[subset];
        let old = cache.replace_process(process);
        let part = cache.evaluate(&self.plan, &subsets[subset], genealogy, &mut self.sorter);
        let accepted = accepts(part - self.parts[subset]);
        if accepted {
            self.total += part - std::mem::replace(&mut self.parts[subset], part);
        } else {
            cache.replace_process(old);
            cache.swap_spares(&self.plan.tasks);
        }
        accepted
    }

    fn mark(&mut self, tree: &Tree, mut node: usize, pivot: usize, regrouped: bool) {
        while node != pivot && !self.marks[node].proposed {
            self.marks[node] = Task { node, proposed: true, regrouped };
            node = tree.parent(node);
        }
    }

    fn make_plan(&mut self, tree: &Tree, pivot: usize) {
        let Self { plan: Plan { tasks, path, known_depths }, on_path, stale, marks, .. } = self;
        let ancestors = || std::iter::successors(Some(pivot), |&node| Some(tree.parent(node)));
        let n_new = ancestors().take_while(|&node| !on_path[node]).count();
        let junction = ancestors().nth(n_new);
        while path.last().copied() != junction {
            path.pop().into_iter().for_each(|node| on_path[node] = false);
        }
        *known_depths = path.len();
        path.extend(ancestors().take(n_new));
        let new_path = &mut path[*known_depths..];
        new_path.reverse();
        new_path.iter().for_each(|&node| on_path[node] = true);

        let mut require = |node: usize, tasks: &mut Vec<Task>| {
            let task = Task { node, ..std::mem::take(&mut marks[node]) };
            if task.proposed || std::mem::take(&mut stale[node]) {
                tasks.push(task);
            }
        };
        tasks.clear();
        new_path
            .iter()
            .map(|&node| tree.sibling(node))
            .chain(tree.children(pivot))
            .for_each(|node| require(node, tasks));
        let mut next = 0;
        while let Some(&Task { node, .. }) = tasks.get(next) {
            if !tree.is_tip(node) {
                tree.children(node).into_iter().for_each(|child| require(child, tasks));
            }
            next += 1;
        }
        tasks.reverse();
    }
}
