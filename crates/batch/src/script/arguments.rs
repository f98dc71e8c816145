//! Splits text into words, and reads options from them as getopt does.

use std::{iter::Peekable, ops::Range};

use crate::options::Known;

#[derive(Clone)]
pub struct Word {
    pub text: String,
    pub span: Range<usize>,
}

/// One option. Letters that are written together, as in `-vc2`, share their span.
pub struct Directive {
    pub name: &'static str,
    pub value: String,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// A backslash escapes even inside single quotes, but never a space. A `#` starts a comment anywhere.
    Sbatch,
    Shell,
}

/// The error is the quotation mark that is never closed.
pub fn words(line: &str, offset: usize, quoting: Quoting) -> Result<Vec<Word>, char> {
    let is_shell = quoting == Quoting::Shell;
    let mut words = Vec::new();
    let mut current: Option<Word> = None;
    let (mut quote, mut escaped) = (None, false);
    for (index, c) in line.trim_end_matches('\n').char_indices() {
        if quote.is_none() && is_space(c) && !(escaped && is_shell) {
            words.extend(current.take());
            escaped = false;
            continue;
        }
        if quote.is_none() && !escaped && c == '#' && (!is_shell || current.is_none()) {
            break;
        }
        let word = current.get_or_insert_with(|| Word { text: String::new(), span: offset + index..0 });
        word.span.end = offset + index + c.len_utf8();
        match c {
            _ if std::mem::take(&mut escaped) => {
                let is_kept = is_shell && quote.is_some() && !"\"$`\\".contains(c);
                word.text.extend(is_kept.then_some('\\').into_iter().chain([c]));
            }
            '\\' if !is_shell || quote != Some('\'') => escaped = true,
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ => word.text.push(c),
        }
    }
    words.extend(current);
    quote.map_or(Ok(words), Err)
}

/// C's `isspace`.
pub fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

pub enum Argument {
    Options(Vec<Directive>),
    /// A site's plugins can add options, and so can a release.
    Unknown(Word),
    Positional(Word),
    LacksValue(Word),
}

/// `may_follow` says whether a word can be the value of the one before it.
pub fn next_argument(
    words: &mut Peekable<impl Iterator<Item = Word>>,
    may_follow: impl Fn(&Word, &Word) -> bool,
) -> Option<Argument> {
    let word = words.next()?;
    if !word.text.starts_with('-') || word.text.trim_matches('-').is_empty() {
        return Some(Argument::Positional(word));
    }
    let Some(options) = options_in(&word.text) else { return Some(Argument::Unknown(word)) };
    let (mut values, mut span) = (Vec::new(), word.span.clone());
    for (option, attached) in options {
        let value = match attached {
            Some(value) => value.to_owned(),
            None if !option.needs_value => String::new(),
            None => {
                let Some(next) = words.next_if(|next| may_follow(&word, next)) else {
                    return Some(Argument::LacksValue(word.clone()));
                };
                span.end = next.span.end;
                next.text
            }
        };
        values.push((option.name, value));
    }
    let directive = |(name, value)| Directive { name, value, span: span.clone() };
    Some(Argument::Options(values.into_iter().map(directive).collect()))
}

/// Each option in one word, with the value that is attached to it.
fn options_in(word: &str) -> Option<Vec<(Known, Option<&str>)>> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        return Some(vec![(Known::long(name)?, value)]);
    }
    let (mut letters, mut found) = (word[1..].chars(), Vec::new());
    while let Some(letter) = letters.next() {
        let option = Known::short(letter)?;
        if option.needs_value || option.name == "no-kill" {
            found.push((option, Some(letters.as_str()).filter(|rest| !rest.is_empty())));
            break;
        }
        found.push((option, None));
    }
    Some(found)
}
