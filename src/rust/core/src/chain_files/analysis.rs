//! The files of one analysis, joined.

use super::MOST_RUNS;
use super::file::{Contents, Options, read_file};
use super::names::{looks_like_chain, natural_key, short_name, stem, unpacked, without_run};
use super::program::has_density;
use super::progress::{Note, too_large};
use super::pruning::keep_taxa;
use super::rates::Rates;
use super::runs::{Columns, Run, Trees};
use super::trees::{FEWEST_SHARED_TAXA, taxon_mismatch};
use crate::formats::open;
use crate::formats::words::some_of;
use crate::{Error, Result};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

pub struct Source {
    pub path: PathBuf,
    /// The user named this file, rather than its folder.
    pub named: bool,
}

/// All runs have the same columns, and the same taxa.
#[derive(Debug, Default)]
pub struct Analysis {
    pub program: Option<&'static str>,
    pub parameters: Vec<Run<Columns>>,
    pub trees: Vec<Run<Trees>>,
    pub rates: Rates,
    pub n_characters: Option<usize>,
    pub notes: Vec<Note>,
}

const NAME_THE_FILES: &str = "Give read_chains() the files of one analysis, with one tree file for each run.";

pub fn read_analysis(mut sources: Vec<Source>, rooted: Option<bool>, encoding: &str) -> Result<Analysis> {
    sources.sort_by_cached_key(|source| natural_key(&source.path));
    let with_own_runs: BTreeSet<PathBuf> = sources
        .iter()
        .filter(|source| short_name(&source.path).contains("_run_"))
        .filter_map(|source| Some(source.path.with_file_name(without_run(&short_name(&source.path))?.0)))
        .collect();
    let paths: BTreeSet<&PathBuf> = sources.iter().map(|source| &source.path).collect();
    let (mut analysis, mut files, mut n_stored) = (Analysis::default(), Vec::new(), 0);
    for Source { path, named } in &sources {
        let name = short_name(path);
        let unpacked = path.with_file_name(unpacked(&name));
        if with_own_runs.contains(&unpacked) {
            analysis
                .notes
                .push(Note::plain(format!("{name} was left out: it repeats the files of its runs.")));
            continue;
        } else if !named && unpacked != *path && paths.contains(&unpacked) {
            analysis
                .notes
                .push(Note::warning(format!("{name} was left out for the unpacked file beside it.")));
            continue;
        }
        let input = open(path, encoding)?;
        let contents = read_file(input, &name, Options { named: *named, rooted }, &mut n_stored)?;
        if is_useful(&contents) {
            files.push(contents);
        } else if *named {
            return Err(no_samples(&format!("{name} holds no samples that can be read.")));
        } else if looks_like_chain(&name) {
            analysis
                .notes
                .push(Note::warning(format!("{name} was left out: it holds no samples that can be read.")));
        }
    }
    let varying_taxa = files.iter().flat_map(|file| file.varying_taxa.iter().cloned()).collect();
    analysis.gather(files);
    if sources.iter().any(|source| !source.named) {
        analysis.drop_side_logs();
        analysis.keep_trees_of_logs();
        analysis.check_is_one()?;
    }
    analysis.share_taxa(&varying_taxa);
    analysis.check_trees()?;
    analysis.share_columns()?;
    number_runs(&mut analysis.parameters)?;
    number_runs(&mut analysis.trees)?;
    if analysis.parameters.is_empty() && analysis.trees.is_empty() {
        return Err(no_samples("No samples of MrBayes, RevBayes or BEAST were found."));
    }
    Ok(analysis)
}

fn is_useful(file: &Contents) -> bool {
    let has_samples = !file.parameters.is_empty() || !file.trees.is_empty();
    has_samples || file.screen_rates.is_some() || file.table_rates.is_some() || file.n_characters.is_some()
}

fn no_samples(cause: &str) -> Error {
    Error::new(
        "chain_file",
        cause,
        "A log needs a header that starts with Gen, Iteration, state or Sample, and a row under it; trees must be \
         NEXUS or Newick. Files must be text, plain or compressed with gzip. In a folder, trees are read only if they are \
         named by generation.",
    )
}

