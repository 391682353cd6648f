//! Does a discrete character change how fast continuous traits evolve?
//!
//! The model is MuSSCRat (May & Moore 2020, <https://doi.org/10.1093/sysbio/syz069>), with richer
//! backgrounds, a pull toward optima and noise at the tips. The diagnostics include those of
//! Harrington, Wishingrad & Thomson (2021). There is no R in this crate.
//!
//! | To | Start at |
//! | --- | --- |
//! | Read trees, matrices and alignments, or other programs' chains | [`formats`], [`chain_files`] |
//! | Describe the data and the model | [`model::spec`], [`tree`]; [`sequence`] to infer the tree |
//! | Sample until the chains converge, and store them | [`run`], [`stored`] |
//! | Summarise and judge a run | [`results`], [`diagnostics`], [`checks`] |
//!
//! ```
//! use musscrat_core::model::spec::{BackgroundKind, Data, Priors, Spec, Structure, Trait};
//! use musscrat_core::model::{scales::Scales, FixedTree};
//! use musscrat_core::run::{Ending, Goal, Run, Session, Settings};
//! use musscrat_core::tree::EdgeList;
//! use std::time::Duration;
//!
//! // The tree ((a, b), (c, d)), with its tips first.
//! let (parents, children) = (vec![4, 5, 5, 4, 6, 6], vec![5, 0, 1, 6, 2, 3]);
//! let given = EdgeList { parents, children, lengths: vec![0.5; 6], rows: vec![0, 1, 2, 3] }.import()?;
//! let data = Data {
//!     species: ["a", "b", "c", "d"].map(String::from).into(),
//!     state_names: ["open", "reef"].map(String::from).into(),
//!     states: vec![0b01, 0b01, 0b10, 0b10],
//!     traits: vec![Trait::exact("length", [0.1, 0.3, -1.2, 1.9].map(Some).into())],
//!     covariates: Vec::new(),
//! };
//! let spec = Spec { data, structure: Structure::paper(BackgroundKind::Ucln), priors: Priors::paper() };
//! let model = FixedTree::new(&spec, &Scales::plain(&spec, &given.tree), given)?;
//!
//! let run = Run::new(model, Settings::new(4, 1));
//! let mut session = Session::start(Box::new(run), Goal::ess(400.0), None)?;
//! while session.wait(Duration::from_secs(1)).is_some() {}
//! assert_eq!(session.finish()?.ending, Ending::Converged);
//! # Ok::<(), musscrat_core::Error>(())
//! ```

pub mod allocator;
pub mod chain_files;
pub mod checks;
pub mod diagnostics;
pub mod error;
pub mod formats;
pub mod model;
pub mod numerics;
pub mod results;
pub mod run;
pub mod sequence;
pub mod stored;
pub mod tree;

pub use error::{Error, Result};
