//! Sets of characters or of taxa, as in `1-90\3 tail 200-.`.

use super::bad_file;
use super::words::{Settings, Word, excerpt, joined, name_key, words};
use crate::Result;
use std::collections::HashMap;

/// For [`words`], in commands about sets. A hyphen may be part of a name, so it is found later.
pub const PUNCTUATION: &[u8] = b"=,:()\\/*";

/// Counted from 0, in order.
pub type Members = Vec<u32>;

/// `[*] name [(settings)] = list`, where the star puts it in force.
pub struct Definition<'a> {
    pub name: String,
    pub is_starred: bool,
    pub settings: Settings,
    pub list: &'a [Word],
}

impl<'a> Definition<'a> {
    pub fn new(words: &'a [Word]) -> Self {
        let find = |mark: &str, from: usize| (from..words.len()).find(|&at| words[at].is(mark));
        let open = find("(", 0).filter(|&open| Some(open) < find("=", 0));
        let close = open.and_then(|open| find(")", open));
        let equals = find("=", close.unwrap_or(0)).unwrap_or(words.len());
        let (stars, name): (Vec<Word>, Vec<Word>) =
            words[..open.unwrap_or(equals).min(equals)].iter().cloned().partition(|word| word.is("*"));
        let inside = open.zip(close).map_or(&[][..], |(open, close)| &words[open + 1..close]);
        Self {
            name: joined(&name, " "),
            is_starred: !stars.is_empty(),
            settings: Settings::of_words(inside.to_vec()),
            list: words.get(equals + 1..).unwrap_or_default(),
        }
    }

    pub fn is_vector(&self) -> bool {
        self.settings.values("vector").is_some()
    }
}

/// A set that cannot be understood is an error only when it is used.
pub struct Sets {
    pub count: usize,
    labels: HashMap<String, usize>,
    named: HashMap<String, Result<Members>>,
}

impl Sets {
    pub fn new(count: usize, labels: &[String]) -> Self {
        let labels = labels.iter().enumerate().filter(|label| !label.1.is_empty());
        Self {
            count,
            labels: labels.map(|(at, label)| (name_key(label), at)).collect(),
            named: HashMap::new(),
        }
    }

    pub fn define(&mut self, definition: &Definition) {
        let members =
            if definition.is_vector() { self.vector(definition.list) } else { self.members(definition.list) };
        self.named.insert(name_key(&definition.name), members);
    }

    pub fn get(&self, name: &str) -> Option<Result<Members>> {
        self.named.get(&name_key(name)).cloned()
    }

    fn vector(&self, list: &[Word]) -> Result<Members> {
        let digits = joined(list, "");
        if digits.len() != self.count || digits.contains(|digit| digit != '0' && digit != '1') {
            let cause = format!("The VECTOR {} is not {} zeros and ones.", excerpt(digits), self.count);
            return Err(bad_file(cause, "Give one for each character."));
        }
        Ok(digits.match_indices('1').map(|found| found.0 as u32).collect())
    }

    fn place_of(&self, word: &Word) -> Option<usize> {
        let number = if word.is(".") { Some(self.count) } else { word.text.parse().ok() };
        let place = number.map(|number: usize| number.wrapping_sub(1)).filter(|&place| place < self.count);
        place.or_else(|| self.labels.get(&name_key(&word.text)).copied())
    }

    pub fn members(&self, list: &[Word]) -> Result<Members> {
        let split = |word: &Word| {
            let key = name_key(&word.text);
            let is_name = word.is_quoted || self.named.contains_key(&key) || self.labels.contains_key(&key);
            if is_name { vec![word.clone()] } else { words(word.text.as_bytes(), b"-") }
        };
        let unknown = |word: Option<&Word>| {
            let word = excerpt(word.map_or("", |word| &word.text));
            bad_file(
                format!(
                    "The list {} has {word}, which is no known set, label or number up to {}.",
                    excerpt(joined(list, " ")),
                    self.count
                ),
                "Correct the list, or remove its command from the file.",
            )
        };
        let mut words = list.iter().filter(|word| !word.is(",")).flat_map(split).peekable();
        let mut members = Members::new();
        while let Some(word) = words.next() {
            if let Some(set) = self.get(&word.text).filter(|_| word.text.parse::<usize>().is_err()) {
                members.extend(set?);
            } else if word.is("all") {
                members.extend(0..self.count as u32);
            } else {
                let first = self.place_of(&word).ok_or_else(|| unknown(Some(&word)))?;
                let end = words.next_if(|word| word.is("-")).map_or(Some(word), |_| words.next());
                let last = end.as_ref().and_then(|end| self.place_of(end)).filter(|&last| last >= first);
                let last = last.ok_or_else(|| unknown(end.as_ref()))?;
                let stride = words.next_if(|word| word.is("\\") || word.is("/")).map(|_| words.next());
                let stride = stride.map_or(Ok(1), |word| {
                    let stride = word.as_ref().and_then(|word| word.text.parse().ok());
                    stride.filter(|&stride| stride > 0).ok_or_else(|| unknown(word.as_ref()))
                })?;
                members.extend((first as u32..=last as u32).step_by(stride));
            }
            if members.len() > 2 * self.count || words.peek().is_none() {
                members.sort_unstable();
                members.dedup();
            }
        }
        Ok(members)
    }

    /// PAUP's and MrBayes's EXCLUDE, DELETE and their opposites, which may end with `/ONLY`.
    pub fn mark(&self, list: &[Word], marks: &mut [bool], value: bool) -> Result<()> {
        let is_option = |at: &usize| {
            list[*at].is("/") && list.get(at + 1).is_none_or(|next| next.text.parse::<usize>().is_err())
        };
        let (list, options) = list.split_at((0..list.len()).find(is_option).unwrap_or(list.len()));
        if options.iter().any(|word| word.is("only")) {
            marks.fill(!value);
        }
        self.members(list)?.into_iter().for_each(|member| marks[member as usize] = value);
        Ok(())
    }
}
