//! Reads and edits a batch script, and leaves alone every byte that an edit is not about.

pub(crate) mod arguments;
mod header;
pub mod paint;
pub(crate) mod slips;
pub mod software;

use std::ops::Range;

pub use header::Header;

use crate::{Finding, Options, options::Known};

const MARKER: &str = "#SBATCH";
/// A login shell has `module`, whatever the user's own shell is.
pub const FIRST_LINE: &str = "#!/bin/bash -l";
/// Slurm's default `max_script_size`.
pub const MAX_BYTES: usize = 4 << 20;

/// Removes what some editors add and sbatch cannot take: a byte-order mark, and carriage returns as or in line ends.
pub fn clean(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}');
    if !script.contains('\n') {
        return script.replace('\r', "\n");
    }
    script.split('\n').map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n")
}

/// The options that the script sets; of a heterogeneous job, those of its first part.
pub fn options(script: &str) -> Result<Options, Finding> {
    Ok(Header::read(script)?.options())
}

/// The same, or else what each line sets that can be read by itself.
pub fn readable_options(script: &str) -> Options {
    const MOST_LINES: usize = 500;
    options(script).unwrap_or_else(|_| {
        let readable =
            lines(&script[..header::end(script)]).take(MOST_LINES).filter_map(|(_, line)| options(line).ok());
        readable.fold(Options::default(), |all, own| all.with(own.iter()))
    })
}

/// Gives an option a value, where it already stands or on a new line; `None` removes it.
/// A script whose directives cannot be read is returned as it is.
pub fn set(script: &str, name: &str, value: Option<&str>) -> String {
    let mut edited = script.to_owned();
    let Some(directives) = Header::read(script).ok().and_then(|header| header.parts.into_iter().next()) else {
        return edited;
    };
    let mut replacement = value.map(|value| spell(name, value));
    let words = directives.chunk_by(|a, b| a.span == b.span);
    for word in words.rev().filter(|word| word.iter().any(|directive| directive.name == name)) {
        let others = word.iter().filter(|other| other.name != name).map(|other| spell(other.name, &other.value));
        edited.replace_range(word[0].span.clone(), &others.chain(replacement.take()).collect::<Vec<_>>().join(" "));
        let line = line_around(&edited, word[0].span.start);
        if edited[line.clone()].trim_end() == MARKER {
            edited.replace_range(line, "");
        }
    }
    if let Some(text) = replacement {
        let last = directives.last().map(|directive| directive.span.end).or(script.starts_with("#!").then_some(0));
        let at = last.map_or(0, |offset| line_around(script, offset).end);
        return insert_lines(script, at, &format!("{MARKER} {text}\n"));
    }
    edited
}

pub fn set_all<'n, 'v>(script: &str, options: impl IntoIterator<Item = (&'n str, &'v str)>) -> String {
    options.into_iter().fold(script.to_owned(), |text, (name, value)| set(&text, name, Some(value)))
}

/// With a comment at the end of an option's line, which moves no line and suits any interpreter that the directive does.
pub fn remark(script: &str, name: &str, comment: &str) -> String {
    let span = Header::read(script).ok().and_then(|header| header.spans_of(&[name]).into_iter().next());
    let Some(line) = span.map(|span| line_around(script, span.end)) else { return script.to_owned() };
    let (before, after) = script.split_at(line.start + script[line].trim_end_matches('\n').len());
    format!("{before} # {comment}{after}")
}

/// With these commands before all others, set off by a blank line.
pub fn begin_with(script: &str, commands: &str) -> String {
    let head = lines(&script[..header::end(script)]);
    let last = head.filter(|(offset, line)| line.starts_with(MARKER) || *offset == 0 && line.starts_with("#!")).last();
    let at = last.map_or(0, |(offset, line)| offset + line.len());
    let is_set_off = script[at..].starts_with('\n') || at == script.len();
    insert_lines(script, at, &format!("\n{commands}\n{}", if is_set_off { "" } else { "\n" }))
}

pub fn with_first_line(script: &str, line: &str) -> String {
    let rest = if script.starts_with("#!") { &script[line_around(script, 0).end..] } else { script };
    format!("{line}\n{rest}")
}

/// The program that the first line names, such as `bash`, and whether it is to be a login shell.
pub fn interpreter(script: &str) -> Option<(&str, bool)> {
    let words = script.lines().next()?.strip_prefix("#!")?.split_whitespace();
    let mut names = words.clone().filter(|word| !word.starts_with('-')).filter_map(|word| word.rsplit('/').next());
    let is_login =
        |flag: &str| flag == "--login" || flag.starts_with('-') && !flag.starts_with("--") && flag.contains('l');
    Some((names.find(|name| *name != "env")?, words.clone().any(is_login)))
}

/// Whether commands in the syntax of sh can be added to it.
pub fn is_for_shell(script: &str) -> bool {
    interpreter(script).is_none_or(|(name, _)| ["bash", "sh", "zsh", "ksh", "dash"].contains(&name))
}

/// Each with its offset and its line break.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}

/// The line that holds this offset, with its line break.
fn line_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |index| index + 1);
    start..text[offset..].find('\n').map_or(text.len(), |index| offset + index + 1)
}

fn insert_lines(script: &str, at: usize, text: &str) -> String {
    let (before, after) = script.split_at(at);
    format!("{before}{}{text}{after}", if at > 0 && !before.ends_with('\n') { "\n" } else { "" })
}

fn spell(name: &str, value: &str) -> String {
    if value.is_empty() && Known::long(name).is_some_and(|option| !option.needs_value) {
        return format!("--{name}");
    }
    if !value.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'#\\".contains(c)) {
        return format!("--{name}={value}");
    }
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"");
    format!("--{name}=\"{}\"", escaped.replace(|c: char| c.is_control() && c != '\t', " "))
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
    fn getopts_oddities_are_followed() {
        assert_eq!(
            read("#SBATCH -vc2 --tasks=3 -J\n#SBATCH x '' -N2\n"),
            "cpus-per-task=2;job-name=x;ntasks=3;verbose="
        );
        assert_eq!(set("#SBATCH -Hc 2\n", "hold", None), "#SBATCH --cpus-per-task=2\n");
        assert!(options("#SBATCH --nice 5").is_err());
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
        assert_eq!(message("#SBATCH -J\n#SBATCH --hold"), "Line 1: -J needs a value.");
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
        fn a_script_as_people_save_it_asks_for_the_same(
            mark in "\u{feff}?", gap in "[ \t]{1,3}", tail in "[ \t]{0,2}", end in "\n|\r\n|\r|\r\r\n",
        ) {
            let lines = ["#!/bin/sh", &format!("#SBATCH{gap}-J{gap}'é ü'"), "", "# naïve", "#SBATCH --mem=1G", "date"];
            let saved = format!("{mark}{}", lines.map(|line| format!("{line}{tail}{end}")).concat());
            prop_assert_eq!(read(&clean(&saved)), "job-name=é ü;mem=1G");
        }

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
