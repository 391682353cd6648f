//! Updating every branch in one walk, with the ancestral values integrated out.
//!
//! A depth-first walk keeps exact the three messages that meet at the node it stands on. Three
//! squared distances then give the whole tree's likelihood as a function of that node's three
//! branches, and of a factor on every branch below either child.

use super::{Messages, merge};
use crate::model::history::{Stay, path_average};
use crate::model::likelihood::{Branches, Regimes, Star, VAGUE, is_vague};
use crate::numerics::rows::Rows;
use crate::numerics::{elementary::ln, lanes::Lanes};
use crate::tree::Tree;

/// The contrasts inside a clade, and a factor that its branches have yet to be given.
#[derive(Clone, Copy, Debug)]
struct Clade {
    contrasts: f64,
    squares: f64,
    pending: f64,
}

const TIP: Clade = Clade { contrasts: 0.0, squares: 0.0, pending: 1.0 };

pub struct BrownianStar<'a> {
    state_driven: &'a mut [f64],
    nodes: [usize; 3],
    variances: [f64; 3],
    /// The variance of the message at the far end of each arm.
    beyond: [f64; 3],
    /// For each arm, the squared distance between the other two arms' messages.
    gaps: [f64; 3],
    clades: [Clade; 2],
    half_traits: f64,
    determinant: f64,
    squares: f64,
}

#[derive(Clone, Copy)]
pub struct Change {
    variances: [f64; 3],
    clades: Option<[f64; 2]>,
    state_driven: [Option<f64>; 3],
    determinant: f64,
    squares: f64,
}

impl BrownianStar<'_> {
    #[inline(always)]
    fn evaluate(&self, variances: [f64; 3], beyond: [f64; 3]) -> (f64, f64) {
        let [a, b, c] = [variances[0] + beyond[0], variances[1] + beyond[1], variances[2] + beyond[2]];
        let determinant = a * (b + c) + b * c;
        (determinant, (a * self.gaps[0] + b * self.gaps[1] + c * self.gaps[2]) / determinant)
    }

    #[inline(always)]
    fn change(&self, branches: [f64; 3], beyond: [f64; 3]) -> (f64, Change) {
        let [a, b, c] = self.variances;
        let variances = [a * branches[0], b * branches[1], c * branches[2]];
        let (determinant, squares) = self.evaluate(variances, beyond);
        let log_ratio =
            0.5 * (self.squares - squares) - self.half_traits * ln(determinant / self.determinant);
        (log_ratio, Change { variances, clades: None, state_driven: [None; 3], determinant, squares })
    }
}

impl Star for BrownianStar<'_> {
    type Change = Change;

    #[inline(always)]
    fn nodes(&self) -> [usize; 3] {
        self.nodes
    }

    #[inline(always)]
    fn variance(&self, arm: usize) -> f64 {
        self.variances[arm]
    }

    #[inline(always)]
    fn scale_branches(&mut self, factors: [f64; 3]) -> (f64, Change) {
        self.change(factors, self.beyond)
    }

    #[inline(always)]
    fn scale_clades(&mut self, above: f64, clades: [f64; 2], log_clades: [f64; 2]) -> (f64, Change) {
        let beyond = [self.beyond[0], scaled(self.beyond[1], clades[0]), scaled(self.beyond[2], clades[1])];
        let (mut log_ratio, change) = self.change([above, clades[0], clades[1]], beyond);
        for (side, clade) in self.clades.iter().enumerate() {
            log_ratio += 0.5 * clade.squares * (1.0 - clades[side].recip())
                - self.half_traits * clade.contrasts * log_clades[side];
        }
        (log_ratio, Change { clades: Some(clades), ..change })
    }

    #[inline(always)]
    fn change_paths(
        &mut self,
        regimes: &Regimes,
        paths: [Option<(&[Stay], u8)>; 3],
        mut factor: impl FnMut(usize, f64) -> f64,
    ) -> (f64, Change) {
        let (mut factors, mut state_driven) = ([1.0; 3], [None; 3]);
        for arm in 0..3 {
            if let Some((stays, end)) = paths[arm] {
                let rate = path_average(stays, end, regimes.rates);
                factors[arm] = factor(arm, rate / self.state_driven[self.nodes[arm]]);
                state_driven[arm] = Some(rate);
            }
        }
        let (log_ratio, change) = self.change(factors, self.beyond);
        (log_ratio, Change { state_driven, ..change })
    }

    #[inline(always)]
    fn apply(&mut self, change: Change) {
        (self.variances, self.determinant, self.squares) =
            (change.variances, change.determinant, change.squares);
        for arm in 0..3 {
            if let Some(rate) = change.state_driven[arm] {
                self.state_driven[self.nodes[arm]] = rate;
            }
        }
        if let Some(factors) = change.clades {
            for (side, factor) in factors.into_iter().enumerate() {
                self.clades[side].scale(factor, &mut self.beyond[side + 1]);
            }
        }
    }
}

#[inline(always)]
fn scaled(variance: f64, factor: f64) -> f64 {
    if is_vague(variance) { variance } else { variance * factor }
}

