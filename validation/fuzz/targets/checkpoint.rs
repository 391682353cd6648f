//! Any bytes as a stored run, as they are and with the header and checksum of each format.
#![no_main]

use musscrat_core::stored::{Stored, FORMAT_VERSION};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let checksum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    let first = [b"musscrat", &1u32.to_le_bytes()[..], &checksum(bytes), bytes].concat();
    let mut latest = [b"musscrat", &FORMAT_VERSION.to_le_bytes()[..], bytes].concat();
    latest.extend(checksum(&latest));
    for bytes in [bytes, &first, &latest] {
        let _ = Stored::open(bytes);
    }
});
