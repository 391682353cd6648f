//! The messages of one subset.

use super::classes::{Classes, Sorter};
use super::message::{Batch, Message, log_likelihood};
use super::{Plan, Task};
use crate::numerics::lanes::{Lanes, vectorized};
use crate::sequence::{
    data::Patterns,
    genealogy::Genealogy,
    substitution::{PAIRS, Process},
};
use crate::tree::Tree;
use std::mem::{swap, take};

/// Each array by node has a spare, which holds the old value while a proposal is judged.
pub struct SubsetCache {
    process: Process,
    inside: Vec<Message>,
    spare_inside: Vec<Message>,
    classes: Vec<Classes>,
    spare_classes: Vec<Classes>,
    /// The message from above to each node of the path from the root.
    outside: Vec<Message>,
    /// All patterns in one class, as at the root, and each in its own.
    together: Classes,
    apart: Classes,
    batches: Vec<Batch>,
    shared_bases: Vec<u8>,
    invariant: Vec<f64>,
    sites: Vec<Lanes>,
}

impl SubsetCache {
    pub fn new(patterns: &Patterns, tree: &Tree, process: Process, sorter: &mut Sorter) -> Self {
        let n_patterns = patterns.counts.len();
        let mut classes = vec![Classes::default(); tree.n_nodes()];
        for (bases, classes) in patterns.bases.iter().zip(&mut classes) {
            sorter.sort(bases.iter().map(|&set| u64::from(set)), classes);
        }
        for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
            let mut joined = Classes::default();
            sorter.join(&classes[left], &classes[right], &mut joined);
            classes[node] = joined;
        }
        let mut batches: Vec<Batch> = Vec::new();
        for counts in patterns.counts.chunk_by(u32::eq).flat_map(|equal| equal.chunks(Batch::LARGEST)) {
            let start = batches.last().map_or(0, |batch| batch.patterns.end);
            batches.push(Batch { patterns: start..start + counts.len(), count: f64::from(counts[0]) });
        }
        let each: Vec<u32> = (0..n_patterns as u32).collect();
        let mut cache = Self {
            process: process.clone(),
            inside: vec![Message::default(); tree.n_nodes()],
            spare_inside: vec![Message::default(); tree.n_nodes()],
            spare_classes: vec![Classes::default(); tree.n_nodes()],
            classes,
            outside: vec![Message::default()],
            together: Classes { of_pattern: vec![0; n_patterns], first: vec![0] },
            apart: Classes { of_pattern: each.clone(), first: each },
            batches,
            shared_bases: patterns.shared_bases(),
            invariant: Vec::new(),
            sites: vec![Lanes::ZERO; n_patterns],
        };
        cache.replace_process(process);
        cache
    }

    /// Every message is then out of date.
    pub fn replace_process(&mut self, process: Process) -> Process {
        self.outside[0].values.clear();
        self.outside[0].values.push(process.root);
        self.invariant.clear();
        if let Some(chances) = &process.invariant {
            self.invariant.extend(self.shared_bases.iter().map(|&set| chances[usize::from(set)]));
        }
        std::mem::replace(&mut self.process, process)
    }

    /// Exchanges what the tasks replace with its spare; a second call undoes the first.
    pub fn swap_spares(&mut self, tasks: &[Task]) {
        for task in tasks.iter().filter(|task| task.proposed) {
            swap(&mut self.inside[task.node], &mut self.spare_inside[task.node]);
            if task.regrouped {
                swap(&mut self.classes[task.node], &mut self.spare_classes[task.node]);
            }
        }
    }

    /// Carries out a plan and returns the log likelihood.
    pub fn evaluate(
        &mut self,
        plan: &Plan,
        patterns: &Patterns,
        genealogy: &Genealogy,
        sorter: &mut Sorter,
    ) -> f64 {
        self.swap_spares(&plan.tasks);
        for task in plan.tasks.iter().filter(|task| task.regrouped) {
            let [left, right] = genealogy.tree.children(task.node);
            let mut classes = take(&mut self.classes[task.node]);
            sorter.join(&self.classes[left], &self.classes[right], &mut classes);
            self.classes[task.node] = classes;
        }
        if self.outside.len() < plan.path.len() {
            self.outside.resize(plan.path.len(), Message::default());
        }
        vectorized(
            #[inline(always)]
            || {
                for task in &plan.tasks {
                    self.pass_up(task.node, patterns, genealogy);
                }
                for (depth, &node) in plan.path.iter().enumerate().skip(plan.known_depths) {
                    self.pass_down(node, depth, genealogy);
                }
                let depth = plan.path.len() - 1;
                let [left, right] = genealogy.tree.children(plan.path[depth]);
                let views = [
                    self.outside[depth].view(if depth == 0 { &self.together } else { &self.apart }),
                    self.inside[left].view(&self.classes[left]),
                    self.inside[right].view(&self.classes[right]),
                ];
                log_likelihood(views, &self.batches, &self.invariant, &mut self.sites)
            },
        )
    }

    #[inline(always)]
    fn pass_up(&mut self, node: usize, patterns: &Patterns, genealogy: &Genealogy) {
        let transition = self.process.transition(genealogy.distances[node]);
        if genealogy.tree.is_tip(node) {
            self.inside[node].set_to_tip(&transition, &patterns.bases[node], &self.classes[node]);
        } else {
            let mut message = take(&mut self.inside[node]);
            let [left, right] = genealogy.tree.children(node);
            let (left, right) =
                (self.inside[left].view(&self.classes[left]), self.inside[right].view(&self.classes[right]));
            message.set_to_join(&transition, left, right, &self.classes[node]);
            self.inside[node] = message;
        }
    }

    #[inline(always)]
    fn pass_down(&mut self, node: usize, depth: usize, genealogy: &Genealogy) {
        let mut downward = self.process.transition(genealogy.distances[node]);
        for [a, b] in PAIRS {
            (downward[a][b], downward[b][a]) = (downward[b][a], downward[a][b]);
        }
        let sibling = genealogy.tree.sibling(node);
        let (known, rest) = self.outside.split_at_mut(depth);
        let above = known[depth - 1].view(if depth == 1 { &self.together } else { &self.apart });
        rest[0].set_to_join(&downward, above, self.inside[sibling].view(&self.classes[sibling]), &self.apart);
    }
}
