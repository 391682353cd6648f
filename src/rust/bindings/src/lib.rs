//! The boundary between R and `musscrat-core`: conversion only, no statistics.

use extendr_api::prelude::*;
use musscrat_core::allocator::Padding;

mod analyses;
mod chain_files;
mod chain_lists;
mod checks;
mod convert;
mod diagnostics;
mod evidence;
mod formats;
mod genealogies;
mod histories;
mod results;
mod sessions;
mod simulation;

#[global_allocator]
static ALLOCATOR: Padding = Padding;

extendr_module! {
    mod musscrat;
    use analyses;
    use chain_files;
    use checks;
    use diagnostics;
    use evidence;
    use formats;
    use genealogies;
    use results;
    use sessions;
    use simulation;
}
