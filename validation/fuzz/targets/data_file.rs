//! Any bytes as trees, characters, alignments and a partition.
#![no_main]

use musscrat_core::formats::{read_alignments, read_characters, read_partition, read_trees, Partition};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for tree in read_trees(bytes, None).map_or(Vec::new(), |file| file.trees) {
        assert!(tree.parents.iter().all(|&parent| parent as usize > tree.tips.len()));
    }
    for alignment in read_alignments(bytes, Partition::Own, &mut Vec::new()).unwrap_or_default() {
        assert_eq!(alignment.sequences.len(), alignment.species.len());
    }
    let _ = read_characters(bytes);
    let _ = read_partition(bytes, &[true; 12], &mut Vec::new());
});
