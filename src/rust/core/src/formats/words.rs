//! The words of text that has no comments.

use std::borrow::Cow;

/// R's strings cannot hold a zero byte.
pub fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.contains('\0') {
        return text.replace('\0', "\u{fffd}");
    }
    text.into_owned()
}

pub fn parse<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    std::str::from_utf8(bytes).ok()?.parse().ok()
}

#[inline]
pub fn parse_real(bytes: &[u8]) -> Option<f64> {
    fast_float2::parse(bytes).ok()
}

/// What follows `prefix`, in either letter case.
pub fn after_prefix<'a>(bytes: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

/// A piece of a file, quoted and cut to a length that suits a message.
pub fn excerpt(piece: impl AsRef<[u8]>) -> String {
    let piece = piece.as_ref().trim_ascii();
    let shown = text(&piece[..piece.len().min(240)]).replace(char::is_control, " ");
    format!("\"{shown:.60}{}\"", if shown.chars().count() > 60 { "..." } else { "" })
}

/// "a, b and 3 more".
pub fn some_of<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(6).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// NEXUS ignores letter case, and takes an underscore for a space.
pub fn name_key(name: &str) -> String {
    name.to_lowercase().replace('_', " ")
}

/// Takes `symbol` from the front of `rest`, if it is there.
#[inline]
pub fn take_symbol(rest: &mut &[u8], symbol: u8) -> bool {
    rest.trim_ascii_start().strip_prefix(&[symbol]).map(|after| *rest = after).is_some()
}

/// Takes a quoted word from the front of `rest`, if one is there. A doubled quote is a quote.
pub fn take_quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let (&quote @ (b'\'' | b'"'), inside) = rest.trim_ascii_start().split_first()? else { return None };
    let mut word = Vec::new();
    *rest = inside;
    while let Some((&byte, after)) = rest.split_first() {
        *rest = after;
        if byte == quote {
            let Some(after) = after.strip_prefix(&[quote]) else { break };
            *rest = after;
        }
        word.push(byte);
    }
    Some(word)
}

/// Takes a quoted word, or else all before a space or a mark of `punctuation`.
pub fn take_word<'a>(rest: &mut &'a [u8], punctuation: &[u8]) -> Cow<'a, [u8]> {
    take_quoted(rest).map(Cow::Owned).unwrap_or_else(|| {
        let bytes = rest.trim_ascii_start();
        let end = bytes.iter().position(|byte| byte.is_ascii_whitespace() || punctuation.contains(byte));
        let word;
        (word, *rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        Cow::Borrowed(word)
    })
}

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub is_quoted: bool,
}

impl Word {
    /// Whether this is that keyword or mark, and not a name that is spelled like it.
    pub fn is(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text.eq_ignore_ascii_case(keyword)
    }
}

/// Each mark of `punctuation` is a word of its own.
pub fn words(mut rest: &[u8], punctuation: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    while let Some(&first) = rest.trim_ascii_start().first() {
        let is_mark = punctuation.contains(&first) && take_symbol(&mut rest, first);
        let text = if is_mark { text(&[first]) } else { text(&take_word(&mut rest, punctuation)) };
        words.push(Word { text, is_quoted: matches!(first, b'\'' | b'"') });
    }
    words
}

/// The entries of a list with commas.
pub fn entries(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    words.split(|word| word.is(",")).filter(|entry| !entry.is_empty())
}

pub fn joined(words: &[Word], separator: &str) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(separator)
}

/// The settings of a command such as FORMAT: `key`, `key=value`, `key=(a b)` or `key=value(a b)`.
pub struct Settings(pub Vec<(String, Vec<Word>)>);

impl Settings {
    pub fn new(body: &[u8]) -> Self {
        Self::of_words(words(body, b"=()"))
    }

    pub fn of_words(words: Vec<Word>) -> Self {
        let mut words = words.into_iter().peekable();
        let mut settings = Vec::new();
        while let Some(key) = words.next() {
            let mut values = Vec::new();
            if words.next_if(|word| word.is("=")).is_some() {
                values.extend(words.next_if(|word| !word.is("(")));
                if words.next_if(|word| word.is("(")).is_some() {
                    values.extend(words.by_ref().take_while(|word| !word.is(")")));
                }
            }
            settings.push((key.text.to_lowercase(), values));
        }
        Self(settings)
    }

    pub fn values(&self, key: &str) -> Option<&[Word]> {
        self.0.iter().rfind(|setting| setting.0 == key).map(|setting| &setting.1[..])
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        Some(&self.values(key)?.first()?.text)
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        self.value(key)?.parse().ok()
    }

    /// `key` is on, and `nokey` and `key=no` are off.
    pub fn switch(&self, key: &str) -> Option<bool> {
        let is_on =
            self.values(key).map(|values| !values.iter().any(|word| word.is("no") || word.is("false")));
        is_on.or(self.values(&format!("no{key}")).map(|_| false))
    }
}
