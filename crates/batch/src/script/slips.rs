//! The classic mistakes in a script, each with its line and, where one is sure to be right, a fix.

use super::{
    FIRST_LINE, Header, MARKER, arguments::Directive, header, interpreter, line_around, lines, software,
    with_first_line,
};
use crate::{Field, Finding, Fix, duration::Minutes, options::Known, words::list};

pub const DASHES: [char; 5] = ['‐', '‑', '–', '—', '−'];
const QUOTES: [(char, char); 5] = [('“', '"'), ('”', '"'), ('„', '"'), ('‘', '\''), ('’', '\'')];
const SPACES: [char; 3] = ['\u{a0}', '\u{202f}', '\u{2009}'];
/// What Slurm puts in an output file's name in place of each variable.
const PATTERNS: [(&str, &str); 7] = [
    ("SLURM_ARRAY_JOB_ID", "%A"),
    ("SLURM_ARRAY_TASK_ID", "%a"),
    ("SLURM_JOB_NAME", "%x"),
    ("SLURM_JOB_ID", "%j"),
    ("SLURM_JOBID", "%j"),
    ("USERNAME", "%u"),
    ("USER", "%u"),
];
const MOST_OF_A_KIND: usize = 3;

/// What sbatch refuses before it reads any directive.
pub fn fatal(script: &str) -> Option<Finding> {
    if script.len() > super::MAX_BYTES {
        return Some(Finding::new(Field::Script, "The script is larger than 4 MB, the most that Slurm takes."));
    }
    if script.contains('\0') {
        return Some(Finding::new(Field::Script, "The script holds NUL bytes. Save it as UTF-8 text."));
    }
    if script.starts_with("#!") {
        return None;
    }
    let fix = match script.trim_start() {
        trimmed if trimmed.starts_with("#!") => Fix::rewriting("Move it to the start", script, trimmed),
        _ => Fix::rewriting(format!("Add {FIRST_LINE}"), script, &with_first_line(script, FIRST_LINE)),
    };
    let message = format!("The first line must name the interpreter, as in {FIRST_LINE}.");
    Some(Finding { line: Some(1), ..Finding::new(Field::Script, message).with_fix(fix) })
}

/// Text from a web page is the likelier cause than what the reader stumbled on.
pub(super) fn unreadable(script: &str, offset: usize, what: String) -> Finding {
    typographic(script, offset).unwrap_or_else(|| Finding::at(script, offset, what))
}

fn typographic(script: &str, offset: usize) -> Option<Finding> {
    let line = &script[line_around(script, offset)];
    let cause = if line.contains(SPACES) {
        "a no-break space"
    } else if line.split_whitespace().any(|word| word.trim_start_matches('-').starts_with(DASHES)) {
        "a typographic dash"
    } else {
        line.contains(QUOTES.map(|(quote, _)| quote)).then_some("typographic quotes")?
    };
    let (head, rest) = script.split_at(header::end(script));
    let plain = lines(head).map(|(_, line)| if line.starts_with(MARKER) { in_plain_text(line) } else { line.into() });
    let fix = Fix::rewriting("Use plain characters", script, &(plain.collect::<String>() + rest));
    let message = format!("it has {cause}, as from a web page, which sbatch does not take for the plain kind.");
    Some(Finding::at(script, offset, message).with_fix(fix))
}

fn in_plain_text(line: &str) -> String {
    let line = QUOTES.iter().fold(line.replace(SPACES, " "), |line, (from, to)| line.replace(*from, &to.to_string()));
    let word = |word: &str| {
        let name = word.trim_start_matches(|c| c == '-' || DASHES.contains(&c));
        if !word[..word.len() - name.len()].contains(DASHES) {
            return word.to_owned();
        }
        // One long dash often stands for two hyphens.
        let (name, value) = name.split_at(name.find('=').unwrap_or(name.len()));
        let name = name.replace(DASHES, "-");
        let is_long = name.trim().len() > 1 && (Known::long(name.trim()).is_some() || !value.is_empty());
        format!("{}{name}{value}", if is_long { "--" } else { "-" })
    };
    line.split_inclusive([' ', '\t']).map(word).collect()
}

/// What sbatch takes without a word, or may take at some site, though it is hardly what was meant.
pub fn doubts(script: &str, header: &Header, home: &str) -> Vec<Finding> {
    let directives = || header.parts.iter().flatten();
    let curled = directives().filter(|found| found.value.starts_with(QUOTES.map(|(quote, _)| quote)));
    let unexpanded = directives().filter_map(|found| {
        let is_of_comment = found.name == "comment";
        let mark = if found.value.starts_with('~') { "~" } else { found.value.contains('$').then_some("variables")? };
        (!is_of_comment).then_some((found, mark))
    });
    let unexpanded = unexpanded.take(MOST_OF_A_KIND).map(|(found, mark)| {
        let fix = expanded(found.name, &found.value, home).map(|value| Fix::setting("Spell it out", found.name, value));
        let message = format!("sbatch does not expand {mark}, so --{} is taken as it is written.", found.name);
        Finding::at(script, found.span.start, message).with_fix(fix.filter(|_| header.parts.len() == 1))
    });
    let unknown = header.unknown.iter().take(MOST_OF_A_KIND).map(|word| unknown(script, &word.text, word.span.clone()));
    let curled = curled.take(1).filter_map(|found| typographic(script, found.span.start));
    let of_lines = [ignored(script), foreign(script), without_module(script), software::lacks_conda_hook(script)];
    let units =
        directives().filter_map(|found| doubtful_unit(script, found, header.parts.len() == 1)).take(MOST_OF_A_KIND);
    unknown.chain(unexpanded).chain(curled).chain(units).chain(of_lines.into_iter().flatten()).collect()
}