impl Clade {
    #[inline(always)]
    fn scale(&mut self, factor: f64, message_variance: &mut f64) {
        self.squares /= factor;
        self.pending *= factor;
        *message_variance = scaled(*message_variance, factor);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Traversal {
    /// The message from the rest of the tree at the top of each internal node's branch.
    outside_means: Rows,
    outside_variances: Vec<f64>,
    clades: Vec<Clade>,
    /// Nodes to enter, and with `true`, to leave.
    stack: Vec<(u32, bool)>,
}

impl Traversal {
    pub fn new(n_nodes: usize, n_traits: usize) -> Self {
        Self {
            outside_means: Rows::zeros(n_nodes / 2, n_traits),
            outside_variances: vec![0.0; n_nodes / 2],
            clades: Vec::new(),
            stack: Vec::new(),
        }
    }

    /// With `SCALING`, whole clades may be rescaled, and the messages need not be current.
    #[inline(always)]
    pub fn walk<const SCALING: bool>(
        &mut self,
        tree: &Tree,
        messages: &mut Messages,
        Branches { variances, state_driven, .. }: &mut Branches,
        mut visit: impl FnMut(&mut BrownianStar),
    ) {
        if SCALING {
            self.clades.resize(tree.n_nodes(), TIP);
            for fork in tree.forks() {
                self.leave::<true>(fork.nodes(), messages, variances);
            }
        }
        self.stack.push((tree.root() as u32, false));
        while let Some((node, leaving)) = self.stack.pop() {
            let [left, right] = tree.children(node as usize);
            let nodes = [node as usize, left, right];
            if leaving {
                self.leave::<SCALING>(nodes, messages, variances);
                continue;
            }
            if SCALING {
                let pending = self.clades[nodes[0]].pending;
                for child in [left, right] {
                    variances[child] *= pending;
                    if !tree.is_tip(child) {
                        self.clades[child].scale(pending, &mut messages.variances[child]);
                    }
                }
            }
            let mut star = self.enter(tree, nodes, messages, variances, state_driven);
            if SCALING {
                star.clades = [self.clades[left], self.clades[right]];
            }
            visit(&mut star);
            self.stack.push((node, true));
            for arm in [2, 1] {
                variances[nodes[arm]] = star.variances[arm];
                if !tree.is_tip(nodes[arm]) {
                    self.stack.push((nodes[arm] as u32, false));
                    if SCALING {
                        self.clades[nodes[arm]] = star.clades[arm - 1];
                        messages.variances[nodes[arm]] = star.beyond[arm];
                    }
                }
            }
            variances[nodes[0]] = star.variances[0];
        }
    }

    #[inline(always)]
    fn enter<'a>(
        &mut self,
        tree: &Tree,
        nodes: [usize; 3],
        messages: &mut Messages,
        variances: &[f64],
        state_driven: &'a mut [f64],
    ) -> BrownianStar<'a> {
        let [node, left, right] = nodes;
        let (width, half_traits) = (messages.means.width(), 0.5 * messages.means.columns() as f64);
        let (inside, outside) = (messages.means.cells(), self.outside_means.cells());
        let inside = |node: usize| &inside[node * width..][..width];
        let slot = |node: usize| node - tree.n_tips();
        let outside = |node: usize| &outside[slot(node) * width..][..width];
        let above = if node == tree.root() {
            outside(node).iter().for_each(|mean| mean.set(Lanes::ZERO));
            VAGUE
        } else {
            let (parent, sibling) = (tree.parent(node), tree.sibling(node));
            let arms = [
                self.outside_variances[slot(parent)] + variances[parent],
                messages.variances[sibling] + variances[sibling],
            ];
            merge(outside(node), [outside(parent), inside(sibling)], arms).variance
        };
        self.outside_variances[slot(node)] = above;

        let mut gaps = [Lanes::ZERO; 3];
        for (up, (left, right)) in outside(node).iter().zip(inside(left).iter().zip(inside(right))) {
            let differences = [left.get() - right.get(), up.get() - right.get(), up.get() - left.get()];
            gaps.iter_mut().zip(differences).for_each(|(gap, difference)| *gap += difference * difference);
        }
        let mut star = BrownianStar {
            state_driven,
            nodes,
            variances: [variances[node], variances[left], variances[right]],
            beyond: [above, messages.variances[left], messages.variances[right]],
            gaps: [gaps[0].sum(), gaps[1].sum(), gaps[2].sum()],
            clades: [TIP; 2],
            half_traits,
            determinant: 0.0,
            squares: 0.0,
        };
        (star.determinant, star.squares) = star.evaluate(star.variances, star.beyond);
        star
    }

    #[inline(always)]
    fn leave<const SCALING: bool>(
        &mut self,
        [node, left, right]: [usize; 3],
        messages: &mut Messages,
        variances: &[f64],
    ) {
        let width = messages.means.width();
        let means = messages.means.cells();
        let row = |node: usize| &means[node * width..][..width];
        let arms = [messages.variances[left] + variances[left], messages.variances[right] + variances[right]];
        let merged = merge(row(node), [row(left), row(right)], arms);
        messages.variances[node] = merged.variance;
        if SCALING {
            let (left, right) = (self.clades[left], self.clades[right]);
            self.clades[node] = Clade {
                contrasts: left.contrasts
                    + right.contrasts
                    + if is_vague(arms[0] + arms[1]) { 0.0 } else { 1.0 },
                squares: left.squares + right.squares + merged.squares.sum(),
                pending: 1.0,
            };
        }
    }
}
