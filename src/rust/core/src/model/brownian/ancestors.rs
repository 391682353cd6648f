//! Drawing the trait values at every node, given the messages from below.

use super::{is_vague, Messages};
use crate::numerics::{rows::Rows, Draw, Rng};
use crate::tree::Tree;

#[derive(Clone, Debug)]
pub struct Ancestors {
    pub values: Rows,
    /// Each branch's squared change over its variance.
    pub strains: Vec<f64>,
}

impl Ancestors {
    pub fn new(n_nodes: usize, n_traits: usize) -> Self {
        Self { values: Rows::zeros(n_nodes, n_traits), strains: vec![0.0; n_nodes] }
    }

    /// One joint draw after pruning. Every standard deviation is multiplied by `spread`, so zero
    /// gives the conditional means.
    pub fn draw(
        &mut self,
        tree: &Tree,
        messages: &Messages,
        branch_variances: &[f64],
        spread: f64,
        rng: &mut Rng,
    ) {
        let root = tree.root();
        let root_variance = messages.variances[root];
        let root_sd = if is_vague(root_variance) { 0.0 } else { spread * root_variance.sqrt() };
        for (value, mean) in self.values.row_mut(root).iter_mut().zip(messages.means.row(root)) {
            *value = mean + root_sd * rng.normal();
        }
        for fork in tree.forks().iter().rev() {
            let [parent, left, right] = fork.nodes();
            for node in [left, right] {
                let (branch, below) = (branch_variances[node], messages.variances[node]);
                let pull = if branch > 0.0 { branch / (branch + below) } else { 0.0 };
                let sd = spread * (pull * below).sqrt();
                let (above, values) = self.values.two_rows_mut(parent, node);
                let mut squares = 0.0;
                for ((value, above), mean) in values.iter_mut().zip(&*above).zip(messages.means.row(node)) {
                    let change = pull * (mean - above) + if below > 0.0 { sd * rng.normal() } else { 0.0 };
                    *value = above + change;
                    squares += change * change;
                }
                self.strains[node] = squares / branch;
            }
        }
    }
}
