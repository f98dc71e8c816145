//! The `#SBATCH` lines of a script, read as sbatch reads them.

use std::{collections::BTreeSet, ops::Range};

use super::{
    MARKER,
    arguments::{Argument, Directive, Quoting, Word, is_space, next_argument, words},
    lines, slips,
};
use crate::{Field, Finding, Options, Request};

/// So that a script cannot make reading it, or saying what is wrong with it, slow.
const MOST_WORDS: usize = 4000;
const MOST_REPLACED: usize = 20;
/// Slurm's own limit.
const MOST_PARTS: usize = 128;

pub struct Header {
    /// One for each part of a heterogeneous job, and so usually one.
    pub(crate) parts: Vec<Vec<Directive>>,
    pub(crate) unknown: Vec<Word>,
}

pub fn is_command(line: &str) -> bool {
    line.trim_start_matches(is_space).chars().next().is_some_and(|first| first != '#')
}

/// Where the first command is, after which sbatch reads no further.
pub fn end(script: &str) -> usize {
    lines(script).find(|(_, line)| is_command(line)).map_or(script.len(), |(offset, _)| offset)
}

impl Header {
    pub fn read(script: &str) -> Result<Self, Finding> {
        let (mut parts, mut count) = (vec![Vec::new()], 0);
        for (offset, line) in lines(&script[..end(script)]) {
            let Some(arguments) = line.strip_prefix(MARKER) else { continue };
            let words = words(arguments, offset + MARKER.len(), Quoting::Sbatch)
                .map_err(|quote| slips::unreadable(script, offset, format!("a {quote} is never closed.")))?;
            // sbatch takes an empty word for the end of the line.
            for word in words.into_iter().take_while(|word| !word.text.is_empty()) {
                count += 1;
                if count > MOST_WORDS {
                    return Err(Finding::at(script, offset, format!("the directives have over {MOST_WORDS} words.")));
                }
                match parts.last_mut() {
                    Some(part) if !["hetjob", "packjob"].contains(&word.text.to_lowercase().as_str()) => {
                        part.push(word)
                    }
                    _ => parts.push(Vec::new()),
                }
            }
        }
        if parts.len() > MOST_PARTS {
            return Err(Finding::new(Field::Script, format!("A heterogeneous job has at most {MOST_PARTS} parts.")));
        }
        let mut header = Self { parts: Vec::new(), unknown: Vec::new() };
        parts.into_iter().try_for_each(|words| header.add_part(script, words))?;
        Ok(header)
    }

    fn add_part(&mut self, script: &str, words: Vec<Word>) -> Result<(), Finding> {
        // sbatch would take the next line's option for the value, which nobody means.
        let may_follow = |option: &Word, next: &Word| {
            !next.text.starts_with('-') || !script[option.span.end..next.span.start].contains('\n')
        };
        let (mut words, mut directives, mut may_be_value) = (words.into_iter().peekable(), Vec::new(), false);
        while let Some(argument) = next_argument(&mut words, may_follow) {
            let slip = |word: &Word, what| Err(slips::unreadable(script, word.span.start, what));
            let was_expected = std::mem::take(&mut may_be_value);
            match argument {
                Argument::Options(found) => directives.extend(found),
                Argument::Unknown(word) => {
                    may_be_value = !word.text.contains('=');
                    self.unknown.push(word);
                }
                Argument::Positional(_) if was_expected => {}
                Argument::Positional(word) => {
                    let advice = "Write a value without spaces, or in quotes.";
                    return slip(&word, format!("“{}” belongs to no option. {advice}", word.text));
                }
                Argument::LacksValue(word) => return slip(&word, format!("{} needs a value.", word.text)),
            }
        }
        self.parts.push(directives);
        Ok(())
    }

    pub fn options_of_parts(&self) -> impl Iterator<Item = Options> {
        self.parts.iter().map(|part| Options::default().with(part.iter().map(|found| (found.name, &found.value))))
    }

    /// Of a heterogeneous job, those of its first part.
    pub fn options(&self) -> Options {
        self.options_of_parts().next().unwrap_or_default()
    }

    /// sbatch reads each value as it comes to it, also one that a later directive replaces.
    pub(crate) fn unreadable_replaced(&self, script: &str) -> Option<Finding> {
        let replaced = self.parts.iter().flat_map(|part| {
            let mut later = BTreeSet::new();
            part.iter().rev().filter(move |directive| !later.insert(directive.name))
        });
        replaced.take(MOST_REPLACED).find_map(|directive| {
            let slip = Request::read_values(&Options::default().with([(directive.name, &directive.value)])).err()?;
            Some(Finding::at(script, directive.span.start, slip.message))
        })
    }

    pub fn spans_of(&self, names: &[&str]) -> Vec<Range<usize>> {
        let directives = self.parts.iter().flatten().filter(|directive| names.contains(&directive.name));
        directives.map(|directive| directive.span.clone()).collect()
    }
}
