//! What is known of how a job was submitted.

use portico_api::jobs::Job;
use portico_batch::{
    command_line::{CommandLine, Runs},
    script,
};

#[derive(Default, PartialEq)]
pub struct Origin {
    pub script: Option<String>,
    /// For a job that did not come through Portico, which may have had options beside its script.
    pub is_foreign: bool,
    /// Its words, joined without their quotes.
    pub command_line: Option<String>,
}

impl Origin {
    /// The command line, if the loss of its quotes has done no harm to its options. What `--wrap` had is in the script.
    pub fn trusted_line(&self, job: &Job) -> Option<CommandLine> {
        let whole = self.command_line.as_ref()?;
        let text = match whole.split_once(" --wrap") {
            Some((before, after)) => {
                let commands = self.script.as_ref()?.split_once("--wrap.\n\n")?.1.trim_end();
                format!("{before} {}", after.get(1..)?.strip_prefix(commands)?.trim_start())
            }
            None => whole.clone(),
        };
        let mut line = CommandLine::read(Some(&text).filter(|text| !text.contains(['"', '\'', '\\', '#']))?).ok()?;
        line.options.retain(|(name, value)| *name != "comment" || !value.starts_with(crate::TAG));
        let is_as_recorded = |(name, value): &(&str, String)| match *name {
            "job-name" => *value == job.name,
            "comment" => job.comment.as_ref().is_none_or(|comment| comment == value),
            _ => true,
        };
        if let Runs::Script { arguments, .. } = &mut line.runs {
            // A shell has already expanded them. Beside --wrap, a word that is no option is part of some value.
            *arguments = shlex::try_join(arguments.split_whitespace()).ok().filter(|_| text == *whole)?;
        }
        line.options.iter().all(is_as_recorded).then_some(line)
    }

    /// The script, with the command line's options and arguments written into it.
    pub fn whole_script(&self, job: &Job) -> Option<String> {
        Some(match (self.trusted_line(job), &self.script) {
            (Some(line @ CommandLine { runs: Runs::Script { .. }, .. }), Some(script)) => line.to_script(script),
            (Some(line), Some(text)) => {
                script::set_all(text, line.options.iter().map(|(name, value)| (*name, &**value)))
            }
            (Some(line), None) if matches!(&line.runs, Runs::Commands(commands) if !commands.is_empty()) => {
                line.to_script("")
            }
            (_, script) => script.clone()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(line: &str, name: &str) -> String {
        let script = "#!/bin/sh\n# --wrap.\n\necho \"a b\"\n";
        let origin = Origin { script: Some(script.into()), is_foreign: true, command_line: Some(line.into()) };
        let whole = origin.whole_script(&Job { name: name.into(), ..Job::default() }).unwrap();
        whole.lines().filter(|line| !script.contains(line)).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_command_line_counts_only_where_its_lost_quotes_did_not_matter() {
        assert_eq!(whole("sbatch -c2 job.sh $x*", "job.sh"), "#SBATCH --cpus-per-task=2; set -- '$x*'");
        assert_eq!(
            whole("sbatch -c2 --wrap=echo \"a b\" --mem=9G", "wrap"),
            "#SBATCH --cpus-per-task=2; #SBATCH --mem=9G"
        );
        for line in ["sbatch -J two words job.sh", "sbatch job.sh depth>10", "sbatch --wrap other -c2"] {
            assert_eq!(whole(line, "two words"), "");
        }
    }
}
