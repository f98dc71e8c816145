//! The lines of a script that load modules and activate an environment. Only plain, unindented ones are the form's.

use std::ops::Range;

use super::{FIRST_LINE, begin_with, insert_lines, lines, with_first_line};
use crate::{Field, Finding, Fix};

/// `conda` is a shell function, which a job does not inherit.
const CONDA_HOOK: &str = r#"eval "$("${CONDA_EXE:-conda}" shell.bash hook)""#;
const PURGE: &str = "module purge\n";
const MOST_MODULES: usize = 200;
/// After `ml`, any other word is a module to load.
const LMOD_COMMANDS: &str = "av avail available category d del delete describe disable display erase help is-avail is-loaded key \
    keyword li list mcc overview ov purge r refresh remove reset restore rm s save savelist show sl spider swap sw switch \
    try-add try-load unload unuse update use whatis";

pub fn is_module_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "/._+-@:".contains(c))
}

/// The names that a line loads, each with its place in the script.
fn loaded_by(offset: usize, line: &str) -> Option<Vec<(Range<usize>, &str)>> {
    let command = line.split(" #").next().filter(|_| line.starts_with('m'))?;
    let names = match &command.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        ["module" | "ml", "load" | "add", names @ ..] => names.to_vec(),
        ["ml", names @ ..]
            if names.first().is_some_and(|first| LMOD_COMMANDS.split(' ').all(|command| command != *first)) =>
        {
            names.to_vec()
        }
        _ => return None,
    };
    let start_of = |name: &str| offset + (name.as_ptr().addr() - line.as_ptr().addr());
    let placed = names.iter().map(|name| (start_of(name)..start_of(name) + name.len(), *name));
    (!names.is_empty() && names.iter().all(|name| is_module_name(name))).then(|| placed.collect())
}

fn placed_modules(script: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    lines(script).filter_map(|(offset, line)| loaded_by(offset, line)).flatten().take(MOST_MODULES)
}

pub fn modules(script: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for (_, name) in placed_modules(script) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    names
}

/// The last of the first lines in a row that load modules.
fn last_load(script: &str) -> Option<(usize, &str)> {
    let loads = |(offset, line): &(usize, &str)| loaded_by(*offset, line).is_some();
    lines(script).skip_while(|line| !loads(line)).take_while(loads).last()
}

/// It takes the place of another version of itself.
pub fn add_module(script: &str, name: &str) -> String {
    let stem = |name: &str| name.rsplit_once('/').map_or(name, |(stem, _)| stem).to_owned();
    if !is_module_name(name) || modules(script).contains(&name) {
        return script.to_owned();
    }
    if let Some((_, other)) = placed_modules(script).find(|(_, other)| stem(other) == stem(name)) {
        return replace_module(script, other, name);
    }
    if let Some((span, _)) = last_load(script).and_then(|(offset, line)| loaded_by(offset, line)?.pop()) {
        return format!("{} {name}{}", &script[..span.end], &script[span.end..]);
    }
    match lines(script).find(|(_, line)| line.trim_end() == PURGE.trim_end()) {
        Some((offset, line)) => insert_lines(script, offset + line.len(), &format!("module load {name}\n")),
        None => begin_with(script, &format!("{PURGE}module load {name}")),
    }
}

pub fn replace_module(script: &str, old: &str, new: &str) -> String {
    let mut edited = script.to_owned();
    let spans: Vec<_> = placed_modules(script).filter(|(_, name)| *name == old).map(|(span, _)| span).collect();
    spans.into_iter().rev().for_each(|span| edited.replace_range(span, new));
    edited
}

/// The purge goes with the last module.
pub fn remove_module(script: &str, name: &str) -> String {
    let mut edited = script.to_owned();
    loop {
        let holder = lines(&edited).find_map(|(offset, line)| {
            let names = loaded_by(offset, line)?;
            let span = names.iter().find(|(_, found)| *found == name)?.0.clone();
            Some(if names.len() > 1 { (span.start - 1..span.end, false) } else { (offset..offset + line.len(), true) })
        });
        let Some((mut span, is_line)) = holder else { return edited };
        if is_line && placed_modules(&edited).count() == 1 && edited[..span.start].ends_with(&format!("\n{PURGE}")) {
            span.start -= PURGE.len();
        }
        edited =
            if is_line { without_lines(&edited, span) } else { [&edited[..span.start], &edited[span.end..]].concat() };
    }
}

/// It leaves no two blank lines in a row.
fn without_lines(script: &str, span: Range<usize>) -> String {
    let (before, after) = (&script[..span.start], &script[span.end..]);
    let is_doubled = before.ends_with("\n\n") && (after.starts_with('\n') || after.is_empty());
    [&before[..before.len() - usize::from(is_doubled)], after].concat()
}

/// For a script whose shell is known not to have `module`, unless it sets that up for itself.
pub fn lacks_module_command(script: &str) -> Option<Finding> {
    let (first, _) = placed_modules(script).next()?;
    if lines(&script[..first.start]).any(|(_, line)| line.starts_with("source ") || line.starts_with(". ")) {
        return None;
    }
    let fix = Fix::rewriting(format!("Use {FIRST_LINE}"), script, &with_first_line(script, FIRST_LINE));
    let finding = Finding::at(script, 0, "this shell may not have the module command. A login shell does.");
    Some(Finding { field: Field::Modules, ..finding.with_fix(fix) })
}

