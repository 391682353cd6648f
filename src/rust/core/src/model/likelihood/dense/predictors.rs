//! The sums of products for a regression of all traits at once, on a copy of each predictor for
//! each trait.

use super::message::Join;
use super::{Dense, join_row};
use crate::model::likelihood::Branches;
use crate::numerics::lanes::{LANES, Lanes};
use crate::numerics::matrices::{add_scaled, cells, cells_mut, multiply_wide};
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use crate::vectorized;

impl Dense {
    /// `tips` has the predictors' values and `design` their shifts. The copies run trait by trait
    /// within each predictor. `products` gets their sums with themselves, and with the residuals.
    pub fn measure_predictors(
        &self,
        tree: &Tree,
        (tips, design): (&Rows, &Branches),
        means: &mut Rows,
        products: &mut [Rows; 2],
    ) {
        let (size, count) = (self.size, tips.columns() * self.size);
        let (width, stride) = (count.div_ceil(LANES), count.next_multiple_of(LANES));
        // A node's means are a matrix with a row a trait, and a column a copy.
        means.shape(tree.forks().len(), size * stride);
        *products = [Rows::zeros(count, count), Rows::zeros(count, 1)];
        let [mut left, mut right, mut contrast, mut product] =
            [(); 4].map(|_| vec![Lanes::ZERO; size * width]);
        vectorized!({
            for fork in tree.forks().iter().map(|fork| Some(fork.nodes())).chain([None]) {
                let sides =
                    fork.map_or([Some(tree.root()), None], |[_, left, right]| [Some(left), Some(right)]);
                for (node, lifted) in sides.into_iter().zip([&mut left, &mut right]) {
                    match node.filter(|&node| !tree.is_tip(node)) {
                        Some(node) => lifted.copy_from_slice(means.lanes(node - tree.n_tips())),
                        None => lifted.fill(Lanes::ZERO),
                    }
                    let Some(node) = node else { continue };
                    for (predictor, shift) in design.shifts.row(node).iter().enumerate() {
                        let change = if tree.is_tip(node) { tips.row(node)[predictor] } else { 0.0 } - shift;
                        let copies = cells_mut(lifted)[predictor * size..].iter_mut().step_by(stride + 1);
                        copies.take(size).for_each(|cell| *cell += change);
                    }
                }
                let [a, b] =
                    fork.map_or([1.0; 2], |[_, left, right]| [design.decays[left], design.decays[right]]);
                let join = Join::of(size, self.joins.lanes(fork.map_or(0, |nodes| join_row(tree, nodes[0]))));
                for ((contrast, &left), &right) in contrast.iter_mut().zip(&left).zip(&right) {
                    *contrast = left * b - right * a;
                }
                multiply_wide::<false>([size, width], join.precision, &contrast, &mut product);
                for (row, weighted) in product.chunks_exact(width).enumerate() {
                    // Within a clade of one state, most predictors have no contrast.
                    let weights = cells(&contrast)[row * stride..][..count].iter().enumerate();
                    for (copy, &weight) in weights.filter(|&(_, &weight)| weight != 0.0) {
                        add_scaled(products[0].lanes_mut(copy), weighted, weight);
                        products[1].row_mut(copy)[0] += weight * cells(join.weighted)[row];
                    }
                }
                let Some([node, ..]) = fork else { break };
                let out = means.lanes_mut(node - tree.n_tips());
                multiply_wide::<false>([size, width], join.gains[0], &left, out);
                multiply_wide::<false>([size, width], join.gains[1], &right, &mut product);
                out.iter_mut().zip(&product).for_each(|(out, &product)| *out = *out * a + product * b);
            }
        })
    }
}
