//! The kinds of analysis: how each is built from R's description, and how its run is opened again.
//!
//! In R a stored run is a list of its `analysis`, its `bytes` and the `draws` that a fit holds.

use crate::convert::{Outcome, element, matrices, parse, reply, to_list};
use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use musscrat_core::checks::TipStates;
use musscrat_core::model::{FixedTree, history::Painting, scales::Scales, spec::Spec};
use musscrat_core::run::{AnyRun, Archived, Run, Settings, Storable};
use musscrat_core::sequence::{self, JointModel, SequenceModel};
use musscrat_core::stored::Stored;
use musscrat_core::tree::EdgeList;
use serde::Deserialize;

/// In R, a list whose one element is named for the variant.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Analysis {
    FixedTree {
        spec: Spec,
        scales: Scales,
        tree: EdgeList,
        snapshots: Option<usize>,
        painting: Option<Painting>,
    },
    Tree {
        sequences: sequence::Spec,
        prior_only: bool,
    },
    Joint {
        sequences: sequence::Spec,
        spec: Spec,
        scales: Scales,
    },
    TipStates {
        spec: Spec,
        scales: Scales,
        tree: EdgeList,
    },
}

pub enum AnyModel {
    FixedTree(Box<FixedTree>),
    Tree(Box<SequenceModel>),
    Joint(Box<JointModel>),
    TipStates(Box<TipStates>),
}

impl AnyModel {
    pub fn of_run(run: &Robj) -> Outcome<Self> {
        Ok(match parse(&element(run, "analysis")?)? {
            Analysis::FixedTree { spec, scales, tree, snapshots, painting } => {
                let mut model = FixedTree::new(&spec, &scales, tree.import()?)?;
                model.snapshots = snapshots.unwrap_or(model.snapshots);
                model.traits.painted = painting.map(|painting| painting.history(&model.given));
                Self::FixedTree(model.into())
            }
            Analysis::Tree { sequences, prior_only } => {
                Self::Tree(SequenceModel::new(&sequences)?.ignoring_data(prior_only).into())
            }
            Analysis::Joint { sequences, spec, scales } => {
                Self::Joint(JointModel::new(SequenceModel::new(&sequences)?, &spec, &scales)?.into())
            }
            Analysis::TipStates { spec, scales, tree } => {
                Self::TipStates(TipStates::new(&spec, &scales, tree.import()?)?.into())
            }
        })
    }

    pub fn run(self, settings: Settings, stored: Option<Stored>) -> Outcome<Box<dyn AnyRun>> {
        fn run(model: impl Storable, settings: Settings, stored: Option<Stored>) -> Outcome<Box<dyn AnyRun>> {
            Ok(Box::new(match stored {
                Some(stored) => Run::restore(model, settings, stored)?,
                None => Run::new(model, settings),
            }))
        }
        match self {
            Self::FixedTree(model) => run(*model, settings, stored),
            Self::Tree(model) => run(*model, settings, stored),
            Self::Joint(model) => run(*model, settings, stored),
            Self::TipStates(model) => run(*model, settings, stored),
        }
    }
}

fn open_bytes(run: &Robj) -> Outcome<Stored> {
    Stored::open(element(run, "bytes")?.as_raw_slice().unwrap_or_default())
}

pub fn open_with_draws(run: &Robj) -> Outcome<Stored> {
    let draws: Vec<Robj> = element(run, "draws")?.as_list().iter().flat_map(List::values).collect();
    open_bytes(run)?.rejoin(&matrices(&draws))
}

/// `model` is that of `run`, or a part of it.
pub fn archived<M: Storable>(model: M, run: &Robj) -> Outcome<Archived<M>> {
    Archived::restore(model, &open_bytes(run)?.record)
}

pub fn fixed_tree(run: &Robj) -> Outcome<FixedTree> {
    let AnyModel::FixedTree(model) = AnyModel::of_run(run)? else { return Err(wrong_kind()) };
    Ok(*model)
}

pub fn wrong_kind() -> Failure {
    Failure::internal("the run is of another kind of analysis")
}

/// Each tip's distance from the first split. Fails if the edges do not make a tree.
#[extendr]
fn rust_tip_depths(tree: Robj) -> List {
    reply(|| {
        let tree = parse::<EdgeList>(&tree)?.import()?.tree;
        Ok(tree.depths()[..tree.n_tips()].to_vec())
    })
}

/// The scales that the priors take from the data, pooled over `trees`.
#[extendr]
fn rust_scales(spec: Robj, trees: List) -> List {
    reply(|| {
        let spec: Spec = parse(&spec)?;
        let measure = |tree: Robj| {
            let given = parse::<EdgeList>(&tree)?.import()?;
            Scales::measure(&spec, &given.tree, &given.rows)
        };
        to_list(&Scales::pool(&trees.values().map(measure).collect::<Outcome<Vec<_>>>()?))
    })
}

/// The same for a tree that is to be inferred.
#[extendr]
fn rust_joint_scales(spec: Robj, sequences: Robj) -> List {
    reply(|| to_list(&JointModel::scales(&SequenceModel::new(&parse(&sequences)?)?, &parse(&spec)?)?))
}

extendr_module! {
    mod analyses;
    fn rust_tip_depths;
    fn rust_scales;
    fn rust_joint_scales;
}
