//! Seeded properties of the readers. The cases that users meet are tested through R.

use super::*;
use crate::numerics::{Draw, random::stream};

const TREES: &str = "#NEXUS\nbegin taxa; title t; taxlabels a 'b c' d e; end;\nbegin trees; link taxa=t;\n\
    translate 1 A, 2 b_c, 3 d, 4 e;\ntree * one = [&U] ((1:1,2:2)x:3,(3:4,4:5):6);\n\
    tree two = ((1:{p,1},2:[&map={q,1,p}]2):{p,1},3:{p,2:q,1});\nend;\n";
const MATRICES: &str = "#NEXUS\nbegin taxa; taxlabels a 'b c' d; end;\n\
    begin characters; title m; dimensions nchar=6; eliminate 2;\n\
    format datatype=mixed(standard:1-2,dna:3-6) interleave equate=\"Q={AC}\" symbols=\"0~2\";\n\
    charstatelabels 1 diet / x y z;\nmatrix\na 0(12)A\nb_c 1.{AG}\nd ?0Q\na CGT\n'b c' C-.\nd NNA\n; end;\n\
    begin sets; link characters=m; charset s = 3-.\\2; charpartition * p = u: s, v: remainder; end;\n\
    begin characters; dimensions nchar=1; format datatype=continuous items=(x y) transpose;\n\
    matrix size (1 2) (3 ?) ?; end;\nbegin paup; taxset z = 3; delete z; include all / only; end;";
const PHYLIP: &str = " 2 6\nAus albus AC{AG}\nBus       ACG\n\nTTT\nT-X\n";
const PARTITION: &str = "DNA, a = 1-6\\2\nGTR+G, b = 2, 4-6/2\n";

#[test]
fn a_comment_may_stand_anywhere() {
    let read = |text: &str| {
        let alignments = read_alignments(text.as_bytes(), Partition::Own, &mut Vec::new());
        format!("{:?} {:?}", alignments.unwrap(), read_characters(text.as_bytes()).unwrap())
    };
    let (clean, mut open_quote) = (read(MATRICES), None);
    for (at, letter) in MATRICES.char_indices().skip("#NEXUS".len()) {
        if open_quote.is_none() {
            assert_eq!(read(&format!("{}[it's [;]\n\"]{}", &MATRICES[..at], &MATRICES[at..])), clean, "{at}");
        }
        if matches!(letter, '\'' | '"') {
            open_quote = open_quote.xor(Some(letter));
        }
    }
}

#[test]
fn mutated_files_never_panic_and_give_only_whole_results() {
    let mut rng = stream(4, 0);
    let symbols = b"()[]{},;:'\"\\/*\n 019=.-~\xc3\xa9";
    let mut n_read = [0; 4];
    for round in 0..40_000 {
        let mut bytes = [TREES, MATRICES, PHYLIP, PARTITION][round % 4].as_bytes().to_vec();
        for _ in 0..1 + rng.index(3) {
            let (start, place) = (rng.index(bytes.len()), rng.index(bytes.len()));
            let piece = start..bytes.len().min(start + rng.index(8));
            match rng.index(3) {
                0 => bytes[place] = symbols[rng.index(symbols.len())],
                1 => drop(bytes.drain(piece)),
                _ => drop(bytes.splice(place..place, bytes[piece].to_vec())),
            }
        }
        for tree in read_trees(&bytes, None).map_or(Vec::new(), |file| file.trees) {
            let mut nodes = [&tree.children[..], &[tree.tips.len() as i32 + 1]].concat();
            nodes.sort_unstable();
            assert!(nodes.into_iter().eq(1..=tree.parents.len() as i32 + 1));
            n_read[0] += 1;
        }
        for character in read_characters(&bytes).map_or(Vec::new(), |file| file.characters) {
            let n_values = match character.values {
                Values::Numbers(values) => values.len(),
                Values::States(states) => states.len(),
            };
            assert_eq!(n_values, character.species.len());
            n_read[1] += 1;
        }
        for alignment in read_alignments(&bytes, Partition::Own, &mut Vec::new()).unwrap_or_default() {
            let last = alignment.subsets.iter().flat_map(|subset| &subset.sites).max();
            assert!(alignment.sequences.iter().all(|sequence| last < Some(&(sequence.len() as u32))));
            n_read[2] += 1;
        }
        if let Ok(subsets) = read_partition(&bytes, &[true; 6], &mut Vec::new()) {
            let mut sites: Vec<u32> = subsets.into_iter().flat_map(|subset| subset.sites).collect();
            sites.sort_unstable();
            assert!(sites.is_sorted_by(|a, b| a < b) && sites.iter().all(|&site| site < 6));
            n_read[3] += 1;
        }
    }
    assert!(n_read.iter().all(|&count| count > 500), "{n_read:?}");
}
