//! The files of one analysis, joined.

use super::file::{read_file, unreadable, Contents, Options};
use super::names::{looks_like_chain, natural_key, short_name, without_run};
use super::newick::taxon_mismatch;
use super::progress::{some_of, too_large, Note};
use super::rates::Rates;
use super::runs::{Columns, Run, Trees};
use super::MOST_RUNS;
use crate::{Error, Result};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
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

pub fn read_analysis(mut sources: Vec<Source>, rooted: Option<bool>) -> Result<Analysis> {
    sources.sort_by_cached_key(|source| natural_key(&source.path));
    let with_own_runs: BTreeSet<PathBuf> = sources
        .iter()
        .filter(|source| short_name(&source.path).contains("_run_"))
        .filter_map(|source| Some(source.path.with_file_name(without_run(&short_name(&source.path))?.0)))
        .collect();
    let (mut analysis, mut files, mut n_stored) = (Analysis::default(), Vec::new(), 0);
    for Source { path, named } in &sources {
        let name = short_name(path);
        if with_own_runs.contains(path) {
            analysis
                .notes
                .push(Note::plain(format!("{name} was left out: it repeats the files of its runs.")));
            continue;
        }
        let input =
            BufReader::with_capacity(1 << 16, File::open(path).map_err(|error| unreadable(&name, &error))?);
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
    analysis.gather(files);
    if sources.iter().any(|source| !source.named) {
        analysis.keep_trees_of_logs();
        analysis.check_is_one()?;
    }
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
         NEXUS or Newick. Files must be uncompressed UTF-8 text. In a folder, trees are read only if they are \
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

    /// When each log has a tree file of its own name, other tree files are not further runs.
    fn keep_trees_of_logs(&mut self) {
        let stem = |file: &str| Path::new(file).with_extension("");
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

    /// Keeps the columns that every run has, in the first run's order, if they hold any number.
    fn share_columns(&mut self) -> Result<()> {
        let mut uses = HashMap::<&String, (usize, bool)>::new();
        for Columns { names, values } in self.parameters.iter().map(|run| &run.samples) {
            for (name, values) in names.iter().zip(values) {
                let entry = uses.entry(name).or_default();
                *entry = (entry.0 + 1, entry.1 || values.iter().any(|value| value.is_finite()));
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
            let Columns { names: own, values } = &mut run.samples;
            let mut by_name: HashMap<_, _> = own.iter().zip(std::mem::take(values)).collect();
            let missing = || vec![f64::NAN; run.generations.len()];
            *values = names.iter().map(|name| by_name.remove(name).unwrap_or_else(missing)).collect();
            *own = names.clone();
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
