//! The plain R lists in which runs are kept, so that they survive `saveRDS()`.

use crate::convert::Outcome;
use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use musscrat_core::chain_files::{Columns, Run, Trees};
use musscrat_core::diagnostics::trees::{Shape, TreeSample};

pub fn damaged() -> Failure {
    Failure::new(
        "argument",
        "The chains in `x` are damaged.",
        "Give a fit, or the result of read_chains(), with its parts unchanged.",
    )
}

pub fn numbers(values: impl Iterator<Item = f64>) -> Vec<f64> {
    values.map(|value| if value.is_nan() { f64::na() } else { value }).collect()
}

pub fn whole_numbers(values: impl Iterator<Item = usize>) -> Vec<i32> {
    values.map(|value| value.min(i32::MAX as usize) as i32).collect()
}

fn signed(values: &[u32]) -> Robj {
    values.iter().map(|&value| value as i32).collect_robj()
}

pub fn field(list: &Robj, name: &str) -> Outcome<Robj> {
    list.as_list()
        .and_then(|list| list.iter().find(|entry| entry.0 == name))
        .map(|entry| entry.1)
        .ok_or_else(damaged)
}

pub fn reals(vector: &Robj) -> Outcome<&[f64]> {
    vector.as_real_slice().ok_or_else(damaged)
}

/// Negative numbers become too large to be valid.
fn indices(vector: &Robj) -> Outcome<Vec<u32>> {
    Ok(vector.as_integer_slice().ok_or_else(damaged)?.iter().map(|&value| value as u32).collect())
}

pub fn parameter_run(run: Run<Columns>) -> List {
    let values = run.samples.values;
    let cell = |row: usize, column: usize| values[column][row];
    let values = RMatrix::new_matrix(run.generations.len(), values.len(), cell);
    list!(number = run.number as i32, file = run.file, generations = run.generations, values = values)
}

pub fn tree_run(run: Run<Trees>) -> List {
    let samples = tree_list(run.samples.sample);
    list!(number = run.number as i32, file = run.file, generations = run.generations, samples = samples)
}

/// Nodes and topologies are numbered from 0.
pub fn shape_list(shape: &Shape) -> List {
    list!(parents = signed(&shape.parents), lengths = shape.lengths.as_slice())
}

pub fn tree_list(sample: TreeSample) -> List {
    list!(
        draws = signed(&sample.draws),
        tree_lengths = sample.tree_lengths,
        shapes = List::from_values(sample.shapes.into_iter().map(|shape| shape_list(&shape)))
    )
}

/// Without its branch lengths, which no diagnostic needs.
pub fn shape_from(list: &Robj, n_taxa: usize) -> Outcome<Shape> {
    let shape = Shape { parents: indices(&field(list, "parents")?)?, lengths: Vec::new() };
    Some(shape).filter(|shape| shape.is_valid(n_taxa)).ok_or_else(damaged)
}

pub fn tree_samples(runs: &List, n_taxa: usize, rooted: bool) -> Outcome<Vec<TreeSample>> {
    let sample_of = |run: Robj| {
        let list = field(&run, "samples")?;
        let shapes = field(&list, "shapes")?.as_list().ok_or_else(damaged)?;
        let mut sample = TreeSample::new(n_taxa, rooted);
        sample.shapes = shapes.values().map(|shape| shape_from(&shape, n_taxa)).collect::<Outcome<_>>()?;
        sample.draws = indices(&field(&list, "draws")?)?;
        sample.tree_lengths = reals(&field(&list, "tree_lengths")?)?.to_vec();
        let n_draws = sample.draws.len();
        let is_whole =
            n_draws > 0 && [sample.tree_lengths.len(), field(&run, "generations")?.len()] == [n_draws; 2];
        let is_valid = is_whole && sample.draws.iter().all(|&draw| (draw as usize) < sample.shapes.len());
        is_valid.then_some(sample).ok_or_else(damaged)
    };
    runs.values().map(sample_of).collect()
}

/// From ape's `edge` and `edge.length`, and the taxon of each tip, all numbered from 1.
pub fn shape_of_phylo(tree: &Robj, n_taxa: usize) -> Outcome<Shape> {
    let (edges, taxa) = (indices(&field(tree, "edge")?)?, indices(&field(tree, "taxa")?)?);
    let (above, below) = edges.split_at(edges.len() / 2);
    let place =
        |&node: &u32| (*taxa.get((node as usize).wrapping_sub(1)).unwrap_or(&node) as usize).wrapping_sub(1);
    let edge_lengths = field(tree, "lengths")?;
    let edge_lengths = reals(&edge_lengths)?;
    let mut parents: Vec<usize> = (0..=below.len()).collect();
    let mut lengths = vec![0.0; if edge_lengths.is_empty() { 0 } else { parents.len() }];
    for (edge, (parent, node)) in above.iter().map(place).zip(below.iter().map(place)).enumerate() {
        *parents.get_mut(node).ok_or_else(damaged)? = parent;
        if let Some(&length) = edge_lengths.get(edge) {
            lengths[node] = length;
        }
    }
    Shape::of_parents(&parents, &lengths, n_taxa).ok_or_else(damaged)
}
