//! Coordinates for the drift in which its posterior is nearly standard normal.
//!
//! Each fork is taken to see the sum of its drift and its states' effects as zero, with some
//! precision. A coordinate is a node's standardised departure from what that and its parent predict,
//! so the drift gives way when an effect moves. Each dimension has a lane of its own.
//!
//! The traits see the drift less its mean. Here the root is free, and that mean has a normal prior.

use crate::model::history::History;
use crate::numerics::lanes::Lanes;
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use crate::vectorized;

/// A quantity and its derivative in the drift's spread.
type Dual = [Lanes; 2];

/// One inner node, in one block of lanes.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// The forks of its clade give its drift `x` the log likelihood `-precision x² / 2 - slope x`.
    precision: Dual,
    slope: Dual,
    /// The share of that which passes up its branch, and the root of that share.
    passed: Dual,
    root_passed: Lanes,
    drift: Dual,
    score: Dual,
    by_drift: Lanes,
    by_slope: Lanes,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    /// Rows of inner nodes. The root is its own parent.
    row: usize,
    parent: usize,
    root_length: f64,
    /// Of the node and its children.
    states: [usize; 3],
}

/// What those three states count for at a fork.
const SHARES: [f64; 3] = [0.5, 0.25, 0.25];

#[derive(Clone, Debug, Default)]
pub struct DriftCoordinates {
    /// Children first, so the root is last.
    links: Vec<Link>,
    /// Each state's mean share of a fork.
    pub state_shares: Vec<f64>,
    /// What one fork says of each dimension.
    information: Vec<Lanes>,
    /// Block by block.
    nodes: Vec<Node>,
    /// The mean over the forks of the drift and the effects.
    levels: Vec<Lanes>,
    spread: f64,
}

impl Link {
    #[inline(always)]
    fn effect(&self, effects: &Rows, block: usize) -> Lanes {
        let [own, left, right] = self.states;
        effects.lanes(own)[block] * SHARES[0]
            + effects.lanes(left)[block] * SHARES[1]
            + effects.lanes(right)[block] * SHARES[2]
    }
}

impl DriftCoordinates {
    pub fn prepare(&mut self, tree: &Tree, (history, n_states): (&History, usize), information: &[f64]) {
        let link = |nodes @ [node, ..]: [usize; 3]| Link {
            row: node - tree.n_tips(),
            parent: if node == tree.root() { node } else { tree.parent(node) } - tree.n_tips(),
            root_length: tree.lengths[node].sqrt(),
            states: nodes.map(|each| history.state(each)),
        };
        self.links.clear();
        self.links.extend(tree.forks().iter().map(|fork| link(fork.nodes())));
        self.state_shares = vec![0.0; n_states];
        for (&state, share) in self.links.iter().flat_map(|link| link.states.iter().zip(SHARES)) {
            self.state_shares[state] += share / self.links.len() as f64;
        }
        // An idle lane has information too, so that it never divides by zero.
        self.information = vec![Lanes::ONE; information.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut self.information)[..information.len()].copy_from_slice(information);
        self.nodes.resize(self.links.len() * self.information.len(), Node::default());
        self.levels.resize(self.information.len(), Lanes::ZERO);
    }

    /// For one block, what the forks say of each pair of states' effects once a drift with this
    /// `spread` is integrated out.
    pub fn effect_information(&self, block: usize, spread: f64) -> Vec<Lanes> {
        let (count, n_states, own) = (self.links.len(), self.state_shares.len(), self.information[block]);
        let (mut precisions, mut slopes) = (vec![own; count], vec![Lanes::ZERO; count * n_states]);
        let (mut total, mut present) = (vec![Lanes::ZERO; n_states * n_states], Vec::new());
        vectorized!({
            for link in &self.links {
                for (&state, share) in link.states.iter().zip(SHARES) {
                    slopes[link.row * n_states + state] += own * share;
                    for (&other, other_share) in link.states.iter().zip(SHARES) {
                        total[state * n_states + other] += own * (share * other_share);
                    }
                }
                let (precision, variance) = (precisions[link.row], (spread * link.root_length).powi(2));
                let passed = Lanes::ONE / (Lanes::ONE + precision * variance);
                let taken = if link.row == link.parent { Lanes::ONE / precision } else { passed * variance };
                present.clear();
                present.extend(
                    slopes[link.row * n_states..][..n_states]
                        .iter()
                        .copied()
                        .enumerate()
                        .filter(|each| each.1 != Lanes::ZERO),
                );
                for &(state, slope) in &present {
                    for &(other, other_slope) in &present {
                        total[state * n_states + other] -= slope * other_slope * taken;
                    }
                    slopes[link.parent * n_states + state] += slope * passed;
                }
                precisions[link.parent] += precision * passed;
            }
        });
        total
    }

