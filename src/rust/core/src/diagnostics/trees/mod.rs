//! Diagnostics and summaries of sampled trees.
//!
//! Each run collects its trees in a [`TreeSample`]. Tip `i` must be the same taxon in every tree
//! of every run. A [`SplitTable`] compares and pools the runs, and a [`PathTable`] measures how
//! one run mixes.
//!
//! ```
//! use musscrat_core::diagnostics::trees::{Grouping, PathTable, SplitTable, TreeSample};
//! use musscrat_core::tree::Tree;
//!
//! let balanced = Tree::new(&[[0, 1], [2, 3], [4, 5]], 6, vec![1.0; 7]);
//! let ladder = Tree::new(&[[0, 2], [4, 1], [5, 3]], 6, vec![1.0; 7]);
//! let mut runs = vec![TreeSample::new(4, true); 2];
//! for run in &mut runs {
//!     (0..40).for_each(|draw| run.push_tree(if draw % 4 == 0 { &ladder } else { &balanced }));
//! }
//! let kept: Vec<_> = runs.iter().map(|run| run.after(0)).collect();
//!
//! let table = SplitTable::new(&kept, Grouping::Clades);
//! assert_eq!(table.agreement().asdsf, 0.0);
//! let (run, draw) = table.most_credible().unwrap(); // the MCC tree, counted among the kept draws
//! assert_eq!((run, draw), (0, 1));
//! assert_eq!(table.frequency(Grouping::Clades.keys_of_tree(&balanced)[4]), 0.75);
//!
//! let mixing = PathTable::new(kept[0]).topological_ess();
//! assert!(mixing.approximate_ess > 0.0 && mixing.frechet_ess > 0.0);
//! ```
//!
//! [`Grouping::keys_of_tree`] names the clade under each node, so equal keys in two trees match
//! their nodes, say to collect a clade's ages. A topological ESS is NaN for a run with a single
//! topology and mere noise for one with nearly so; [`SplitTable::is_settled`] tells when all runs
//! rest on one topology, and there is nothing for an ESS to measure.

mod agreement;
mod paths;
mod sample;
mod shape;
mod splits;
mod summary;
mod topological_ess;
mod traces;

pub use agreement::{MIN_FREQUENCY, SplitDeviations};
pub use paths::PathTable;
pub use sample::{PostBurnin, TreeSample};
pub use shape::{Grouping, Shape};
pub use splits::SplitTable;
pub use summary::{SummaryTree, robinson_foulds};
pub use topological_ess::TopologicalEss;
pub use traces::N_FOCAL_TREES;

#[cfg(test)]
mod tests;
