//! The kinds of analysis: how each is built from R's description, and how it is opened again.

use crate::convert::{parse, reply, to_list, Outcome};
use extendr_api::prelude::*;
use musscrat_core::checks::TipStates;
use musscrat_core::model::{scales::Scales, spec::Spec, FixedTree};
use musscrat_core::run::{checkpoint, AnyRun, Run, Settings};
use musscrat_core::sequence::{self, JointModel, SequenceModel};
use musscrat_core::tree::EdgeList;
use serde::Deserialize;

/// In R, a list whose one element is named for the variant.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Analysis {
    FixedTree { spec: Spec, scales: Scales, tree: EdgeList, snapshots: Option<usize> },
    Tree { sequences: sequence::Spec, prior_only: bool },
    Joint { sequences: sequence::Spec, spec: Spec },
    TipStates { spec: Spec, scales: Scales, tree: EdgeList },
}

impl Analysis {
    pub fn begin(self, settings: Settings) -> Outcome<Box<dyn AnyRun>> {
        match self {
            Self::FixedTree { spec, scales, tree, snapshots } => {
                let mut model = FixedTree::new(&spec, &scales, tree.import()?)?;
                model.snapshots = snapshots.unwrap_or(model.snapshots);
                Ok(Box::new(Run::new(model, settings)))
            }
            Self::Tree { sequences, prior_only } => {
                Ok(Box::new(Run::new(SequenceModel::new(&sequences)?.ignoring_data(prior_only), settings)))
            }
            Self::Joint { sequences, spec } => {
                Ok(Box::new(Run::new(JointModel::new(SequenceModel::new(&sequences)?, &spec)?, settings)))
            }
            Self::TipStates { spec, scales, tree } => {
                Ok(Box::new(Run::new(TipStates::new(&spec, &scales, tree.import()?)?, settings)))
            }
        }
    }
}

pub fn reopen(stored: &checkpoint::Stored) -> Outcome<Box<dyn AnyRun>> {
    if stored.holds::<FixedTree>() {
        return Ok(Box::new(stored.run::<FixedTree>()?));
    }
    if stored.holds::<SequenceModel>() {
        return Ok(Box::new(stored.run::<SequenceModel>()?));
    }
    if stored.holds::<JointModel>() {
        return Ok(Box::new(stored.run::<JointModel>()?));
    }
    if stored.holds::<TipStates>() {
        return Ok(Box::new(stored.run::<TipStates>()?));
    }
    Err(checkpoint::damaged("it holds an unknown kind of analysis"))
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

extendr_module! {
    mod analyses;
    fn rust_tip_depths;
    fn rust_scales;
}
