//! Files of trees, characters and sequences to R lists. Places are counted from 1.

use crate::chain_lists::{numbers, whole_numbers};
use crate::convert::reply;
use extendr_api::prelude::*;
use musscrat_core::formats::{self, Alignment, Character, Partition, Phylo, Subset, Values};
use std::path::Path;

fn places(places: impl IntoIterator<Item = usize>) -> Vec<i32> {
    whole_numbers(places.into_iter().map(|place| place + 1))
}

fn tree_list(tree: Phylo) -> List {
    let stays = || tree.histories.iter().flatten();
    let history = (!tree.histories.is_empty()).then(|| {
        list!(
            counts = whole_numbers(tree.histories.iter().map(Vec::len)),
            states = stays().map(|stay| stay.0.as_str()).collect::<Vec<_>>(),
            times = stays().map(|stay| stay.1).collect::<Vec<_>>()
        )
    });
    list!(
        edge = [tree.parents, tree.children].concat(),
        lengths = tree.lengths,
        tips = places(tree.tips),
        fork_labels = tree.fork_labels,
        root_length = tree.root_length.as_slice(),
        rooted = tree.rooted,
        history = history.map_or(Robj::from(()), Robj::from)
    )
}

#[extendr]
fn rust_read_trees(path: &str, encoding: &str, rooted: Option<bool>) -> List {
    reply(|| {
        let file = formats::read_trees(&formats::read_bytes(Path::new(path), encoding)?, rooted)?;
        Ok(list!(
            tree_names = file.trees.iter().map(|tree| tree.name.as_str()).collect::<Vec<_>>(),
            runs = whole_numbers(file.trees.iter().map(|tree| tree.run)),
            trees = List::from_values(file.trees.into_iter().map(tree_list)),
            tip_names = file.names,
            is_chain = file.is_chain,
            notes = file.notes
        ))
    })
}

fn character_list(character: Character) -> List {
    let values = match character.values {
        Values::Numbers(values) => Robj::from(numbers(values.into_iter())),
        Values::States(states) => {
            Strings::from_values(states.into_iter().map(|state| state.map_or(Rstr::na(), Rstr::from))).into()
        }
    };
    let Character { label, item, species, .. } = character;
    list!(
        label = label,
        number = character.number as f64,
        item = item,
        rows = places(species),
        values = values
    )
}

/// The `characters` of a NEXUS file, or the `text` of any other.
#[extendr]
fn rust_read_characters(path: &str, encoding: &str) -> List {
    reply(|| {
        let bytes = formats::read_bytes(Path::new(path), encoding)?;
        if !formats::is_nexus(&bytes) {
            return Ok(list!(text = formats::check_lines(&bytes)?));
        }
        let file = formats::read_characters(&bytes)?;
        let characters = List::from_values(file.characters.into_iter().map(character_list));
        Ok(list!(species = file.species, characters = characters, notes = file.notes))
    })
}

fn subset_list(subsets: Vec<Subset>) -> List {
    let sites = |subset: &Subset| places(subset.sites.iter().map(|&site| site as usize));
    list!(
        sites = List::from_values(subsets.iter().map(sites)),
        names = subsets.into_iter().map(|subset| subset.name).collect::<Vec<_>>()
    )
}

/// `partition_file` and `set_names` are empty unless they say how to divide the sites.
#[extendr]
fn rust_read_alignments(
    path: &str,
    encoding: &str,
    divide: bool,
    partition_file: &str,
    set_names: Strings,
) -> List {
    reply(|| {
        let read = |path: &str| formats::read_bytes(Path::new(path), encoding);
        let file = (!partition_file.is_empty()).then(|| read(partition_file)).transpose()?;
        let set_names: Vec<String> = set_names.iter().map(|name| name.to_string()).collect();
        let partition = match &file {
            Some(bytes) => Partition::File(bytes),
            None if !set_names.is_empty() => Partition::Named(&set_names),
            None if divide => Partition::Own,
            None => Partition::Whole,
        };
        let mut notes = Vec::new();
        let alignments = formats::read_alignments(&read(path)?, partition, &mut notes)?;
        let as_list = |Alignment { title, species, sequences, subsets }| {
            let sequences = List::from_values(sequences.iter().map(|sequence| Raw::from_bytes(sequence)));
            list!(title = title, species = species, sequences = sequences, subsets = subset_list(subsets))
        };
        Ok(list!(alignments = List::from_values(alignments.into_iter().map(as_list)), notes = notes))
    })
}

#[extendr]
fn rust_read_partition(path: &str, encoding: &str, n_sites: f64) -> List {
    reply(|| {
        let (bytes, mut notes) = (formats::read_bytes(Path::new(path), encoding)?, Vec::new());
        let subsets = formats::read_partition(&bytes, &vec![true; n_sites as usize], &mut notes)?;
        Ok(list!(subsets = subset_list(subsets), notes = notes))
    })
}

/// R cannot tell a device or a pipe from a file.
#[extendr]
fn rust_is_regular_file(path: &str) -> bool {
    Path::new(path).is_file()
}

extendr_module! {
    mod formats;
    fn rust_is_regular_file;
    fn rust_read_alignments;
    fn rust_read_characters;
    fn rust_read_partition;
    fn rust_read_trees;
}
