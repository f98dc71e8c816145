//! What a job waits for, such as `afterok:12:13,singleton`.

/// Each kind, with the words that complete "when job 12 …".
pub const KINDS: [(&str, &str); 6] = [
    ("afterok", "has succeeded"),
    ("afterany", "has ended"),
    ("afternotok", "has failed"),
    ("after", "has started"),
    ("aftercorr", "has finished the matching task"),
    ("afterburstbuffer", "has ended and staged out"),
];

#[derive(Debug, PartialEq)]
pub struct Condition<'a> {
    /// Empty for `singleton`, which waits for the user's other jobs of the same name.
    pub job: &'a str,
    kind: &'static str,
    pub words: &'static str,
    /// Slurm has found that it can no longer come true.
    pub has_failed: bool,
}

impl Condition<'_> {
    /// Whether a job that has ended, well or not, meets it.
    pub fn allows(&self, went_well: bool) -> bool {
        self.kind != if went_well { "afternotok" } else { "afterok" }
    }
}

/// As `--dependency` takes them, or as squeue prints those that are left.
pub fn parse(text: &str) -> Option<Vec<Condition<'_>>> {
    let mut conditions = Vec::new();
    for entry in text.split([',', '?']) {
        let (entry, state) = entry.split_once('(').unwrap_or((entry, ""));
        let has_failed = state.starts_with("failed");
        if entry.eq_ignore_ascii_case("singleton") {
            conditions.push(Condition { job: "", kind: "singleton", words: "", has_failed });
            continue;
        }
        let (kind, jobs) = entry.split_once(':').unwrap_or(("afterany", entry));
        let (kind, words) = KINDS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(kind))?;
        for job in jobs.split(':') {
            let is_id = job.starts_with(|c: char| c.is_ascii_digit())
                && job.chars().all(|c| c.is_ascii_digit() || "_*+".contains(c));
            let job = job.split('+').next().filter(|_| is_id)?.trim_end_matches("_*");
            conditions.push(Condition { job, kind, words, has_failed });
        }
    }
    Some(conditions)
}

/// Completes "It starts when …".
pub fn in_words(text: &str) -> Option<String> {
    const MOST_NAMED: usize = 4;
    let conditions = parse(text)?;
    let say = |condition: &Condition| match condition.job {
        "" => "your other jobs of this name have ended".to_owned(),
        job => format!("job {job} {}", condition.words),
    };
    let more = conditions.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    let parts: Vec<_> = conditions.iter().take(MOST_NAMED).map(say).chain(more).collect();
    Some(parts.join(if text.contains('?') { " or " } else { " and " }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_put_in_words() {
        assert_eq!(in_words("afterok:12:13_4").unwrap(), "job 12 has succeeded and job 13_4 has succeeded");
        assert_eq!(in_words("after:1+5(unfulfilled)?7").unwrap(), "job 1 has started or job 7 has ended");
        assert!(parse("afterok:22783211_*(failed)").unwrap()[0].has_failed);
        assert!(["", "afterok", "afterok:", "ok:1", "afterok:$JOB"].iter().all(|text| parse(text).is_none()));
    }
}
