//! Sorting samples into runs by their generations.

use super::MOST_RUNS;
use super::progress::{Progress, too_large};
use crate::Result;
use crate::diagnostics::trees::TreeSample;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Run<T> {
    /// From 1. It follows the number in the file's name where it can.
    pub number: usize,
    pub file: String,
    pub generations: Vec<f64>,
    pub samples: T,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    pub names: Arc<[String]>,
    /// By column. Anything but a number is NaN.
    pub values: Vec<Vec<f64>>,
    /// Whether some cell of each column is a number, or stands for one as `nan` does.
    pub is_numeric: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trees {
    /// Sorted, so that runs number their taxa alike.
    pub taxa: Arc<[String]>,
    pub sample: TreeSample,
}

pub trait Samples {
    fn truncate(&mut self, count: usize);
}

impl Samples for Columns {
    fn truncate(&mut self, count: usize) {
        self.values.iter_mut().for_each(|column| column.truncate(count));
    }
}

impl Samples for Trees {
    fn truncate(&mut self, count: usize) {
        self.sample.truncate(count);
    }
}

/// The runs of one file. Until [`Runs::finish`], a run's number is its RevBayes replicate.
pub struct Runs<T> {
    runs: Vec<Run<T>>,
    n_closed: usize,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self { runs: Vec::new(), n_closed: 0 }
    }
}

impl<T: Samples> Runs<T> {
    /// The next sample starts a new run.
    pub fn close(&mut self) {
        self.n_closed = self.runs.len();
    }

    /// Finds the run that a sample belongs to; the caller then adds it. A return to the run's
    /// first generation starts a new run, and any other step back supersedes what it passes.
    pub fn admit(
        &mut self,
        replicate: usize,
        generation: Option<f64>,
        progress: &mut Progress,
        empty: impl FnOnce() -> T,
    ) -> Result<&mut T> {
        let restarts =
            |run: &Run<T>| run.generations.len() > 1 && generation.is_some_and(|g| g <= run.generations[0]);
        let open = (self.n_closed..self.runs.len()).rfind(|&index| self.runs[index].number == replicate);
        let index = open.filter(|&index| !restarts(&self.runs[index])).unwrap_or(self.runs.len());
        if index == MOST_RUNS {
            return Err(too_large("runs", MOST_RUNS));
        } else if index == self.runs.len() {
            let file = progress.file.clone();
            self.runs.push(Run { number: replicate, file, generations: Vec::new(), samples: empty() });
        }
        let run = &mut self.runs[index];
        let generation = generation.unwrap_or(run.generations.last().map_or(0.0, |last| last + 1.0));
        if run.generations.last().is_some_and(|&last| last >= generation) {
            let kept = run.generations.partition_point(|&earlier| earlier < generation);
            run.generations.truncate(kept);
            run.samples.truncate(kept);
            progress.resumed_lines.push(progress.line);
        }
        run.generations.push(generation);
        progress.store(1)?;
        Ok(&mut run.samples)
    }

    pub fn samples_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.runs.iter_mut().map(|run| &mut run.samples)
    }

    pub fn finish(mut self) -> Vec<Run<T>> {
        self.runs.sort_by_key(|run| run.number);
        self.runs.iter_mut().zip(1..).for_each(|(run, number)| run.number = number);
        self.runs
    }
}

impl<T> Run<T> {
    /// The generations after which the sampling interval is not the usual one. The first interval
    /// may be short, as old versions of MrBayes start at 1, and so may the last.
    pub fn gaps(&self) -> Vec<f64> {
        let steps: Vec<f64> =
            self.generations.array_windows().map(|[earlier, later]| later - earlier).collect();
        let mut sorted = steps.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let usual = sorted.get(steps.len() / 2).copied().unwrap_or(0.0);
        let is_gap = |&index: &usize| {
            steps[index] > usual || (steps[index] < usual && index > 0 && index + 1 < steps.len())
        };
        (0..steps.len()).filter(is_gap).map(|index| self.generations[index]).collect()
    }
}
