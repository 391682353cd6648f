//! What the names and numbers in a NEXUS file's trees and matrices stand for.

use super::bad_file;
use super::command::Command;
use super::words::{Settings, entries, excerpt, joined, name_key, words};
use crate::Result;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Taxa {
    /// Each TAXLABELS, with the title of its block.
    lists: Vec<(String, Vec<String>)>,
    /// The list that this block is linked to, if not the latest.
    linked: Option<usize>,
    title: String,
    names: HashSet<String>,
    first_spellings: HashMap<String, String>,
    translation: HashMap<String, String>,
}

impl Taxa {
    /// Says whether the command was one that bears on names. It must see every command.
    pub fn obey(&mut self, command: &Command) -> Result<bool> {
        match command.name().as_str() {
            "begin" => (self.linked, self.title, self.translation) = Default::default(),
            "title" => self.title = name_key(&joined(&words(command.body(), b""), " ")),
            "link" => {
                let Some(title) = Settings::new(command.body()).value("taxa").map(name_key) else {
                    return Ok(false);
                };
                self.linked = self.lists.iter().rposition(|list| list.0 == title);
                if self.linked.is_none() && self.lists.len() > 1 {
                    return Err(bad_file(
                        format!("LINK names the taxa {}, but no TAXA block has that title.", excerpt(title)),
                        "Correct the LINK or the TITLE.",
                    ));
                }
            }
            "taxlabels" => {
                let labels = words(command.text()?.as_bytes(), b",").into_iter().filter(|word| !word.is(","));
                let names = self.adopt(labels.map(|word| word.text).collect());
                self.lists.push((self.title.clone(), names));
                self.linked = None;
            }
            "translate" => self.translate(command.text()?)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The taxa that this block's numbers refer to.
    pub fn listed(&self) -> &[String] {
        self.linked.map_or(self.lists.last(), |index| self.lists.get(index)).map_or(&[], |list| &list.1)
    }

    fn known(&self, name: &str) -> Option<&String> {
        self.names.get(name).or_else(|| self.first_spellings.get(&name_key(name)))
    }

    /// Spells the names as earlier blocks did, and keeps the new ones for later blocks.
    pub fn adopt(&mut self, names: Vec<String>) -> Vec<String> {
        let names: Vec<String> =
            names.into_iter().map(|name| self.known(&name).cloned().unwrap_or(name)).collect();
        for name in &names {
            self.first_spellings.entry(name_key(name)).or_insert_with(|| name.clone());
            self.names.insert(name.clone());
        }
        names
    }

    /// A label is a key of the TRANSLATE table, or a name, or else a place in TAXLABELS.
    pub fn name_of(&self, label: &str) -> Result<String> {
        if let Some(name) = self.translation.get(label).or_else(|| self.known(label)) {
            return Ok(name.clone());
        }
        let has_table = !self.translation.is_empty();
        let Some(number) = label.parse::<usize>().ok().filter(|_| has_table || !self.listed().is_empty())
        else {
            return Ok(label.into());
        };
        self.listed().get(number.wrapping_sub(1)).filter(|_| !has_table).cloned().ok_or_else(|| {
            let cause = format!("No species is listed for the taxon numbered {number}.");
            bad_file(cause, "Add it to the TRANSLATE table or to TAXLABELS.")
        })
    }

    fn translate(&mut self, body: &str) -> Result<()> {
        let words = words(body.as_bytes(), b",");
        let (mut keys, mut names, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for entry in entries(&words) {
            if entry.len() != 2 || !seen.insert(&entry[0].text) {
                return Err(bad_file(
                    format!(
                        "The TRANSLATE table has a faulty or repeated entry, {}.",
                        excerpt(joined(entry, " "))
                    ),
                    "Give each number once, with one name and a comma. Put names with spaces in single quotes.",
                ));
            }
            keys.push(entry[0].text.clone());
            names.push(entry[1].text.clone());
        }
        self.translation = keys.into_iter().zip(self.adopt(names)).collect();
        Ok(())
    }
}
