//! The limits checker. The browser, the API and app launches all ask it the same question: could this job ever run?
//!
//! It refuses only what is certain. Where the answer depends on which nodes Slurm picks, it warns.

mod access;
mod demand;
mod fixes;
mod limits;

pub use access::{place_of, places};
pub use limits::Ceilings;
pub(crate) use {demand::Demand, limits::running_jobs_allowed};

use crate::{
    Field, Finding, Options, Request, Verdict,
    policy::{Place, Policy},
    script,
};

/// Checks a whole script, as it would be given to sbatch after [`script::clean`].
pub fn check_script(text: &str, policy: &Policy) -> Verdict {
    match readable(text).and_then(|()| script::options(text)) {
        Ok(options) => check(&options, policy),
        Err(problem) => problem.into(),
    }
}

fn readable(text: &str) -> Result<(), Finding> {
    let problem = if text.len() > script::MAX_BYTES {
        "The script is larger than 4 MB, the most that Slurm takes."
    } else if text.contains('\0') {
        "The script holds NUL bytes. Save it as UTF-8 text."
    } else if !text.starts_with("#!") {
        "The first line must name the interpreter, as in #!/bin/bash -l."
    } else {
        return Ok(());
    };
    Err(Finding::new(Field::Script, problem))
}

/// Checks a job's options, and gives each problem a fix where one is known to work.
pub fn check(options: &Options, policy: &Policy) -> Verdict {
    let options = policy.defaults.with(options.iter());
    let mut verdict = judge(&options, policy);
    fixes::attach(&mut verdict, &options, policy);
    verdict
}

fn judge(options: &Options, policy: &Policy) -> Verdict {
    let request = match Request::read(options) {
        Ok(request) => request,
        Err(problem) => return problem.into(),
    };
    let in_partition = |name| match access::resolve(&request, name, policy) {
        Ok(place) => judge_at(&request, place),
        Err(problem) => problem.into(),
    };
    // One usable partition in a list is enough.
    let verdicts = request.partitions.iter().map(|name| in_partition(Some(name.as_str())));
    verdicts.min_by_key(|verdict| !verdict.is_legal()).unwrap_or_else(|| in_partition(None))
}

pub(crate) fn judge_at(request: &Request, place: Place) -> Verdict {
    let mut verdict = Verdict::default();
    match Demand::of(request, place) {
        Ok(demand) => limits::apply(request, &demand, place, &mut verdict),
        Err(problem) => verdict.problems.push(problem),
    }
    if let Some(partition) = place.partition.filter(|partition| partition.down) {
        verdict.warn(Field::Partition, format!("Partition {} is down. The job waits until it is up.", partition.name));
    }
    verdict
}

#[cfg(test)]
mod tests;
