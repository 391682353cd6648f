//! The posterior of the traits' true values at any place on the tree.

use super::message::{Arm, join_rows, merge, message_rows};
use super::{Dense, blocks, share_out};
use crate::model::history::segments;
use crate::model::likelihood::Branches;
use crate::model::{TraitModel, state::State};
use crate::numerics::lanes::Lanes;
use crate::numerics::matrices::{cells, parts, place, width_of};
use crate::numerics::rows::Rows;
use crate::tree::{Place, Tree};

impl Dense {
    /// For each place that the tree has, each trait's mean and variance, without any covariate's part.
    pub fn posteriors(
        &mut self,
        (model, tree, state): (&TraitModel, &Tree, &State),
        places: &[Option<Place>],
    ) -> Vec<Option<Vec<[f64; 2]>>> {
        let (size, rows) = (self.size, message_rows(self.size));
        let mut branches = Branches::of(model, tree, state, 0..size);
        branches.noise = 1.0;
        self.load(model, tree, state);
        self.pass_up(tree, &branches);
        let mut outside = blocks(tree.n_nodes(), size, rows);
        let mut join = vec![Lanes::ZERO; join_rows(size) * width_of(size)];
        for (node, parent) in tree.branches_downward() {
            let (above, here) = outside.two_rows_mut(parent, node);
            here.copy_from_slice(above);
            self.look_outside((tree, &branches), node, outside.lanes_mut(node), &mut join);
        }
        let (mut shift, mut shares, regimes) = (Rows::zeros(1, size), Vec::new(), state.regimes());
        let mut at = |Place { node, to, .. }: Place| {
            let [prior, seen, posterior] = parts(size, &mut self.scratch, [rows; 3]);
            let (whole, mut decay) = (Arm::of(tree, &branches, &self.covariances, node), 1.0);
            whole.descend(&self.covariances, outside.lanes(node), prior);
            seen.copy_from_slice(self.messages.lanes(node));
            for ends @ [start, end] in
                [[0.0, to], [to, 1.0]].into_iter().filter(|_| to < 1.0 && node != tree.root())
            {
                let (path, length) = (&state.history.paths[node], tree.lengths[node]);
                let inside = || {
                    segments(path, state.history.states[node])
                        .map(move |(state, from, to)| (state, from.clamp(start, end), to.clamp(start, end)))
                };
                let rate;
                (rate, decay) = regimes.along(inside(), length, &branches.optima, shift.lanes_mut(0));
                share_out(&regimes, inside(), length, &mut shares);
                let variance = whole.variance * rate / branches.state_driven[node];
                let stretch = Arm { decay, variance, shift: shift.lanes(0), shares: &shares, ..whole };
                if ends == [0.0, to] {
                    stretch.descend(&self.covariances, outside.lanes(node), prior);
                } else {
                    stretch.lift(&self.covariances, self.messages.lanes(node), seen);
                }
            }
            merge(size, [prior, seen], [1.0, decay], &mut join, Some(posterior));
            let cell = |row: usize, column: usize| cells(posterior)[place(size, row, column)];
            (0..size).map(|column| [cell(size, column), cell(column, column).max(0.0)]).collect()
        };
        places.iter().map(|place| place.map(&mut at)).collect()
    }
}