impl Analysis {
    fn gather(&mut self, files: Vec<Contents>) {
        // A RevBayes tree file repeats some columns of the log, and stands in only for a missing one.
        let has_logs = files.iter().any(|file| !file.parameters.is_empty() && file.trees.is_empty());
        let (mut screens, mut tables, mut sizes) = (Vec::new(), Vec::new(), BTreeSet::new());
        for file in files {
            if !has_logs || file.trees.is_empty() {
                self.parameters.extend(file.parameters);
            }
            self.trees.extend(file.trees);
            self.program = self.program.or(file.program);
            self.notes.extend(file.notes);
            sizes.extend(file.n_characters);
            screens.extend(
                file.screen_rates.filter(|rates| *rates != Rates::default() && !screens.contains(rates)),
            );
            tables.extend(file.table_rates);
        }
        self.n_characters = sizes.first().copied().filter(|_| sizes.len() == 1);
        // The screen has whole-run rates of moves, and the table has more digits for swaps.
        let (screen, table) = (join_rates(screens), join_rates(tables));
        if screen.moves.is_empty() && !table.moves.is_empty() {
            let text = "Without the screen log of a finished run, acceptance rates are estimated from the .mcmc file.";
            self.notes.push(Note::plain(text.into()));
        }
        self.rates = Rates {
            moves: if screen.moves.is_empty() { table.moves } else { screen.moves },
            swaps: if table.swaps.is_empty() { screen.swaps } else { table.swaps },
            heating: screen.heating,
        };
    }

    /// Programs can log some columns, such as the branches' rates, to a file that is not another run.
    fn drop_side_logs(&mut self) {
        let main = self
            .parameters
            .iter()
            .min_by_key(|run| (!has_density(&run.samples.names), stem(&run.file).len()));
        let Some((main, columns)) = main.map(|run| (run.file.clone(), run.samples.names.clone())) else {
            return;
        };
        let columns: BTreeSet<&String> = columns.iter().collect();
        let analysis_of = |file: &str| without_run(file).map_or(file.to_string(), |found| found.0);
        let main_name = analysis_of(&main);
        let is_side_log = |run: &Run<Columns>| {
            let (name, names) = (analysis_of(&run.file), &run.samples.names);
            let n_shared = names.iter().filter(|name| columns.contains(name)).count();
            name != main_name
                && 2 * n_shared < names.len()
                && (!has_density(names) || name.starts_with(stem(&main_name)))
        };
        let side_logs;
        (side_logs, self.parameters) =
            std::mem::take(&mut self.parameters).into_iter().partition(is_side_log);
        if !side_logs.is_empty() {
            let files = some_of(files_of::<Columns>(&side_logs));
            self.notes.push(Note::warning(format!(
                "Logs of other columns than {main} has were left out: {files}."
            )));
        }
    }

    /// Prunes every run to the taxa that are in all trees, if only `varying` taxa set the runs apart.
    fn share_taxa(&mut self, varying: &BTreeSet<String>) {
        let steady = |run: &Run<Trees>| -> Arc<[String]> {
            run.samples.taxa.iter().filter(|name| !varying.contains(*name)).cloned().collect()
        };
        let Some(taxa) = self.trees.first().filter(|_| !varying.is_empty()).map(steady) else { return };
        if taxa.len() >= FEWEST_SHARED_TAXA && self.trees.iter().all(|run| steady(run) == taxa) {
            let unpruned = self.trees.iter_mut().filter(|run| run.samples.taxa != taxa);
            unpruned.for_each(|run| keep_taxa(&mut run.samples, &taxa));
            self.notes.push(Note::plain(format!(
                "Trees are compared on the {} taxa that they all have. Only some have {}.",
                taxa.len(),
                some_of(varying)
            )));
        }
    }

    /// When each log has a tree file of its own name, other tree files are not further runs.
    fn keep_trees_of_logs(&mut self) {
        let logs: BTreeSet<_> = files_of(&self.parameters).into_iter().map(stem).collect();
        let is_paired = |file: &str| logs.contains(&stem(file));
        let (paired, others): (Vec<&str>, Vec<&str>) =
            files_of(&self.trees).into_iter().partition(|file| is_paired(file));
        let are_runs = others.iter().any(|file| without_run(file).is_some());
        if !others.is_empty() && !are_runs && !logs.is_empty() && paired.len() == logs.len() {
            let text = format!("Tree files that match no log by name were left out: {}.", some_of(others));
            self.notes.push(Note::warning(text));
            self.trees.retain(|run| is_paired(&run.file));
        }
    }

    /// Runs of different analyses, or of different genes, must not be compared as replicates.
    fn check_is_one(&self) -> Result<()> {
        let files = [files_of(&self.parameters), files_of(&self.trees)];
        for files in &files {
            let stems: BTreeSet<_> =
                files.iter().map(|file| without_run(file).map(|found| found.0)).collect();
            if stems.len() > 1 {
                let cause = format!("These files do not look like runs of one analysis: {}.", some_of(files));
                return Err(Error::new("several_analyses", cause, NAME_THE_FILES));
            }
        }
        let are_numbered = files[1].iter().all(|file| without_run(file).is_some());
        if !are_numbered && files[1].len() > files[0].len() && !files[0].is_empty() {
            let cause = format!("There are more tree files than logs: {}.", some_of(&files[1]));
            return Err(Error::new("several_analyses", cause, NAME_THE_FILES));
        }
        Ok(())
    }

