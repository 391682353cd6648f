//! Updating every branch in one depth-first walk, which keeps exact the three messages that meet at
//! the node it stands on.

use super::message::{Arm, Join, join_rows, merge, message_rows};
use super::{Dense, blocks, share_out};
use crate::model::history::{Stay, segments};
use crate::model::likelihood::{Branches, Regimes, Star};
use crate::numerics::lanes::Lanes;
use crate::numerics::matrices::{parts, width_of};
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use crate::vectorized;

#[derive(Clone, Debug, Default)]
pub struct Traversal {
    /// For each inner node, the distribution of its parent given the tips outside its clade.
    outside: Rows,
    join: Vec<Lanes>,
    /// Of the latest proposal, arm by arm.
    shifts: Rows,
    shares: [Vec<(usize, f64)>; 3],
    /// The forks of a clade, each before those below it.
    clade: Vec<usize>,
}

pub struct DenseStar<'a> {
    tree: &'a Tree,
    kernel: &'a mut Dense,
    branches: &'a mut Branches,
    traversal: &'a mut Traversal,
    nodes: [usize; 3],
    log_density: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Change {
    factors: [f64; 3],
    /// The state-driven rate and the decay of each new path.
    paths: [Option<(f64, f64)>; 3],
    clades: [f64; 2],
    log_density: f64,
}

const NO_CHANGE: Change = Change { factors: [1.0; 3], paths: [None; 3], clades: [1.0; 2], log_density: 0.0 };

impl Dense {
    /// Writes the distribution of the parent of `node` given the tips outside the clade of `node`.
    /// `outside` is the same for that parent, and is replaced.
    #[inline(always)]
    pub(super) fn look_outside(
        &mut self,
        (tree, branches): (&Tree, &Branches),
        node: usize,
        outside: &mut [Lanes],
        join: &mut [Lanes],
    ) {
        let [above, beside] = [tree.parent(node), tree.sibling(node)]
            .map(|each| Arm::of(tree, branches, &self.covariances, each));
        let [prior, seen] = parts(self.size, &mut self.scratch, [message_rows(self.size); 2]);
        above.descend(&self.covariances, outside, prior);
        beside.lift(&self.covariances, self.messages.lanes(tree.sibling(node)), seen);
        merge(self.size, [prior, seen], [1.0, beside.decay], join, Some(outside));
    }
}

impl DenseStar<'_> {
    /// The log likelihood after `change`, up to a term that the star's branches do not affect.
    fn evaluate(&mut self, change: &Change) -> f64 {
        vectorized!({
            let (Dense { size, covariances, messages, scratch, .. }, own) =
                (&mut *self.kernel, &mut *self.traversal);
            let arms: [Arm; 3] = std::array::from_fn(|index| {
                let mut arm = Arm::of(self.tree, self.branches, covariances, self.nodes[index]);
                arm.variance *= change.factors[index];
                if let Some((_, decay)) = change.paths[index].filter(|_| !arm.is_flat) {
                    (arm.decay, arm.shift, arm.shares) = (decay, own.shifts.lanes(index), &own.shares[index]);
                }
                arm
            });
            arms.iter().for_each(|arm| covariances.provide(arm.row, arm.shares));
            let [left, right, below] = parts(*size, scratch, [message_rows(*size); 3]);
            arms[1].lift(covariances, messages.lanes(self.nodes[1]), left);
            arms[2].lift(covariances, messages.lanes(self.nodes[2]), right);
            merge(*size, [left, right], [arms[1].decay, arms[2].decay], &mut own.join, Some(below));
            let between_children = Join::of(*size, &own.join).log_density();
            arms[0].descend(covariances, own.outside.lanes(self.nodes[0] - self.tree.n_tips()), left);
            merge(*size, [below, left], [1.0; 2], &mut own.join, None);
            between_children + Join::of(*size, &own.join).log_density()
        })
    }

    fn weigh(&mut self, mut change: Change) -> (f64, Change) {
        let present = self.log_density.unwrap_or_else(|| self.evaluate(&NO_CHANGE));
        self.log_density = Some(present);
        let within = self.rescale(change.clades);
        change.log_density = self.evaluate(&change);
        (change.log_density - present + within - self.rescale(change.clades.map(f64::recip)), change)
    }

    /// Multiplies the variances below each child and prunes there again. Returns the log density of
    /// those contrasts.
    fn rescale(&mut self, factors: [f64; 2]) -> f64 {
        let (tree, clade, mut total) = (self.tree, &mut self.traversal.clade, 0.0);
        for (&top, factor) in self.nodes[1..].iter().zip(factors).filter(|&(_, factor)| factor != 1.0) {
            clade.clear();
            clade.push(top);
            let mut next = 0;
            while let Some(&node) = clade.get(next) {
                clade.extend((!tree.is_tip(node)).then(|| tree.children(node)).into_iter().flatten());
                next += 1;
            }
            clade[1..].iter().for_each(|&node| self.branches.variances[node] *= factor);
            vectorized!({
                for &node in clade.iter().rev().filter(|&&node| !tree.is_tip(node)) {
                    let [left, right] = tree.children(node);
                    total += self.kernel.join(tree, self.branches, [node, left, right]).log_density();
                }
            });
        }
        total
    }
}