    fn pass_up(&mut self, effects: &Rows, spread: f64) {
        self.spread = spread;
        vectorized!({
            for (block, nodes) in self.nodes.chunks_exact_mut(self.links.len()).enumerate() {
                let own = self.information[block];
                for link in &self.links {
                    let node = &mut nodes[link.row];
                    (node.precision, node.slope) =
                        ([own, Lanes::ZERO], [own * link.effect(effects, block), Lanes::ZERO]);
                }
                for link in &self.links[..self.links.len() - 1] {
                    let (Node { precision, slope, .. }, length) = (nodes[link.row], link.root_length.powi(2));
                    let passed = Lanes::ONE / (Lanes::ONE + precision[0] * (spread * spread * length));
                    let change =
                        passed * passed * (precision[1] * spread + precision[0] * 2.0) * (-spread * length);
                    (nodes[link.row].passed, nodes[link.row].root_passed) = ([passed, change], passed.sqrt());
                    let parent = &mut nodes[link.parent];
                    for (sum, part) in [(&mut parent.precision, precision), (&mut parent.slope, slope)] {
                        *sum = [sum[0] + passed * part[0], sum[1] + change * part[0] + passed * part[1]];
                    }
                }
            }
        })
    }

    fn mean_effect(&self, effects: &Rows, block: usize) -> Lanes {
        let shares = self.state_shares.iter().enumerate();
        shares.fold(Lanes::ZERO, |sum, (state, &share)| sum + effects.lanes(state)[block] * share)
    }

    /// Turns the drift's standard `scores` into coordinates. The root's row must hold a fresh
    /// standard normal draw, and `drift` the drift less its mean.
    pub fn standardise(&mut self, effects: &Rows, (drift, spread): (&Rows, f64), scores: &mut Rows) {
        self.pass_up(effects, spread);
        let (count, root) = (self.links.len(), self.links[self.links.len() - 1].row);
        for (block, nodes) in self.nodes.chunks_exact(count).enumerate() {
            let level = scores.lanes(root)[block] / (self.information[block] * count as f64).sqrt();
            let mean = level - self.mean_effect(effects, block);
            for link in &self.links {
                let (node, out) = (&nodes[link.row], &mut scores.lanes_mut(link.row)[block]);
                let slope = node.precision[0] * (drift.lanes(link.parent)[block] + mean) + node.slope[0];
                *out = if link.row == root {
                    slope / node.precision[0].sqrt()
                } else {
                    (*out + node.passed[0] * slope * (spread * link.root_length)) / node.root_passed
                };
            }
        }
    }

    /// Writes the drift, less its mean.
    pub fn place(&mut self, coordinates: &Rows, effects: &Rows, spread: f64, drift: &mut Rows) {
        self.pass_up(effects, spread);
        let (count, root) = (self.links.len(), self.links[self.links.len() - 1].row);
        vectorized!({
            for block in 0..self.information.len() {
                let nodes = &mut self.nodes[block * count..][..count];
                let Node { precision, slope, .. } = nodes[root];
                let variance = Lanes::ONE / precision[0];
                let (mean, offset) =
                    (slope[0] * variance * -1.0, coordinates.lanes(root)[block] * variance.sqrt());
                nodes[root].drift =
                    [mean + offset, (slope[1] + (mean + offset * 0.5) * precision[1]) * variance * -1.0];
                let mut total = mean + offset;
                for link in self.links.iter().rev().skip(1) {
                    let (above, node) = (nodes[link.parent].drift, &mut nodes[link.row]);
                    let Node { precision, slope, passed, root_passed, .. } = *node;
                    let (own, sd) =
                        (root_passed * coordinates.lanes(link.row)[block], spread * link.root_length);
                    let pull = [
                        precision[0] * above[0] + slope[0],
                        precision[1] * above[0] + precision[0] * above[1] + slope[1],
                    ];
                    let score = own - passed[0] * pull[0] * sd;
                    let change = own * passed[1] / passed[0] * 0.5
                        - passed[0] * pull[0] * link.root_length
                        - (passed[1] * pull[0] + passed[0] * pull[1]) * sd;
                    node.score = [score, change];
                    node.drift = [above[0] + score * sd, above[1] + score * link.root_length + change * sd];
                    total += node.drift[0];
                }
                let mean = total * (count as f64).recip();
                nodes
                    .iter()
                    .enumerate()
                    .for_each(|(row, node)| drift.lanes_mut(row)[block] = node.drift[0] - mean);
                self.levels[block] = mean + self.mean_effect(effects, block);
            }
        })
    }

