//! Where known errors are large, the moves between this one and `TipValues` integrate them out.

use super::{Chain, Move};
use crate::model::{TraitModel, likelihood::Kernel};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownErrors;

impl Move for KnownErrors {
    fn new(model: &TraitModel) -> Option<Self> {
        model.integrates_errors.then_some(Self)
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        if chain.sweep.power == 1.0 {
            chain.likelihood.integrate_errors(chain.sweep.rng);
        }
    }
}