pub fn lacks_conda_hook(script: &str) -> Option<Finding> {
    let (line, _) = Environment::Conda.find(script)?;
    let is_set_up =
        |(_, line): (_, &str)| ["source ", ". ", "eval "].iter().any(|start| line.trim_start().starts_with(start));
    if lines(&script[..line.start]).any(is_set_up) {
        return None;
    }
    let fix =
        Fix::rewriting("Set conda up first", script, &insert_lines(script, line.start, &format!("{CONDA_HOOK}\n")));
    let finding =
        Finding::at(script, line.start, "conda activate often fails in a job, whose shell has not set conda up.");
    Some(Finding { field: Field::Modules, ..finding.with_fix(fix) })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Environment {
    Conda,
    Virtual,
}

impl Environment {
    /// Its line, and its name or folder.
    fn find(self, script: &str) -> Option<(Range<usize>, String)> {
        lines(script).filter(|(_, line)| line.contains("activate") && !line.starts_with([' ', '\t'])).find_map(
            |(at, line)| {
                let words = shlex::split(line)?;
                let words: Vec<_> = words.iter().map(String::as_str).collect();
                let name = match (self, words.strip_suffix(&["||", "exit"]).unwrap_or(&words)) {
                    (Self::Conda, ["conda", "activate", name]) => name,
                    (Self::Virtual, ["source" | ".", path]) => path.strip_suffix("/bin/activate")?,
                    _ => return None,
                };
                Some((at..at + line.len(), name.to_owned()))
            },
        )
    }

    pub fn name(self, script: &str) -> Option<String> {
        self.find(script).map(|(_, name)| name)
    }

    /// After the modules, one of which may provide conda or Python. No name removes it.
    pub fn set(self, script: &str, name: &str) -> Result<String, String> {
        if name.starts_with('-') || name.contains(char::is_control) {
            return Err(format!("“{name}” is not the name or the folder of an environment."));
        }
        let folder = name.trim_end_matches("/bin/activate").trim_end_matches('/');
        let line = match self {
            Self::Conda => format!("conda activate {} || exit\n", quote(name)),
            Self::Virtual => format!("source {} || exit\n", quote(&format!("{folder}/bin/activate"))),
        };
        let hook = if self == Self::Conda { format!("{CONDA_HOOK}\n") } else { String::new() };
        Ok(match (self.find(script), last_load(script)) {
            (Some((_, old)), _) if old == name => script.to_owned(),
            (Some((span, _)), _) if name.is_empty() => {
                let start = script[..span.start].strip_suffix(&hook).map_or(span.start, str::len);
                without_lines(script, start..span.end)
            }
            (Some((span, _)), _) => [&script[..span.start], &line, &script[span.end..]].concat(),
            (None, _) if name.is_empty() => script.to_owned(),
            (None, Some((offset, load))) => insert_lines(script, offset + load.len(), &(hook + &line)),
            (None, None) => begin_with(script, (hook + &line).trim_end()),
        })
    }
}

/// A leading `~` or variable is left for the shell, since that is what someone who types `$SCRATCH/env` means.
fn quote(path: &str) -> String {
    let (first, rest) = path.split_at(path.find('/').map_or(path.len(), |slash| slash + 1));
    let name = first.trim_end_matches('/');
    let variable = name.strip_prefix("${").and_then(|name| name.strip_suffix('}')).or(name.strip_prefix('$'));
    let is_variable = variable.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let (kept, rest) = if name == "~" || is_variable { (first, rest) } else { ("", path) };
    kept.to_owned() + &if rest.is_empty() { "".into() } else { shlex::try_quote(rest).unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BARE: &str = "#!/bin/bash -l\n#SBATCH -c 2\n\n# Train.\nrun\n";

    #[test]
    fn modules_come_after_a_purge_and_go_without_a_trace() {
        let script =
            ["CUDA/11.8", "Python", "CUDA/12.4"].iter().fold(BARE.to_owned(), |text, name| add_module(&text, name));
        assert_eq!(
            script,
            "#!/bin/bash -l\n#SBATCH -c 2\n\nmodule purge\nmodule load CUDA/12.4 Python\n\n# Train.\nrun\n"
        );
        assert_eq!(remove_module(&remove_module(&script, "CUDA/12.4"), "Python"), BARE);
        assert_eq!(add_module(BARE, "x; rm y"), BARE);
    }

    #[test]
    fn a_scripts_own_way_of_loading_is_kept() {
        let script = "#!/bin/bash\nml add a  b # why\nmodule load $X\nmodule load e\u{a0}f\n  module load c\n";
        assert_eq!(modules(script), ["a", "b"]);
        assert_eq!(add_module(script, "d"), script.replace("  b #", "  b d #"));
        assert_eq!(modules("ml purge\nml spider a\nml -b\nml GCC c/1\nml\n"), ["GCC", "c/1"]);
    }

    #[test]
    fn an_environment_is_activated_after_the_modules() {
        let loaded = add_module(BARE, "Miniforge");
        let script = Environment::Conda.set(&loaded, "torch").unwrap();
        assert!(script.contains(&format!("load Miniforge\n{CONDA_HOOK}\nconda activate torch || exit\n\n# Train")));
        assert_eq!(Environment::Conda.set(&script, "").unwrap(), loaded);
        let bare = script.replace(&format!("{CONDA_HOOK}\n"), "");
        assert_eq!(
            (lacks_conda_hook(&bare).unwrap().fix.unwrap().apply(&bare), lacks_conda_hook(&script)),
            (script, None)
        );
    }

    #[test]
    fn a_folders_name_stays_text() {
        let line = |name| Environment::Virtual.set("", name).unwrap().trim().to_owned();
        assert_eq!(line("~/my env/"), "source ~/'my env/bin/activate' || exit");
        assert_eq!(line("$SCRATCH/env"), "source $SCRATCH/env/bin/activate || exit");
        assert_eq!(line("$(id)/env"), "source '$(id)/env/bin/activate' || exit");
    }
}
