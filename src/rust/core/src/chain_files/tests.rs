//! Seeded properties of the readers. The cases that users meet are tested through R.

use super::*;
use crate::Result;
use crate::diagnostics::trees::{Grouping, PathTable, SplitTable};
use crate::numerics::{Draw, random::stream};

const LOG: &str =
    "# BEAST\nSample\tposterior\tkappa\t\n0\t-10.5\t2.5E-3\t\n10\t-9.25\t3\t\n20\t-9.5\t4\t\n30\t-8\t5\t\n";
const NEXUS: &str = "#NEXUS\n[ID: 1]\nbegin trees;\n translate 1 'it''s', 2 b,\n 3 c, 4 d;\n\
    tree gen.0 [&B x] = [&U] (1:1,2:[&r={1,2}]2,(3:3,4:4):5);\n\
    tree gen.5 = [&U] (1:1,3:2,(2:3,4:4)[a[;]]:6);\n\
    tree gen.10 = [&U] ((1:1,2:1):1,(4:3,3:4):7);\nend;\n";
const REVBAYES: &str = "Iteration\tReplicate_ID\tPrior\tpsi\n0\t0\t1\t((a[&index=1]:1,b:1):1,(c:1)d:1);\n\
    1\t1\t2\t((a:1,c:1):1,(b:1,d:0):1);\n2\t0\t3\t((a:1,b:1):1,(c:1,d:1):1);\n";
const JSON: &str =
    "{\"format\":\"MCON\"}\n{\"Iteration\":0,\"pi\":[0.5,0.5]}\n{\"Iteration\":5,\"pi\":[0.25,0.75]}\n";
const SCREEN: &str = "MrBayes 3.2\nAcceptance rates for the moves in run 2:\n 3.5 % ( 2 %) NNI(Tau)\n\n\
    Chain swap information:\n 1 |  0.5\n 2 | 10\n(where T = 0.10 is";

fn read(bytes: &[u8]) -> Result<Contents> {
    // A tiny buffer, so that lines and their endings straddle its edge.
    let input = std::io::BufReader::with_capacity(7, bytes);
    read_file(input, "file", Options { named: true, rooted: None }, &mut 0)
}

#[test]
fn a_file_cut_anywhere_gives_the_samples_before_the_cut() {
    let whole = &read(NEXUS.as_bytes()).unwrap().trees[0];
    assert_eq!(*whole.samples.taxa, ["b", "c", "d", "it's"]);
    assert_eq!(whole.samples.sample.draws, [0, 1, 0]);
    assert_eq!(whole.samples.sample.tree_lengths, [15.0, 16.0, 17.0]);
    for end in 0..NEXUS.len() {
        let trees = read(&NEXUS.as_bytes()[..end]).unwrap().trees;
        let found = trees.first().map_or(&[][..], |run| &run.generations);
        assert_eq!(found, &whole.generations[..NEXUS[..end].matches(");").count()], "{end}");
    }
    for end in 0..LOG.len() {
        let n_whole = LOG[..end].matches('\n').count().saturating_sub(2);
        let runs = read(&LOG.as_bytes()[..end]).unwrap().parameters;
        let posterior = runs.first().map_or(&[][..], |run| &run.samples.values[0]);
        assert!((n_whole..=n_whole + 1).contains(&posterior.len()), "{end}");
        assert!([-10.5, -9.25, -9.5, -8.0].starts_with(posterior), "{end}");
    }
}

#[test]
fn a_job_killed_anywhere_in_a_tree_and_resumed_loses_nothing() {
    let whole = read(NEXUS.as_bytes()).unwrap().trees;
    let checkpoint = NEXUS.find("tree gen.5").unwrap();
    for end in checkpoint..NEXUS.len() {
        for joint in ["", "\n"] {
            let resumed = read(format!("{}{joint}{}", &NEXUS[..end], &NEXUS[checkpoint..]).as_bytes());
            assert_eq!(resumed.unwrap().trees, whole, "{end}");
        }
    }
}

#[test]
fn line_endings_change_nothing() {
    for text in [LOG, NEXUS, REVBAYES, SCREEN] {
        let clean = format!("{:?}", read(text.as_bytes()).unwrap());
        for ending in ["\r\n", "\r", "\n\n"] {
            let changed = format!("\u{feff}{}", text.replace('\n', ending));
            assert_eq!(format!("{:?}", read(changed.as_bytes()).unwrap()), clean);
        }
    }
}

#[test]
fn a_deep_ladder_needs_no_stack_and_a_deeper_one_is_refused() {
    let ladder = |n_taxa: usize| {
        let rungs: String = (1..n_taxa).map(|taxon| format!(",t{taxon})")).collect();
        read(format!("{}t0{rungs};", "(".repeat(n_taxa - 1)).as_bytes())
    };
    let run = &ladder(MOST_TAXA).unwrap().trees[0];
    assert_eq!(SplitTable::new(&[run.samples.sample.after(0)], Grouping::Splits).n_splits(), MOST_TAXA - 3);
    assert_eq!(ladder(MOST_TAXA + 1).unwrap_err().kind, "limit");
}

#[test]
fn written_logs_read_back_to_the_same_bits() {
    let mut rng = stream(2, 0);
    let mut values: Vec<f64> = (0..60).map(|_| rng.normal() * (200.0 * rng.normal()).exp()).collect();
    values[7] = f64::NEG_INFINITY;
    let names = ["rate[\"a\", 50%]".to_string(), "größe {x}".to_string()];
    let mut bytes = Vec::new();
    write_log(&mut bytes, &names, &values, 5, 5).unwrap();
    let run = &read(&bytes).unwrap().parameters[0];
    assert_eq!((&run.samples.names[..], run.generations[29]), (&names[..], 150.0));
    assert_eq!(run.samples.values.concat(), values);
}

#[test]
fn mutated_files_never_panic_and_give_only_valid_trees() {
    let mut rng = stream(3, 0);
    let symbols = b"()[],;:'\"\t\n 019=e-";
    for round in 0..20_000 {
        let mut bytes = [LOG, NEXUS, REVBAYES, JSON, SCREEN][round % 5].as_bytes().to_vec();
        for _ in 0..1 + rng.index(4) {
            let (start, place) = (rng.index(bytes.len()), rng.index(bytes.len()));
            let piece = start..bytes.len().min(start + rng.index(12));
            match rng.index(3) {
                0 => bytes[place] = symbols[rng.index(symbols.len())],
                1 => drop(bytes.drain(piece)),
                _ => drop(bytes.splice(place..place, bytes[piece].to_vec())),
            }
        }
        let Ok(contents) = read(&bytes) else { continue };
        for run in &contents.parameters {
            assert!(run.samples.values.iter().all(|column| column.len() == run.generations.len()));
        }
        for Trees { taxa, sample } in contents.trees.iter().map(|run| &run.samples) {
            assert!(sample.shapes.iter().all(|shape| shape.is_valid(taxa.len())));
            SplitTable::new(&[sample.after(0)], Grouping::Splits).consensus(0.5);
            PathTable::new(sample.after(0)).pseudo_ess();
        }
    }
}
