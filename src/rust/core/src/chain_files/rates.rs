//! Acceptance and swap rates, from MrBayes's screen log and its `.mcmc` table.

use super::runs::Columns;

#[derive(Clone, Debug, PartialEq)]
pub struct MoveRate {
    pub run: usize,
    pub name: String,
    pub rate: f64,
}

/// Chains are numbered from 1, the cold one.
#[derive(Clone, Debug, PartialEq)]
pub struct SwapRate {
    pub run: usize,
    pub colder: usize,
    pub hotter: usize,
    pub rate: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rates {
    pub moves: Vec<MoveRate>,
    pub swaps: Vec<SwapRate>,
    /// MrBayes's `temp`.
    pub heating: Option<f64>,
}

fn number_after<T: std::str::FromStr>(text: &str, mark: &str) -> Option<T> {
    text.split_once(mark)?.1.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
}

impl Rates {
    pub fn is_table(columns: &Columns) -> bool {
        columns.names.iter().any(|name| name.contains(")$acc") || name.ends_with("StdDev(s)"))
    }

    /// Each row has a move's rate for its latest batch only, so the rows are averaged. Swap rates
    /// are for the run so far.
    pub fn of_table(columns: &Columns) -> Self {
        let mut rates = Self::default();
        for (name, values) in columns.names.iter().zip(&columns.values) {
            let Some((name, suffix)) = name.split_once("$acc") else { continue };
            let known: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
            let run = number_after(suffix, "_run").or(number_after(suffix, "(")).unwrap_or(1);
            if let (Some(colder), Some(hotter)) = (number_after(name, "Swap("), number_after(name, "<>")) {
                rates.swaps.push(SwapRate {
                    run,
                    colder,
                    hotter,
                    rate: known.last().copied().unwrap_or(f64::NAN),
                });
            } else if number_after(suffix, "_chn").unwrap_or(1) == 1 {
                let rate = known.iter().sum::<f64>() / known.len() as f64;
                rates.moves.push(MoveRate { run, name: name.into(), rate });
            }
        }
        rates
    }
}

#[derive(Clone, Copy, Default)]
enum Section {
    #[default]
    Other,
    Moves(usize),
    Swaps(usize),
}

#[derive(Default)]
pub struct Screen {
    pub is_mrbayes: bool,
    pub rates: Rates,
    pub n_characters: Option<usize>,
    section: Section,
}

impl Screen {
    /// Returns the number of rates that the line adds.
    pub fn read_line(&mut self, line: &str) -> usize {
        let line = line.trim();
        let run = || number_after(line, "run ").unwrap_or(1);
        let signs = [
            "MrBayes",
            "Logging screen output",
            "Executing file",
            "Running Markov chain",
            "Acceptance rates",
        ];
        self.is_mrbayes = self.is_mrbayes || signs.iter().any(|sign| line.starts_with(sign));
        if line.starts_with("Running Markov chain") {
            // A log can hold several analyses, and the files beside it are the last one's.
            self.rates = Rates::default();
        } else if line.starts_with("Defining new matrix with") {
            self.n_characters = number_after(line, "taxa and ");
        } else if line.starts_with("(where T = ") {
            self.rates.heating = number_after(line, "T = ");
        } else if line.starts_with("Acceptance rates for the moves") {
            self.section = if line.contains("(heated)") { Section::Other } else { Section::Moves(run()) };
        } else if line.starts_with("Chain swap information") {
            self.section = Section::Swaps(run());
        } else {
            let before = self.rates.moves.len() + self.rates.swaps.len();
            self.read_rates(line);
            return self.rates.moves.len() + self.rates.swaps.len() - before;
        }
        0
    }

    fn read_rates(&mut self, line: &str) -> Option<()> {
        let rate = |word: &str| if word == "NA" { Some(f64::NAN) } else { word.parse().ok() };
        match self.section {
            Section::Moves(run) if line.contains(" %") || line.starts_with("NA ") => {
                let mut words = line.split_whitespace();
                let (percent, name) = (rate(words.next()?)?, words.next_back()?);
                self.rates.moves.push(MoveRate { run, name: name.into(), rate: percent / 100.0 });
            }
            Section::Swaps(run) if line.contains('|') => {
                // Numbers of attempts come first; the diagonal is blank.
                let (colder, cells) = line.split_once('|')?;
                let colder = usize::from(colder.trim().parse::<u8>().ok()?);
                for (word, hotter) in
                    cells.split_whitespace().skip(colder.checked_sub(1)?).zip(colder + 1..256)
                {
                    self.rates.swaps.push(SwapRate { run, colder, hotter, rate: rate(word)? });
                }
            }
            _ if line.starts_with(|c: char| c.is_alphabetic()) && !line.starts_with("With prob") => {
                self.section = Section::Other;
            }
            _ => {}
        }
        Some(())
    }
}
