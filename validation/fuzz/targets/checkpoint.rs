//! Any bytes as a stored run, as they are and behind a valid header and checksum.
#![no_main]

use musscrat_core::model::FixedTree;
use musscrat_core::run::checkpoint::{Stored, FORMAT_VERSION};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let checksum = crc32fast::hash(bytes).to_le_bytes();
    let sealed = [b"musscrat", &FORMAT_VERSION.to_le_bytes()[..], &checksum, bytes].concat();
    for stored in [bytes, &sealed].map(Stored::open).into_iter().flatten() {
        let _ = stored.run::<FixedTree>();
    }
});
