//! The boundary between R and `musscrat-core`: conversion only, no statistics.

use extendr_api::prelude::*;

mod convert;

extendr_module! {
    mod musscrat;
}