/// `--mem=32` is seldom meant as megabytes, and `--time=24:00` not always as minutes.
fn doubtful_unit(script: &str, found: &Directive, may_fix: bool) -> Option<Finding> {
    let (name, value) = (found.name, &found.value);
    let (reading, likely, written) = match (name, value.split_once(':')) {
        ("mem" | "mem-per-cpu" | "mem-per-gpu", _) => {
            let size = value.parse::<u64>().ok().filter(|size| (1..=256).contains(size))?;
            ("megabytes", format!("{size} GB"), format!("{size}G"))
        }
        ("time", Some((first, "00"))) => {
            let hours = first.parse::<u32>().ok().filter(|hours| (1..1000).contains(hours))?;
            ("minutes", Minutes(hours * 60).to_string(), format!("{value}:00"))
        }
        _ => return None,
    };
    let finding = Finding::at(script, found.span.start, format!("sbatch reads --{name}={value} as {reading}."));
    let fix = may_fix.then(|| Fix::setting(format!("Use {likely}"), name, written));
    Some(Finding { is_note: name == "time", ..finding.with_fix(fix) })
}

fn expanded(option: &str, value: &str, home: &str) -> Option<String> {
    let value = match value.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("$HOME{rest}"),
        Some(_) => return None,
        None => value.to_owned(),
    };
    let mut pieces = value.split('$');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None => piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len())),
        };
        let pattern = PATTERNS.iter().find(|(known, _)| *known == name && ["output", "error"].contains(&option));
        let of_home = (name == "HOME" && !home.is_empty()).then_some(home);
        text += &(of_home.or(pattern.map(|(_, pattern)| *pattern))?.to_owned() + rest);
    }
    Some(text)
}

fn unknown(script: &str, word: &str, span: std::ops::Range<usize>) -> Finding {
    let written = word.split('=').next().unwrap_or_default();
    if written.contains(DASHES)
        && let Some(finding) = typographic(script, span.start)
    {
        return finding;
    }
    let name = written.trim_start_matches('-');
    let candidates: Vec<_> = Known::starting_with(name).map(|option| format!("--{}", option.name)).collect();
    if written.starts_with("--") && candidates.len() > 1 {
        return Finding::at(script, span.start, format!("{written} is the start of {}.", list(candidates)));
    }
    let fix = Known::nearest(name).filter(|_| script[span.start..].starts_with(written)).map(|meant| {
        let mended = format!("{}--{meant}{}", &script[..span.start], &script[span.start + written.len()..]);
        Fix::rewriting(format!("Use --{meant}"), script, &mended)
    });
    Finding::at(script, span.start, format!("sbatch has no option {written}, unless this site has added it."))
        .with_fix(fix)
}

/// Directives that come too late, or that sbatch takes for comments.
fn ignored(script: &str) -> Option<Finding> {
    let end = header::end(script);
    // A script may write another one, whose directives are not its own.
    let own = script[end..].find("<<").or(script[end..].find("\n#!")).map_or(script.len(), |at| end + at);
    let arguments = |offset: usize, line: &str| {
        let (marker, rest) = line.trim_start().split_at_checked(MARKER.len())?;
        let is_meant = marker.eq_ignore_ascii_case(MARKER) && rest.trim_start().starts_with('-') && offset < own;
        (is_meant && (offset >= end || !line.starts_with(MARKER))).then(|| format!("{MARKER}{}\n", rest.trim_end()))
    };
    let (offset, line) = lines(script).find(|(offset, line)| arguments(*offset, line).is_some())?;
    let why = match () {
        () if offset >= end => "it comes after the first command",
        () if line.starts_with('#') => "it is not in capitals",
        () => "it does not start in the first column",
    };
    let (mut head, mut late, mut body) = (String::new(), String::new(), String::new());
    for (offset, line) in lines(script) {
        match (arguments(offset, line), offset < end) {
            (Some(mended), true) => head += &mended,
            (Some(mended), false) => late += &mended,
            (None, true) => head += line,
            (None, false) => body += line,
        }
    }
    let last = lines(&head).filter(|(offset, line)| line.starts_with(MARKER) || *offset == 0).last();
    head.insert_str(last.map_or(0, |(offset, line)| offset + line.len()), &late);
    let fix = Fix::rewriting("Make it count", script, &(head + &body));
    Some(Finding::at(script, offset, format!("sbatch ignores this directive, because {why}.")).with_fix(fix))
}