impl Star for DenseStar<'_> {
    type Change = Change;

    fn nodes(&self) -> [usize; 3] {
        self.nodes
    }

    fn variance(&self, arm: usize) -> f64 {
        self.branches.variances[self.nodes[arm]]
    }

    fn scale_branches(&mut self, factors: [f64; 3]) -> (f64, Change) {
        self.weigh(Change { factors, ..NO_CHANGE })
    }

    fn scale_clades(&mut self, above: f64, clades: [f64; 2], _: [f64; 2]) -> (f64, Change) {
        self.weigh(Change { factors: [above, clades[0], clades[1]], clades, ..NO_CHANGE })
    }

    fn change_paths(
        &mut self,
        regimes: &Regimes,
        paths: [Option<(&[Stay], u8)>; 3],
        mut factor: impl FnMut(usize, f64) -> f64,
    ) -> (f64, Change) {
        let (mut change, own) = (NO_CHANGE, &mut *self.traversal);
        for (arm, (stays, end)) in paths.into_iter().enumerate().filter_map(|(arm, path)| Some((arm, path?)))
        {
            let (node, optima) = (self.nodes[arm], &self.branches.optima);
            let length = self.tree.lengths[node];
            let (rate, decay) =
                regimes.along(segments(stays, end), length, optima, own.shifts.lanes_mut(arm));
            share_out(regimes, segments(stays, end), length, &mut own.shares[arm]);
            change.factors[arm] = factor(arm, rate / self.branches.state_driven[node]);
            change.paths[arm] = Some((rate, decay));
        }
        self.weigh(change)
    }

    fn apply(&mut self, change: Change) {
        let (branches, own, covariances) =
            (&mut *self.branches, &*self.traversal, &mut self.kernel.covariances);
        for (arm, node) in self.nodes.into_iter().enumerate() {
            branches.variances[node] *= change.factors[arm];
            let Some(path) = change.paths[arm] else { continue };
            (branches.state_driven[node], branches.decays[node]) = path;
            branches.shifts.lanes_mut(node).copy_from_slice(own.shifts.lanes(arm));
            branches.shares[node].clone_from(&own.shares[arm]);
            covariances.provide(covariances.row_of(self.tree, node), &own.shares[arm]);
        }
        self.rescale(change.clades);
        self.log_density = Some(change.log_density);
    }
}

impl Traversal {
    pub fn walk(
        &mut self,
        tree: &Tree,
        kernel: &mut Dense,
        branches: &mut Branches,
        visit: &mut dyn FnMut(&mut DenseStar),
    ) {
        let (size, row) = (kernel.size, |node: usize| node - tree.n_tips());
        if self.join.is_empty() {
            self.outside = blocks(tree.forks().len(), size, message_rows(size));
            (self.join, self.shifts) =
                (vec![Lanes::ZERO; join_rows(size) * width_of(size)], Rows::zeros(3, size));
        }
        self.outside.lanes_mut(row(tree.root())).fill(Lanes::ZERO);
        // Nodes to enter, and with `true`, to leave.
        let mut stack = vec![(tree.root(), false)];
        vectorized!({
            while let Some((node, leaving)) = stack.pop() {
                let children @ [left, right] = tree.children(node);
                if leaving {
                    kernel.join(tree, branches, [node, left, right]);
                    continue;
                }
                if node != tree.root() {
                    let (above, here) = self.outside.two_rows_mut(row(tree.parent(node)), row(node));
                    here.copy_from_slice(above);
                    kernel.look_outside(
                        (tree, branches),
                        node,
                        self.outside.lanes_mut(row(node)),
                        &mut self.join,
                    );
                }
                let nodes = [node, left, right];
                visit(&mut DenseStar { tree, kernel, branches, traversal: self, nodes, log_density: None });
                stack.push((node, true));
                stack.extend(
                    children.iter().rev().filter(|&&child| !tree.is_tip(child)).map(|&child| (child, false)),
                );
            }
        })
    }
}
