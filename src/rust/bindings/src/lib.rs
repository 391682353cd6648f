//! The boundary between R and `musscrat-core`: conversion only, no statistics.

use extendr_api::prelude::*;

mod chain_files;
mod chain_lists;
mod convert;
mod diagnostics;

extendr_module! {
    mod musscrat;
    use chain_files;
    use diagnostics;
}