fn foreign(script: &str) -> Option<Finding> {
    let marker_of = |line: &str| ["#PBS", "#BSUB", "#SLURM"].into_iter().find(|marker| line.starts_with(marker));
    let (offset, marker) = lines(&script[..header::end(script)]).find_map(|(at, line)| Some((at, marker_of(line)?)))?;
    Some(Finding::at(script, offset, format!("sbatch may also follow {marker} lines, which Portico does not check.")))
}

fn without_module(script: &str) -> Option<Finding> {
    let is_plain_sh = interpreter(script).is_some_and(|(name, is_login)| ["sh", "dash"].contains(&name) && !is_login);
    is_plain_sh.then(|| software::lacks_module_command(script)).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first finding, and the script once its fix is applied.
    fn found(script: &str) -> (String, String) {
        let finding = fatal(script).unwrap_or_else(|| match Header::read(script) {
            Ok(header) => doubts(script, &header, "/home/ada").remove(0),
            Err(finding) => finding,
        });
        (finding.message, finding.fix.map(|fix| fix.apply(script)).unwrap_or_default())
    }

    #[test]
    fn an_ignored_directive_is_made_to_count() {
        let (message, mended) = found("#!/bin/sh\n#SBATCH -c2\n# go\ncd x\n#SBATCH -t 5\nrun\n  #sbatch -N2");
        assert_eq!(message, "Line 5: sbatch ignores this directive, because it comes after the first command.");
        assert_eq!(mended, "#!/bin/sh\n#SBATCH -c2\n#SBATCH -t 5\n#SBATCH -N2\n# go\ncd x\nrun\n");
        assert!(found("#!/bin/sh\n #SBATCH -c2\n").0.ends_with("does not start in the first column."));
    }

    #[test]
    fn what_is_left_out_on_purpose_is_no_slip() {
        let script = "#!/bin/sh\n##SBATCH -c2\n# SBATCH -c3\n#SBATCH -J it’s–ok\ncat >inner <<END\n#SBATCH -c4\nEND\n";
        assert_eq!(doubts(script, &Header::read(script).unwrap(), ""), []);
    }

    #[test]
    fn variables_and_tildes_are_spelled_out_where_slurm_has_a_way() {
        let (message, mended) = found("#!/bin/sh\n#SBATCH -o ~/logs/${USER}-$SLURM_JOB_ID.out\n");
        assert_eq!(message, "Line 2: sbatch does not expand ~, so --output is taken as it is written.");
        assert_eq!(mended, "#!/bin/sh\n#SBATCH --output=/home/ada/logs/%u-%j.out\n");
        assert_eq!(found("#!/bin/sh\n#SBATCH -J $NAME\n").1, "");
    }

    #[test]
    fn a_unit_that_was_hardly_meant_is_pointed_out() {
        assert_eq!(
            found("#!/bin/sh\n#SBATCH --mem=32\n"),
            ("Line 2: sbatch reads --mem=32 as megabytes.".into(), "#!/bin/sh\n#SBATCH --mem=32G\n".into())
        );
        assert_eq!(found("#!/bin/sh\n#SBATCH --time=24:00\n").1, "#!/bin/sh\n#SBATCH --time=24:00:00\n");
        let script = "#!/bin/sh\n#SBATCH --mem=4000 -t 1-12:00 --mem-per-gpu=0\n";
        assert_eq!(doubts(script, &Header::read(script).unwrap(), ""), []);
    }

    #[test]
    fn text_from_a_web_page_is_made_plain() {
        let (message, mended) =
            found("#!/bin/sh\n#SBATCH –mem=1G –c2 --job-name=“a b”\n#SBATCH\u{a0}-–time 5\necho “x”\n");
        assert!(message.starts_with("Line 2: it has a typographic dash"));
        assert_eq!(mended, "#!/bin/sh\n#SBATCH --mem=1G -c2 --job-name=\"a b\"\n#SBATCH --time 5\necho “x”\n");
        assert!(found("#!/bin/sh\n#SBATCH -J ‘a’\n").0.contains("typographic quotes"));
    }

    #[test]
    fn a_missing_first_line_and_a_mistyped_option_are_mended() {
        assert_eq!([found("date\n").1, found("\n #!/bin/sh\n").1], ["#!/bin/bash -l\ndate\n", "#!/bin/sh\n"]);
        assert_eq!(found("#!/bin/sh\n#SBATCH --partiton gpu\n").1, "#!/bin/sh\n#SBATCH --partition gpu\n");
        assert_eq!(
            found("#!/bin/sh\n#SBATCH --cpus=2\n").0,
            "Line 2: --cpus is the start of --cpus-per-gpu and --cpus-per-task."
        );
        assert_eq!(found("#!/bin/sh\nmodule load x\n").1, "#!/bin/bash -l\nmodule load x\n");
    }
}
