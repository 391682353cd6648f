//! Where the nodes of a given tree go on a page or in a line of text.

use super::EdgeList;
use crate::Result;

/// One entry for each node, with children taken in the order of their edges.
pub struct Layout {
    pub depths: Vec<f64>,
    /// Tips stand at 1, 2 and so on, and a node midway between its outer children.
    pub heights: Vec<f64>,
    /// When a depth-first walk enters and leaves the node.
    pub entries: Vec<usize>,
    pub exits: Vec<usize>,
}

impl EdgeList {
    pub fn layout(&self) -> Result<Layout> {
        let outline = self.outline()?;
        let n_nodes = outline.below.len();
        let (zeros, never) = (vec![0.0; n_nodes], vec![0; n_nodes]);
        let mut layout =
            Layout { depths: zeros.clone(), heights: zeros, entries: never.clone(), exits: never };
        let (mut stack, mut time, mut tips) = (vec![outline.downward[0]], 0, 0.0);
        while let Some(&node) = stack.last() {
            let children = &outline.below[node];
            time += 1;
            if layout.entries[node] == 0 {
                layout.entries[node] = time;
                for &child in children.iter().rev() {
                    layout.depths[child] = layout.depths[node] + outline.above[child];
                    stack.push(child);
                }
                continue;
            }
            layout.exits[node] = time;
            layout.heights[node] = if let (Some(&first), Some(&last)) = (children.first(), children.last()) {
                0.5 * (layout.heights[first] + layout.heights[last])
            } else {
                tips += 1.0;
                tips
            };
            stack.pop();
        }
        Ok(layout)
    }
}
