//! The limits checker. The browser, the API and app launches all ask it the same question: could this job ever run?
//!
//! It refuses only what is certain. Where the answer depends on which nodes Slurm picks, it warns.

mod access;
mod calendar;
mod candidates;
mod demand;
mod fixes;
mod limits;

pub use access::{place_of, places};
pub use fixes::move_to_safety;
pub use limits::{Ceilings, running_jobs_allowed, shared_limit};
pub(crate) use {calendar::usable as usable_reservations, demand::Demand};

use crate::{
    Field, Finding, Fix, Options, Request, Verdict,
    cost::Cost,
    policy::{Place, Policy},
    script::{Header, slips},
    words::amount,
};

/// Checks a whole script, as it would be given to sbatch after [`crate::script::clean`]. `now` is in seconds since 1970.
pub fn check_script(text: &str, policy: &Policy, now: i64) -> Verdict {
    let header = match slips::fatal(text).map_or_else(|| Header::read(text), Err) {
        Ok(header) => header,
        Err(problem) => return problem.into(),
    };
    let first = header.options();
    let mut verdict = check(&first, policy);
    for (index, own) in header.options_of_parts().enumerate().skip(1) {
        let shared = INHERITED.iter().filter_map(|name| Some((name, first.get(name)?)));
        let mut part = judge(&policy.defaults.with(shared).with(own.iter()), policy);
        for finding in part.problems.iter_mut().chain(&mut part.warnings) {
            *finding = Finding { message: format!("Part {index}: {}", finding.message), fix: None, ..finding.clone() };
        }
        verdict.cost = verdict.cost.zip(part.cost.take()).map(|(sum, cost)| sum.plus(cost));
        verdict.add(part);
    }
    verdict.problems.extend(header.unreadable_replaced(text));
    verdict.problems.extend(not_for_a_portal(&first, policy));
    verdict.warnings.splice(..0, slips::doubts(text, &header, &policy.home));
    if verdict.is_legal() {
        let notes = notes(&policy.defaults.with(first.iter()), &verdict, policy, now);
        verdict.warnings.extend(notes);
    }
    verdict.warnings.extend(policy.gaps.iter().map(|gap| Finding::note(Field::Script, gap)));
    Verdict { options: first, ..verdict }
}

/// What the later parts of a heterogeneous job take from the first.
const INHERITED: [&str; 5] = ["account", "qos", "reservation", "time", "time-min"];

/// These would queue nothing, or nothing that could be followed here.
pub fn not_for_a_portal(options: &Options, policy: &Policy) -> Option<Finding> {
    let elsewhere = options.get("clusters").filter(|wanted| !policy.cluster.is_empty() && *wanted != policy.cluster);
    let (option, message) = match elsewhere {
        Some(wanted) => ("clusters", format!("This portal follows jobs on {} only, not on {wanted}.", policy.cluster)),
        None => {
            let option =
                ["test-only", "help", "usage", "version"].into_iter().find(|name| options.get(name).is_some())?;
            (option, format!("With --{option} no job is queued."))
        }
    };
    Some(Finding::new(Field::Script, message).with_fix(Fix::removing(option)))
}

fn notes(options: &Options, verdict: &Verdict, policy: &Policy, now: i64) -> Vec<Finding> {
    let (Ok(request), Some(place)) = (Request::read(options), place_of(options, policy)) else { return Vec::new() };
    let preemption = place.preemptable().then(|| {
        let fate =
            if options.get("no-requeue").is_some() { "it then ends" } else { "it may then start again from the top" };
        Finding::note(Field::Partition, format!("Other jobs may preempt this one at any time, and {fate}."))
    });
    let is_said = verdict.warnings.iter().any(|warning| warning.field == Field::Account);
    let overdraft = verdict.cost.as_ref().filter(|_| !is_said).and_then(|cost| {
        let (most, left) = cost.most.zip(cost.budget_left).filter(|(most, left)| most > left)?;
        let (most, left) = (amount(most, f64::ceil), amount(left, f64::floor));
        Some(Finding::new(Field::Account, format!("The job can cost {most} {}, and only {left} are left.", cost.unit)))
    });
    // A job that is to begin later is a matter for that day.
    let holdup = calendar::holdup(&request, place, now).filter(|_| options.get("begin").is_none());
    [overdraft, holdup, preemption].into_iter().flatten().collect()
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
    if let Some(problem) = request.partitions.iter().find_map(|name| access::find_partition(Some(name), policy).err()) {
        return problem.into();
    }
    let in_partition = |name| match access::resolve(&request, name, policy) {
        Ok(place) => judge_at(&request, place),
        Err(problem) => problem.into(),
    };
    // One usable partition in a list is enough, and the dearest of those sets the cost.
    let verdicts = request.partitions.iter().map(|name| in_partition(Some(name.as_str())));
    let price = |verdict: &Verdict| verdict.cost.as_ref().and_then(|cost| cost.most).unwrap_or(0.0) as u64;
    let best = verdicts
        .min_by_key(|verdict| if verdict.is_legal() { u64::MAX - 1 - price(verdict).min(1 << 60) } else { u64::MAX });
    best.unwrap_or_else(|| in_partition(None))
}

pub(crate) fn judge_at(request: &Request, place: Place) -> Verdict {
    let mut verdict = Verdict::default();
    calendar::admit(request, place, &mut verdict);
    match Demand::of(request, place) {
        Ok(demand) => {
            limits::apply(request, &demand, place, &mut verdict);
            verdict.cost = Cost::of(request, &demand, place);
        }
        Err(problem) => verdict.problems.push(problem),
    }
    if let Some(partition) = place.partition.filter(|partition| partition.down) {
        verdict.warn(Field::Partition, format!("Partition {} is down. The job waits until it is up.", partition.name));
    }
    verdict
}

#[cfg(test)]
mod tests;
