//! An `sbatch`, `srun` or `salloc` command line, turned into a script that asks for the same.

use crate::script::{
    self, FIRST_LINE,
    arguments::{Argument, Quoting, Word, next_argument, words},
    slips::DASHES,
};

/// srun's own options that can have their value in the next word.
const OF_SRUN: [&str; 9] =
    ["--mpi", "--cpu-bind", "--cpu_bind", "--jobid", "--prolog", "--epilog", "--task-prolog", "--task-epilog", "-r"];
const MOST_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub struct CommandLine {
    pub options: Vec<(&'static str, String)>,
    /// Options that Portico does not know, as they were written.
    unknown: Vec<String>,
    pub runs: Runs,
}

#[derive(Debug, PartialEq)]
pub enum Runs {
    Commands(String),
    /// The arguments are as they were written.
    Script {
        path: String,
        arguments: String,
    },
    /// With `--pty`, or salloc alone.
    Shell,
}

impl CommandLine {
    /// The error is a sentence for the user.
    pub fn read(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err("That is too long for a command line.".to_owned());
        }
        let text = script::clean(text).replace("\\\n", " ").replace('\u{a0}', " ");
        let text = text.trim().trim_start_matches(['$', '%', '>', ' ']);
        let unclosed = |quote| format!("A {quote} is never closed.");
        let mut words = words(text, 0, Quoting::Shell).map_err(unclosed)?.into_iter().peekable();
        let program = words.next().map(|word| word.text).unwrap_or_default();
        let program = program.rsplit('/').next().unwrap_or_default();
        if !["sbatch", "srun", "salloc"].contains(&program) {
            return Err("The line must start with sbatch, srun or salloc.".to_owned());
        }
        // What follows srun's own options goes into the script as it is. What follows sbatch's would run at another time.
        let is_operator = |word: Word| {
            !text[word.span.clone()].contains(['"', '\'', '\\']) && word.text.contains([';', '|', '&', '<', '>', '`'])
        };
        let follows_line = |word: &Word| text[..word.span.start].trim_end_matches([' ', '\t']).ends_with('\n');
        if program == "sbatch" && words.clone().any(|word| follows_line(&word) || is_operator(word)) {
            return Err("Paste one sbatch command, without pipes, redirections or further lines.".to_owned());
        }
        let (mut options, mut unknown, mut first) = (Vec::new(), Vec::new(), None);
        while let Some(argument) = next_argument(&mut words, |_, _| true) {
            match argument {
                Argument::Options(found) => options.extend(found.into_iter().map(|found| (found.name, found.value))),
                Argument::Unknown(word) => {
                    let value = words.next_if(|_| OF_SRUN.contains(&word.text.as_str()));
                    unknown.push(text[word.span.start..value.unwrap_or(word).span.end].to_owned());
                }
                Argument::LacksValue(word) => return Err(format!("{} needs a value.", word.text)),
                Argument::Positional(word) if word.text.starts_with(DASHES) => {
                    return Err(format!("{} starts with a typographic dash. Type - instead.", word.text));
                }
                Argument::Positional(word) => {
                    first = if word.text == "--" { words.next() } else { Some(word) };
                    break;
                }
            }
        }
        let wrapped = options.iter().position(|(name, _)| *name == "wrap").map(|at| options.remove(at).1);
        options.retain(|(name, _)| *name != "parsable");
        let runs = match (program, first) {
            _ if unknown.iter().any(|option| option.starts_with("--pty")) => Runs::Shell,
            ("sbatch", Some(file)) => {
                Runs::Script { path: file.text, arguments: text[file.span.end..].trim().to_owned() }
            }
            ("sbatch", None) => Runs::Commands(wrapped.unwrap_or_default()),
            ("salloc", None) => Runs::Shell,
            ("salloc", Some(word)) => Runs::Commands(text[word.span.start..].to_owned()),
            (_, None) => return Err("srun needs a command to run.".to_owned()),
            (_, Some(word)) => {
                let own: String = unknown.drain(..).map(|option| option + " ").collect();
                Runs::Commands(format!("srun {own}{}", &text[word.span.start..]))
            }
        };
        Ok(Self { options, unknown, runs })
    }

    /// `file` is the text of the script that the line names, if it names one. The line's options win, as with sbatch.
    pub fn to_script(&self, file: &str) -> String {
        let script = match &self.runs {
            Runs::Commands(commands) => format!("{FIRST_LINE}\n\n{commands}\n"),
            Runs::Script { arguments, .. } if !arguments.is_empty() && script::is_for_shell(file) => {
                script::begin_with(file, &format!("set -- {arguments}"))
            }
            Runs::Script { .. } => file.to_owned(),
            Runs::Shell => format!("{FIRST_LINE}\n\n"),
        };
        // On the command line, one way of asking for memory displaces the script's other.
        let of_memory = crate::Field::Memory.options();
        let displaced = of_memory.iter().filter(|_| self.options.iter().any(|(name, _)| of_memory.contains(name)));
        let script = displaced.fold(script, |text, name| script::set(&text, name, None));
        let script = script::set_all(&script, self.options.iter().map(|(name, value)| (*name, value.as_str())));
        let kept = self.unknown.iter().filter(|_| self.runs != Runs::Shell).map(|option| format!("\n#SBATCH {option}"));
        match script.split_once('\n') {
            Some((first, rest)) => format!("{first}{}\n{rest}", kept.collect::<String>()),
            None => script,
        }
    }

    /// What [`Self::to_script`] cannot carry over.
    pub fn caveat(&self, file: &str) -> Option<String> {
        match &self.runs {
            Runs::Script { arguments, .. } if !arguments.is_empty() && !script::is_for_shell(file) => {
                Some(format!("The script is not a shell's, so its arguments ({arguments}) are left out."))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn script(line: &str, file: &str) -> String {
        CommandLine::read(line).unwrap().to_script(file)
    }

    #[test]
    fn sruns_resources_become_directives_and_the_rest_stays_as_typed() {
        assert_eq!(
            script("$ srun -n4 --mpi pmix \\\n  -J 'a\\b' -l python -c 'print(1)' | tee x", ""),
            "#!/bin/bash -l\n#SBATCH --ntasks=4\n#SBATCH --job-name=\"a\\\\b\"\n\nsrun --mpi pmix -l python -c 'print(1)' | tee x\n"
        );
    }

    #[test]
    fn sbatchs_options_win_over_its_script_and_its_arguments_are_kept() {
        assert_eq!(
            script(
                "sbatch -t 9 --mem=2G --site=x job.sh 'a b' 2",
                "#!/bin/sh\n#SBATCH -t 1 --mem-per-cpu=1G\nrun $1\n"
            ),
            "#!/bin/sh\n#SBATCH --site=x\n#SBATCH --time=9 \n#SBATCH --mem=2G\n\nset -- 'a b' 2\n\nrun $1\n"
        );
        assert_eq!(
            script(r#"sbatch --exclusive --wrap="echo \"\n\"""#, ""),
            "#!/bin/bash -l\n#SBATCH --exclusive\n\necho \"\\n\"\n"
        );
    }

    #[test]
    fn a_line_that_wants_a_terminal_is_told_apart() {
        assert!(
            ["srun -p gpu --pty bash -i", "salloc -N2"]
                .iter()
                .all(|line| CommandLine::read(line).unwrap().runs == Runs::Shell)
        );
        assert!(
            ["ls", "srun -n 2", "sbatch -t", "sbatch 'a", "sbatch a.sh >id", "sbatch a.sh\nsbatch b.sh"]
                .iter()
                .all(|line| CommandLine::read(line).is_err())
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_line_gives_a_script_or_a_sentence(line in "(sbatch|srun)( (-[cJv]|--wrap|--x|--|[é'\"\\\\#\n=a-]{1,4})){0,6}") {
            match CommandLine::read(&line) {
                Ok(read) => prop_assert!(read.to_script("#!/bin/sh\n").starts_with("#!")),
                Err(sentence) => prop_assert!(sentence.ends_with('.')),
            }
        }
    }
}
