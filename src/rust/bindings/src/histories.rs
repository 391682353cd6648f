//! Histories of the discrete character, as R lists.

use crate::convert::field;
use extendr_api::prelude::*;
use musscrat_core::results::Posterior;

/// Places and states are counted from 1.
pub fn histories_list(posterior: &Posterior) -> List {
    let histories = posterior.mappings().map(|mapping| {
        list!(
            ends = field(&mapping.states, |state| state.map(|state| state as i32 + 1)),
            places = field(&mapping.stays, |stay| stay.0 as i32 + 1),
            states = field(&mapping.stays, |stay| stay.1 as i32 + 1),
            times = field(&mapping.stays, |stay| stay.2)
        )
    });
    List::from_values(histories.collect::<Vec<_>>())
}
