//! Reads and edits the `#SBATCH` lines of a script as sbatch reads them, and leaves every other byte alone.

use std::ops::Range;

use crate::{Field, Finding, Options, options::Known};

const MARKER: &str = "#SBATCH";
/// Slurm's default `max_script_size`.
pub const MAX_BYTES: usize = 4 << 20;

struct Word {
    text: String,
    span: Range<usize>,
}

struct Directive {
    name: &'static str,
    value: String,
    span: Range<usize>,
}

/// Removes what some editors add and sbatch cannot take: a byte-order mark, and carriage returns as or in line ends.
pub fn clean(script: &str) -> String {
    let line_end = if script.contains('\n') { "\r\n" } else { "\r" };
    script.trim_start_matches('\u{feff}').replace(line_end, "\n")
}

/// The options that the script sets; of a heterogeneous job, those of its first part.
pub fn options(script: &str) -> Result<Options, Finding> {
    let directives = directives(script)?;
    Ok(Options::default().with(directives.into_iter().map(|directive| (directive.name, directive.value))))
}

/// Gives an option a value, where it already stands or on a new line; `None` removes it.
/// A script whose directives cannot be read is returned as it is.
pub fn set(script: &str, name: &str, value: Option<&str>) -> String {
    let mut edited = script.to_owned();
    let Ok(directives) = directives(script) else { return edited };
    let mut replacement = value.map(|value| format!("--{name}={}", quote(value)));
    for directive in directives.iter().rev().filter(|directive| directive.name == name) {
        edited.replace_range(directive.span.clone(), &replacement.take().unwrap_or_default());
        let line = line_around(&edited, directive.span.start);
        if edited[line.clone()].trim_end() == MARKER {
            edited.replace_range(line, "");
        }
    }
    if let Some(text) = replacement {
        let last = directives.last().map(|directive| directive.span.end).or(script.starts_with("#!").then_some(0));
        let at = last.map_or(0, |offset| line_around(script, offset).end);
        let break_before = if at > 0 && !script[..at].ends_with('\n') { "\n" } else { "" };
        edited.insert_str(at, &format!("{break_before}{MARKER} {text}\n"));
    }
    edited
}

/// The line that holds this offset, with its line break.
fn line_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |index| index + 1);
    start..text[offset..].find('\n').map_or(text.len(), |index| offset + index + 1)
}

fn quote(value: &str) -> String {
    if !value.is_empty() && !value.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'#\\".contains(c)) {
        return value.to_owned();
    }
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
}

fn directives(script: &str) -> Result<Vec<Directive>, Finding> {
    let mut found = Vec::new();
    let mut offset = 0;
    for (index, line) in script.split_inclusive('\n').enumerate() {
        if let Some(arguments) = line.strip_prefix(MARKER) {
            let slip = |what: String| Finding::new(Field::Script, format!("Line {}: {what}", index + 1));
            let words = words(arguments, offset + MARKER.len()).map_err(slip)?;
            if words.iter().any(|word| ["hetjob", "packjob"].contains(&word.text.as_str())) {
                break;
            }
            read_options(words, &mut found).map_err(slip)?;
        } else if !line.trim_ascii().is_empty() && !line.trim_ascii().starts_with('#') {
            break;
        }
        offset += line.len();
    }
    Ok(found)
}

fn words(line: &str, offset: usize) -> Result<Vec<Word>, String> {
    let mut words = Vec::new();
    let mut current: Option<Word> = None;
    let (mut quote, mut escaped) = (None, false);
    for (index, c) in line.trim_end_matches('\n').char_indices() {
        if quote.is_none() && c.is_ascii_whitespace() {
            words.extend(current.take());
            escaped = false;
            continue;
        }
        if quote.is_none() && !escaped && c == '#' {
            break;
        }
        let word = current.get_or_insert_with(|| Word { text: String::new(), span: offset + index..0 });
        word.span.end = offset + index + c.len_utf8();
        match c {
            _ if std::mem::take(&mut escaped) => word.text.push(c),
            '\\' => escaped = true,
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ => word.text.push(c),
        }
    }
    if let Some(quote) = quote {
        return Err(format!("a {quote} is never closed."));
    }
    words.extend(current);
    Ok(words)
}

