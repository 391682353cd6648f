//! A history that the user has painted on the edges of a tree.

use super::{History, Stay};
use crate::tree::Imported;
use serde::Deserialize;

/// The stays that last some time, those of each edge together and from its older end.
#[derive(Clone, Debug, Deserialize)]
pub struct Painting {
    /// The given node below each stay's edge.
    pub nodes: Vec<usize>,
    pub states: Vec<u8>,
    /// The fraction of the way down its edge at which each stay ends.
    pub ends: Vec<f64>,
    pub root: u8,
}

impl Painting {
    /// A painted state may change exactly at a node. That is one change at the end of the stem if
    /// every daughter has the new state, and otherwise one at the start of each daughter that has.
    pub fn history(&self, Imported { tree, places, .. }: &Imported) -> History {
        let mut history = History::blank(tree.n_nodes());
        let mut order = Vec::from_iter(0..self.nodes.len());
        order.sort_by(|&a, &b| places[self.nodes[a]].from.total_cmp(&places[self.nodes[b]].from));
        for stay in order {
            let (place, end) = (places[self.nodes[stay]], self.ends[stay]);
            let until = place.from * (1.0 - end) + place.to * end;
            if tree.lengths[place.node] > 0.0 {
                history.paths[place.node].push(Stay { state: self.states[stay], until });
            }
        }

        // The least and the greatest state that leave each node, through any branches of no length.
        let mut leaving = vec![[u8::MAX, 0]; tree.n_nodes()];
        for (node, parent) in tree.branches_downward().rev() {
            let [low, high] = history.paths[node].first().map_or(leaving[node], |stay| [stay.state; 2]);
            leaving[parent] = [leaving[parent][0].min(low), leaving[parent][1].max(high)];
        }

        history.states[tree.root()] = self.root;
        for (node, parent) in tree.branches_downward() {
            let (path, [low, high]) = (&mut history.paths[node], leaving[node]);
            if low == high && !path.is_empty() {
                path.push(Stay { state: low, until: 1.0 });
            }
            path.insert(0, Stay { state: history.states[parent], until: 0.0 });
            path.dedup_by(|later, earlier| {
                let is_same = later.state == earlier.state;
                earlier.until = if is_same { later.until } else { earlier.until };
                is_same
            });
            history.states[node] = path.pop().map_or(self.root, |stay| stay.state);
        }
        history
    }
}
