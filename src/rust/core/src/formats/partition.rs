//! Which characters of a matrix are in use, and how they are divided into subsets.

use super::bad_file;
use super::blocks::{is_nexus, read_blocks};
use super::sets::{Definition, Members, PUNCTUATION, Sets};
use super::source::check_lines;
use super::words::{Settings, Word, entries, excerpt, joined, name_key, some_of, words};
use crate::Result;
use std::collections::HashSet;

#[derive(Clone, Debug, PartialEq)]
pub struct Subset {
    /// Empty for a whole alignment.
    pub name: String,
    pub sites: Members,
}

/// How the user wants an alignment divided.
#[derive(Clone, Copy)]
pub enum Partition<'a> {
    /// As its own file says.
    Own,
    Whole,
    /// One CHARPARTITION, or some CHARSETs.
    Named(&'a [String]),
    /// The bytes of a partition file.
    File(&'a [u8]),
}

/// What the commands of a file say of one matrix's characters.
pub struct Sites {
    sets: Sets,
    charsets: Vec<String>,
    idle_exsets: Vec<String>,
    partitions: Vec<(String, Result<Vec<Subset>>)>,
    in_force: Option<String>,
    eliminated: Vec<bool>,
    excluded: Vec<bool>,
    /// The command that gave the characters unequal weights.
    pub weighted_by: Option<String>,
}

impl Sites {
    pub fn new(count: usize, labels: &[String]) -> Self {
        Self {
            sets: Sets::new(count, labels),
            charsets: Vec::new(),
            idle_exsets: Vec::new(),
            partitions: Vec::new(),
            in_force: None,
            eliminated: vec![false; count],
            excluded: vec![false; count],
            weighted_by: None,
        }
    }

    pub const COMMANDS: &str =
        "charset exset charpartition partition set assume eliminate exclude include wtset weights";

    pub fn obey(&mut self, command: &str, words: &[Word]) -> Result<()> {
        let definition = Definition::new(words);
        match command {
            "charset" => {
                self.sets.define(&definition);
                self.charsets.push(definition.name);
            }
            "exset" => {
                self.sets.define(&definition);
                match definition.is_starred {
                    true => self.apply_exset(&definition.name)?,
                    false => self.idle_exsets.push(definition.name),
                }
            }
            "charpartition" | "partition" => {
                self.partitions
                    .push((definition.name.clone(), self.subsets_of(&definition, command == "partition")));
                self.in_force = definition.is_starred.then_some(definition.name).or(self.in_force.take());
            }
            "set" | "assume" => {
                let settings = Settings::of_words(words.to_vec());
                self.in_force = settings.value("partition").map(String::from).or(self.in_force.take());
                settings.value("exset").map_or(Ok(()), |name| self.apply_exset(name))?;
            }
            "eliminate" => self.sets.mark(words, &mut self.eliminated, true)?,
            "exclude" | "include" => self.sets.mark(words, &mut self.excluded, command == "exclude")?,
            _ if command == "weights" || definition.is_starred => {
                let list = if command == "weights" { words } else { definition.list };
                let is_weight =
                    |at: &usize| definition.is_vector() || list.get(at + 1).is_some_and(|next| next.is(":"));
                let is_unequal = (0..list.len()).filter(is_weight).any(|at| list[at].text.parse() != Ok(1.0));
                self.weighted_by = is_unequal.then(|| command.to_uppercase());
            }
            _ => {}
        }
        Ok(())
    }

    fn apply_exset(&mut self, name: &str) -> Result<()> {
        self.idle_exsets.retain(|idle| name_key(idle) != name_key(name));
        self.excluded.fill(false);
        self.sets.mark(&[Word { text: name.into(), is_quoted: true }], &mut self.excluded, true)
    }

    /// MrBayes counts the subsets and leaves them unnamed, and IQ-TREE names each for its model.
    fn subsets_of(&self, definition: &Definition, is_counted: bool) -> Result<Vec<Subset>> {
        if definition.is_vector() {
            return self.subsets_of_vector(definition.list);
        }
        let after_colon =
            |entry: &[Word]| entry.iter().position(|word| word.is(":")).map_or(0, |colon| colon + 1);
        let list = &definition.list[if is_counted { after_colon(definition.list) } else { 0 }..];
        let parts: Vec<(String, &[Word])> = entries(list)
            .map(|entry| {
                (joined(&entry[..after_colon(entry).saturating_sub(1)], " "), &entry[after_colon(entry)..])
            })
            .collect();
        let mut seen = HashSet::new();
        let are_names =
            parts.iter().all(|part| !part.0.is_empty() && !part.0.contains('+') && seen.insert(&part.0));
        let mut subsets: Vec<Subset> = Vec::new();
        for (name, list) in &parts {
            let sites = match list {
                [word] if word.is("remainder") => self.left_over(&subsets),
                _ => self.sets.members(list)?,
            };
            let name = match list {
                _ if are_names => name.clone(),
                [set] if self.sets.get(&set.text).is_some() => set.text.clone(),
                _ => format!("subset_{}", subsets.len() + 1),
            };
            subsets.push(Subset { name, sites });
        }
        Ok(subsets)
    }

    fn subsets_of_vector(&self, list: &[Word]) -> Result<Vec<Subset>> {
        if list.len() != self.sets.count {
            let cause =
                format!("A CHARPARTITION lists {} subsets for {} sites.", list.len(), self.sets.count);
            return Err(bad_file(cause, "Name one subset for each site, with spaces between."));
        }
        let mut by_name = std::collections::BTreeMap::<&String, Members>::new();
        list.iter().zip(0..).for_each(|(word, site)| by_name.entry(&word.text).or_default().push(site));
        Ok(by_name.into_iter().map(|(name, sites)| Subset { name: name.clone(), sites }).collect())
    }

    fn left_over(&self, subsets: &[Subset]) -> Members {
        let mut is_taken = vec![false; self.sets.count];
        subsets.iter().flat_map(|subset| &subset.sites).for_each(|&site| is_taken[site as usize] = true);
        (0..self.sets.count as u32).filter(|&site| !is_taken[site as usize]).collect()
    }

    /// Whether each character is in use, with a note of those that are not.
    pub fn in_use(&self, notes: &mut Vec<String>) -> Vec<bool> {
        let in_use: Vec<bool> =
            self.eliminated.iter().zip(&self.excluded).map(|(one, other)| !one && !other).collect();
        let unused: Vec<usize> = (1..=in_use.len()).filter(|number| !in_use[number - 1]).collect();
        if !unused.is_empty() {
            notes.push(format!("Left out the characters that the file excludes: {}.", some_of(unused)));
        }
        if !self.idle_exsets.is_empty() {
            notes.push(format!(
                "An EXSET is in force only with a *, so {} is not.",
                some_of(self.idle_exsets.iter().map(excerpt))
            ));
        }
        in_use
    }

    fn named(&self, names: &[String]) -> Result<Vec<Subset>> {
        let is_named =
            |partition: &&(String, _)| names.len() == 1 && name_key(&partition.0) == name_key(&names[0]);
        if let Some(partition) = self.partitions.iter().rfind(is_named) {
            return partition.1.clone();
        }
        let subset = |name: &String| {
            let sites = self.sets.get(name).unwrap_or_else(|| {
                let known = self.partitions.iter().map(|partition| &partition.0).chain(&self.charsets);
                Err(bad_file(
                    format!(
                        "{} is neither a file nor a CHARPARTITION or CHARSET of the alignment.",
                        excerpt(name)
                    ),
                    format!(
                        "Give `partition` a path, FALSE, or names from the file ({}).",
                        some_of(known.map(excerpt))
                    ),
                ))
            })?;
            Ok(Subset { name: name.clone(), sites })
        };
        names.iter().map(subset).collect()
    }

    /// The partition in force, or the only one, or else the CHARSETs if they do not overlap.
    fn own(&self, in_use: &[bool], notes: &mut Vec<String>) -> Result<Vec<Subset>> {
        let choices: Vec<String> = match (&self.in_force, &self.partitions[..]) {
            // MrBayes also counts partitions, starting with its own default.
            (Some(name), _)
                if name.eq_ignore_ascii_case("default")
                    && self.named(std::slice::from_ref(name)).is_err() =>
            {
                Vec::new()
            }
            (Some(name), _) => {
                return match name.parse::<usize>() {
                    Ok(1) => Ok(Vec::new()),
                    Ok(number) if (2..self.partitions.len() + 2).contains(&number) => {
                        self.partitions[number - 2].1.clone()
                    }
                    _ => self.named(std::slice::from_ref(name)),
                };
            }
            (None, [only]) => return only.1.clone(),
            (None, []) => match self.named(&self.charsets) {
                Ok(subsets) if overlap(&subsets, in_use).is_none() => return Ok(subsets),
                _ => self.charsets.clone(),
            },
            (None, several) => several.iter().map(|partition| partition.0.clone()).collect(),
        };
        if !choices.is_empty() {
            notes.push(format!(
                "The sites were not divided, since the file does not choose among {}. Name some in `partition`.",
                some_of(choices.iter().map(excerpt))
            ));
        }
        Ok(Vec::new())
    }

    /// Every site that is `in_use` goes to one subset.
    pub fn divide(
        &self,
        partition: Partition,
        in_use: &[bool],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Subset>> {
        let mut subsets = match partition {
            Partition::Own => self.own(in_use, notes)?,
            Partition::Whole => Vec::new(),
            Partition::Named(names) => self.named(names)?,
            Partition::File(bytes) => return read_partition(bytes, in_use, notes),
        };
        if let Some((site, one, other)) = overlap(&subsets, in_use) {
            let cause = format!("Site {} is in both {} and {}.", site + 1, excerpt(one), excerpt(other));
            return Err(bad_file(cause, "Put each site in one subset."));
        }
        let is_whole = !subsets.iter().flat_map(|subset| &subset.sites).any(|&site| in_use[site as usize]);
        let name = if is_whole { "" } else { "other_sites" };
        subsets.push(Subset { name: name.into(), sites: self.left_over(&subsets) });
        subsets.iter_mut().for_each(|subset| subset.sites.retain(|&site| in_use[site as usize]));
        subsets.retain(|subset| !subset.sites.is_empty());
        if subsets.len() > 1 {
            let sizes =
                subsets.iter().map(|subset| format!("{} ({})", excerpt(&subset.name), subset.sites.len()));
            notes.push(format!("Divided the sites into {}.", some_of(sizes)));
        }
        Ok(subsets)
    }
}

fn overlap<'a>(subsets: &'a [Subset], in_use: &[bool]) -> Option<(usize, &'a String, &'a String)> {
    let mut owners = vec![None; in_use.len()];
    subsets.iter().find_map(|subset| {
        let mut sites = subset.sites.iter().map(|&site| site as usize).filter(|&site| in_use[site]);
        sites.find_map(|site| Some((site, owners[site].replace(&subset.name)?, &subset.name)))
    })
}

/// A NEXUS file of sets, or RAxML's lines of `model, name = sites`.
pub fn read_partition(bytes: &[u8], in_use: &[bool], notes: &mut Vec<String>) -> Result<Vec<Subset>> {
    let mut sites = Sites::new(in_use.len(), &[]);
    if is_nexus(bytes) {
        for command in read_blocks(bytes)?.iter().flat_map(|block| &block.commands) {
            if Sites::COMMANDS.split(' ').any(|name| name == command.name()) {
                sites.obey(&command.name(), &words(command.text()?.as_bytes(), PUNCTUATION))?;
            }
        }
    } else {
        let lines = check_lines(bytes)?.lines().map(str::trim).zip(1..);
        let mut has_models = false;
        for (line, number) in lines.filter(|line| !line.0.is_empty() && !line.0.starts_with('#')) {
            let Some((head, list)) = line.trim_end_matches(';').rsplit_once('=') else {
                let cause =
                    format!("Line {number} of the partition file, {}, gives no sites.", excerpt(line));
                return Err(bad_file(cause, "Write each subset as in \"DNA, gene1 = 1-300\"."));
            };
            let (model, name) = head.rsplit_once(',').unwrap_or(("DNA", head.trim_start_matches("charset ")));
            has_models |= !model.trim().eq_ignore_ascii_case("DNA");
            let head = [
                Word { text: name.trim().into(), is_quoted: true },
                Word { text: "=".into(), is_quoted: false },
            ];
            sites.obey("charset", &[&head[..], &words(list.as_bytes(), PUNCTUATION)].concat())?;
        }
        if has_models {
            notes.push("The partition file's models are not used: `substitution` sets them.".into());
        }
    }
    if sites.charsets.is_empty() && sites.partitions.is_empty() {
        return Err(bad_file(
            "The partition file defines no subset.",
            "Write each as in \"DNA, gene1 = 1-300\".",
        ));
    }
    let in_use: Vec<bool> = sites.in_use(notes).iter().zip(in_use).map(|(one, other)| one & other).collect();
    let partition =
        if sites.partitions.is_empty() { Partition::Named(&sites.charsets) } else { Partition::Own };
    sites.divide(partition, &in_use, notes)
}
