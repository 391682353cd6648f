//! Any edges as a tree, by both of the routes that take one from R.
#![no_main]

use musscrat_core::diagnostics::trees::Shape;
use musscrat_core::tree::EdgeList;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((n_tips, rest)) = bytes.split_first() else { return };
    let n_tips = usize::from(n_tips % 16);
    let numbers = |offset: usize| rest.chunks_exact(3).map(move |edge| usize::from(edge[offset] % 32));
    let lengths = numbers(2).map(|code| [0.0, 1.0, 1e-300, 1e300, -1.0, f64::NAN][code % 6]).collect();
    let edges = EdgeList {
        parents: numbers(0).collect(),
        children: numbers(1).collect(),
        lengths,
        rows: (0..n_tips).collect(),
    };
    if let Ok(imported) = edges.import() {
        assert!(Shape::of_tree(&imported.tree).is_valid(n_tips));
    }
    Shape::of_parents(&edges.parents, &edges.lengths, n_tips);
});