    fn check_trees(&self) -> Result<()> {
        for pair in self.trees.windows(2) {
            let (first, run) = (&pair[0], &pair[1]);
            if run.samples.taxa != first.samples.taxa {
                let mismatch = taxon_mismatch(&run.samples.taxa, &first.samples.taxa);
                let cause = format!("Compared with {}, {} {mismatch}.", first.file, run.file);
                return Err(Error::new("taxa_differ", cause, NAME_THE_FILES));
            } else if run.samples.sample.rooted != first.samples.sample.rooted {
                let cause = format!("Of {} and {}, only one has rooted trees.", first.file, run.file);
                return Err(Error::new("chain_file", cause, "Say which is right with `rooted`."));
            }
        }
        Ok(())
    }

    /// Keeps the columns that every run has, in the first run's order, unless they are text.
    fn share_columns(&mut self) -> Result<()> {
        let mut uses = HashMap::<&String, (usize, bool)>::new();
        for Columns { names, is_numeric, .. } in self.parameters.iter().map(|run| &run.samples) {
            for (name, &is_numeric) in names.iter().zip(is_numeric) {
                let entry = uses.entry(name).or_default();
                *entry = (entry.0 + 1, entry.1 || is_numeric);
            }
        }
        let Some(first) = self.parameters.first() else { return Ok(()) };
        let n_runs = self.parameters.len();
        let unshared: BTreeSet<_> =
            uses.iter().filter(|(_, uses)| uses.0 != n_runs).map(|entry| entry.0).collect();
        let shared = first.samples.names.iter().filter(|name| uses[name].0 == n_runs);
        let (names, without_numbers): (Vec<String>, Vec<String>) =
            shared.cloned().partition(|name| uses[name].1);
        if names.is_empty() && self.trees.is_empty() {
            let cause = format!("No column of numbers is in all of {}.", some_of(files_of(&self.parameters)));
            return Err(Error::new("chain_file", cause, NAME_THE_FILES));
        }
        if !unshared.is_empty() {
            let text = format!("Columns that only some runs have were left out: {}.", some_of(unshared));
            self.notes.push(Note::warning(text));
        }
        if !without_numbers.is_empty() {
            let text = format!("Columns without numbers were left out: {}.", some_of(without_numbers));
            self.notes.push(Note::plain(text));
        }
        let names: Arc<[String]> = names.into();
        for run in &mut self.parameters {
            let Columns { names: own, values, is_numeric } = &mut run.samples;
            let mut by_name: HashMap<_, _> = own.iter().zip(std::mem::take(values)).collect();
            let missing = || vec![f64::NAN; run.generations.len()];
            *values = names.iter().map(|name| by_name.remove(name).unwrap_or_else(missing)).collect();
            (*own, *is_numeric) = (names.clone(), vec![true; names.len()]);
        }
        self.parameters.retain(|_| !names.is_empty());
        Ok(())
    }
}

fn files_of<T>(runs: &[Run<T>]) -> Vec<&str> {
    runs.iter().filter(|run| run.number == 1).map(|run| run.file.as_str()).collect()
}

/// By the numbers in the files' names if those tell the runs apart, and otherwise in order.
fn number_runs<T>(runs: &mut [Run<T>]) -> Result<()> {
    if runs.len() > MOST_RUNS {
        return Err(too_large("runs", MOST_RUNS));
    }
    let in_names: Vec<usize> = runs.iter().filter_map(|run| Some(without_run(&run.file)?.1)).collect();
    let are_usable = in_names.len() == runs.len()
        && in_names.is_sorted_by(|a, b| a < b)
        && in_names.iter().all(|number| (1..=MOST_RUNS).contains(number));
    for (index, run) in runs.iter_mut().enumerate() {
        run.number = if are_usable { in_names[index] } else { index + 1 };
    }
    Ok(())
}

/// Each job numbers its runs from 1, so later jobs' runs are moved up.
fn join_rates(jobs: Vec<Rates>) -> Rates {
    let mut joined = Rates::default();
    for mut job in jobs {
        let runs = joined.moves.iter().map(|rate| rate.run).chain(joined.swaps.iter().map(|rate| rate.run));
        let offset = runs.max().unwrap_or(0);
        let numbers = job
            .moves
            .iter_mut()
            .map(|rate| &mut rate.run)
            .chain(job.swaps.iter_mut().map(|rate| &mut rate.run));
        numbers.for_each(|run| *run = run.saturating_add(offset));
        joined.moves.extend(job.moves);
        joined.swaps.extend(job.swaps);
        joined.heating = job.heating.or(joined.heating);
    }
    joined
}