    /// After [`DriftCoordinates::place`], the scores that go with a positive spread. The root's are idle.
    pub fn scores(&self, out: &mut Rows) {
        for (block, nodes) in self.nodes.chunks_exact(self.links.len()).enumerate() {
            for (row, node) in nodes.iter().enumerate() {
                out.lanes_mut(row)[block] = node.score[0] * self.spread.signum();
            }
        }
    }

    /// After [`DriftCoordinates::place`], the log prior of the coordinates in the `live` lanes.
    pub fn log_prior(&self, live: &[Lanes]) -> f64 {
        let (count, root) = (self.links.len(), self.links[self.links.len() - 1].row);
        vectorized!({
            let mut total = Lanes::ZERO;
            for (block, nodes) in self.nodes.chunks_exact(count).enumerate() {
                let level = self.levels[block];
                let mut sum =
                    nodes[root].precision[0].ln() + self.information[block] * level * level * count as f64;
                for node in self.links[..count - 1].iter().map(|link| &nodes[link.row]) {
                    sum += node.score[0] * node.score[0] - node.passed[0].ln();
                }
                total += sum * live[block];
            }
            -0.5 * total.sum()
        })
    }

    /// Replaces the likelihood's derivatives in the drift by the posterior's in the coordinates,
    /// adds to those in the effects, and returns that in the spread.
    pub fn differentiate(&mut self, live: &[Lanes], by_drift: &mut Rows, by_effects: &mut Rows) -> f64 {
        let (count, root) = (self.links.len(), self.links[self.links.len() - 1].row);
        vectorized!({
            let mut total = Lanes::ZERO;
            for (block, nodes) in self.nodes.chunks_exact_mut(count).enumerate() {
                let (own, sum) = (
                    self.information[block],
                    (0..count).fold(Lanes::ZERO, |sum, row| sum + by_drift.lanes(row)[block]),
                );
                let by_level = own * self.levels[block] * -1.0;
                let (common, mut by_spread) = (by_level - sum * (count as f64).recip(), Lanes::ZERO);
                for (row, node) in nodes.iter_mut().enumerate() {
                    node.by_drift = by_drift.lanes(row)[block] + common;
                    by_spread += node.by_drift * node.drift[1];
                }
                for link in &self.links[..count - 1] {
                    let (node, sd) = (&mut nodes[link.row], self.spread * link.root_length);
                    let by_score = node.by_drift * sd - node.score[0];
                    by_spread += node.passed[1] / node.passed[0] * 0.5 - node.score[0] * node.score[1];
                    by_drift.lanes_mut(link.row)[block] = by_score * node.root_passed;
                    node.by_slope = by_score * node.passed[0] * -sd;
                    let passed = node.by_drift + node.precision[0] * node.by_slope;
                    nodes[link.parent].by_drift += passed;
                }
                let node = &mut nodes[root];
                by_drift.lanes_mut(root)[block] = node.by_drift / node.precision[0].sqrt();
                (node.by_slope, node.passed[0]) = (node.by_drift / node.precision[0] * -1.0, Lanes::ZERO);
                total += (by_spread - node.precision[1] / node.precision[0] * 0.5) * live[block];
                for link in self.links.iter().rev() {
                    let by_slope =
                        nodes[link.row].by_slope + nodes[link.row].passed[0] * nodes[link.parent].by_slope;
                    nodes[link.row].by_slope = by_slope;
                    for (&state, share) in link.states.iter().zip(SHARES) {
                        by_effects.lanes_mut(state)[block] += (own * by_slope + by_level) * share;
                    }
                }
            }
            total.sum()
        })
    }
}
