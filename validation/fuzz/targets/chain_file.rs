//! Any bytes as a chain file, and whatever was read from them through every diagnostic.
#![no_main]

use musscrat_core::chain_files::{read_file, Options};
use musscrat_core::diagnostics::report::{ParameterReport, Settings, TopologyReport};
use musscrat_core::diagnostics::trees::{Grouping, SplitTable};

const SETTINGS: Settings = Settings { burnin: 0.0, ess_goal: 4.0 };

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options { named: bytes.len() % 4 > 0, rooted: None };
    let Ok(contents) = read_file(bytes, "file", options, &mut 0) else { return };
    for run in &contents.parameters {
        let columns = &run.samples.values;
        assert!(columns.iter().all(|column| column.len() == run.generations.len()));
        assert!(run.generations.is_sorted_by(|a, b| a < b));
        let values = columns.concat();
        ParameterReport::new(
            &[(&run.generations[..], &values[..]); 2],
            &vec![false; columns.len()],
            SETTINGS,
        );
    }
    let Some(first) = contents.trees.first() else { return };
    let n_taxa = first.samples.taxa.len();
    let runs = contents.trees.iter().filter(|run| run.samples.taxa == first.samples.taxa);
    let (kept, generations): (Vec<_>, Vec<_>) =
        runs.map(|run| (run.samples.sample.after(0), &run.generations[..])).unzip();
    assert!(kept.iter().flat_map(|run| run.shapes).all(|shape| shape.is_valid(n_taxa)));
    for grouping in [Grouping::Splits, Grouping::Clades] {
        TopologyReport::new(&kept, &generations, grouping, SETTINGS);
        let table = SplitTable::new(&kept, grouping);
        assert!(table.consensus(0.5).shape.is_valid(n_taxa));
        assert!(table.most_credible().is_some());
    }
});
