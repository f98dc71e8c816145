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
    /// The command line, if the loss of its quotes has plainly done no harm. What `--wrap` had is in the script.
    pub fn trusted_line(&self, job: &Job) -> Option<CommandLine> {
        let text = self.command_line.as_ref()?;
        let text = text.split_once(" --wrap").map_or(&**text, |(options, _)| options);
        let mut line =
            CommandLine::read(Some(text).filter(|text| !text.contains(['"', '\'', '\\', '#', '$', ';', '\n']))?)
                .ok()?;
        line.options.retain(|(name, value)| *name != "comment" || !value.starts_with(crate::TAG));
        let is_as_recorded = |(name, value): &(&str, String)| match *name {
            "job-name" => *value == job.name,
            "comment" => job.comment.as_ref().is_none_or(|comment| comment == value),
            _ => true,
        };
        let is_wrapped = Some(text) != self.command_line.as_deref();
        let has_stray_word = is_wrapped && matches!(line.runs, Runs::Script { .. });
        (line.options.iter().all(is_as_recorded) && !has_stray_word).then_some(line)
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
        let origin =
            Origin { script: Some("#!/bin/sh\nrun\n".into()), is_foreign: true, command_line: Some(line.into()) };
        origin.whole_script(&Job { name: name.into(), ..Job::default() }).unwrap()
    }

    #[test]
    fn a_command_line_counts_only_where_its_lost_quotes_did_not_matter() {
        assert_eq!(whole("sbatch -c2 job.sh 5", "job.sh"), "#!/bin/sh\n#SBATCH --cpus-per-task=2\n\nset -- 5\n\nrun\n");
        assert_eq!(whole("sbatch -c2 --wrap echo \"a b\"", "wrap"), "#!/bin/sh\n#SBATCH --cpus-per-task=2\nrun\n");
        assert_eq!(whole("sbatch -J two words job.sh", "two words"), "#!/bin/sh\nrun\n");
    }
}