/// Options that are not known are passed over, since a site's plugins can add their own.
fn read_options(words: Vec<Word>, found: &mut Vec<Directive>) -> Result<(), String> {
    let (mut words, mut is_complete) = (words.into_iter(), false);
    while let Some(Word { text, mut span }) = words.next() {
        if text.trim_start_matches('-').starts_with(['‐', '‑', '–', '—', '−']) {
            return Err(format!("{text} starts with a typographic dash. Type - instead."));
        }
        if text.starts_with('\u{a0}') {
            return Err("a no-break space stands before the option. Type an ordinary space instead.".to_owned());
        }
        let (option, attached) = if let Some(long) = text.strip_prefix("--") {
            let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            (Known::long(name), value)
        } else if let Some(mut letters) = text.strip_prefix('-').map(str::chars) {
            (letters.next().and_then(Known::short), Some(letters.as_str()).filter(|rest| !rest.is_empty()))
        } else if is_complete {
            return Err(format!("“{text}” belongs to no option. Write a value without spaces, or in quotes."));
        } else {
            continue;
        };
        // An option that is not known, or a run of letters, may still be waiting for its value.
        is_complete = option.is_some_and(|option| option.needs_value);
        let Some(option) = option else { continue };
        let value = match attached {
            Some(value) => value.to_owned(),
            None if option.needs_value => {
                let next = words.next().ok_or_else(|| format!("{text} needs a value."))?;
                span.end = next.span.end;
                next.text
            }
            None => String::new(),
        };
        found.push(Directive { name: option.name, value, span });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(script: &str) -> String {
        let options = options(script).unwrap();
        options.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(";")
    }

    #[test]
    fn a_value_with_a_stray_space_is_not_read_as_its_first_half() {
        assert!(options("#SBATCH --mem=32 GB\n").unwrap_err().message.starts_with("Line 1: “GB” belongs to no option"));
        assert_eq!(options("#SBATCH --mem=32G --site-plugin on # all of it\n").unwrap().get("mem"), Some("32G"));
    }

    #[test]
    fn any_kind_of_line_end_is_read_and_other_carriage_returns_stay() {
        assert_eq!(["\u{feff}a\r\nb\r\n", "a\rb\r", "a\rb\n"].map(clean), ["a\nb\n", "a\nb\n", "a\rb\n"]);
    }

    #[test]
    fn short_long_and_abbreviated_forms_are_read() {
        let script = "#!/bin/sh\n#SBATCH -N2 -p gpu\n\n  # note\n#SBATCH\t--job 'a b' --exclusive --mem=4G # --qos=x\n";
        assert_eq!(read(script), "exclusive=;job-name=a b;mem=4G;nodes=2;partition=gpu");
    }

    #[test]
    fn reading_stops_where_sbatch_stops() {
        assert_eq!(
            read("#!/bin/sh\n #SBATCH -N2\n#sbatch -N3\n#SBATCH -c 1 -c 2\ndate\n#SBATCH -c 3\n"),
            "cpus-per-task=2"
        );
        assert_eq!(read("#!/bin/sh\n#SBATCH -N2\n#SBATCH hetjob\n#SBATCH -N3\n"), "nodes=2");
    }

    #[test]
    fn slips_name_their_line() {
        let message = |script| options(script).unwrap_err().message;
        assert_eq!(message("#!/bin/sh\n#SBATCH -J 'a\n"), "Line 2: a ' is never closed.");
        assert_eq!(message("#SBATCH –mem=1G"), "Line 1: –mem=1G starts with a typographic dash. Type - instead.");
        assert_eq!(message("#SBATCH --time"), "Line 1: --time needs a value.");
    }

    #[test]
    fn an_edit_changes_only_its_option() {
        let script = "#!/bin/sh\n#SBATCH -t 5 --x11 # why\n#SBATCH -c 2\ndate\n";
        assert_eq!(set(script, "time", Some("9")), "#!/bin/sh\n#SBATCH --time=9 --x11 # why\n#SBATCH -c 2\ndate\n");
        assert_eq!(set(script, "cpus-per-task", None), "#!/bin/sh\n#SBATCH -t 5 --x11 # why\ndate\n");
        assert_eq!(set("#!/bin/sh", "qos", Some("high")), "#!/bin/sh\n#SBATCH --qos=high\n");
    }

    #[test]
    fn a_line_break_in_a_value_cannot_become_a_command() {
        assert_eq!(set("#!/bin/sh\n", "job-name", Some("a\nrm x")), "#!/bin/sh\n#SBATCH --job-name=\"a rm x\"\n");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_value_reads_back(value in "[^\\p{C}]{0,20}", head in "(#SBATCH( (-J|-N|--mem) [a-z'\"#\\\\ ]{1,4}){0,2}\n){0,3}") {
            let script = format!("#!/bin/sh\n{head}echo é\n");
            let Ok(before) = options(&script) else { return Ok(()) };
            let edited = set(&script, "job-name", Some(&value));
            prop_assert_eq!(options(&edited).unwrap(), before.with([("job-name", value)]));
            prop_assert!(edited.ends_with("\necho é\n"));
        }
    }
}
