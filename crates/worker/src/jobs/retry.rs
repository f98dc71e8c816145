//! The script of a failed job, mended. It is offered only if the checker lets it through.

use portico_api::jobs::Job;
use portico_batch::{
    Fix, Memory, Options, Request,
    check::{Ceilings, check, move_to_safety, place_of},
    cost::budget_left,
    duration::Minutes,
    policy::Policy,
    script::{self, FIRST_LINE, software},
    size::Mebibytes,
};

use super::failure::Cause;
use crate::modules::Modules;

/// They were about when the first run should start.
const SPENT_OPTIONS: [&str; 4] = ["dependency", "begin", "hold", "deadline"];

pub struct Retry {
    pub label: String,
    pub script: String,
}

/// `peak` is the most memory that the job was seen to hold. Blocks.
pub fn offer(
    cause: &Cause,
    job: &Job,
    peak: Option<u64>,
    text: &str,
    policy: &Policy,
    modules: Option<&Modules>,
) -> Option<Retry> {
    let mut text = SPENT_OPTIONS.iter().fold(text.to_owned(), |text, name| script::set(&text, name, None));
    // The record of a heterogeneous job is of one part only.
    let options = script::options(&text).ok().filter(|_| !job.id.as_str().contains('+'))?;
    let mut suffix = String::new();
    if let Some(array) = job.array.as_ref().filter(|array| !array.failed.is_empty()) {
        let throttle = options.get("array").and_then(|tasks| tasks.split_once('%')).map(|(_, most)| format!("%{most}"));
        text = script::set(&text, "array", Some(&format!("{}{}", array.failed, throttle.unwrap_or_default())));
        " the failed tasks".clone_into(&mut suffix);
    }
    let mends = mends(cause, job, peak, &text, policy, modules);
    mends.into_iter().find_map(|mend| {
        let mended = mend.apply(&text);
        let (script, moved) = match check(&script::options(&mended).ok()?, policy).problems.into_iter().next() {
            None => (mended, String::new()),
            Some(problem) => {
                let fix = problem.fix.filter(|fix| is_safe_move(fix, &mended, policy))?;
                (fix.apply(&mended), format!(" on {}", fix.destination()))
            }
        };
        Some(Retry { label: format!("Retry{suffix}{}{moved}", mend.label), script })
    })
}

fn is_safe_move(fix: &Fix, text: &str, policy: &Policy) -> bool {
    let moved = script::options(&fix.apply(text)).unwrap_or_default();
    // Another account would charge someone else.
    !fix.options.is_empty()
        && fix.options.iter().all(|(name, _)| ["partition", "qos"].contains(&name.as_str()))
        && place_of(&moved, policy).is_some_and(|place| !place.preemptable())
}

/// The best first. Each label completes "Retry".
fn mends(
    cause: &Cause,
    job: &Job,
    peak: Option<u64>,
    text: &str,
    policy: &Policy,
    modules: Option<&Modules>,
) -> Vec<Fix> {
    let options = script::options(text).unwrap_or_default();
    let (request, place) = (Request::read(&options).unwrap_or_default(), place_of(&options, policy));
    let ceilings = place.map(|place| Ceilings::at(place, request.gpus().map(|gpus| &*gpus.model))).unwrap_or_default();
    let rewritten = |label: String, new: String| Some(Fix::rewriting(label, text, &new)).filter(|_| new != text);
    let one = match cause {
        Cause::Memory => return more_memory(job, peak, &request, ceilings),
        Cause::Time => {
            let had = job.time_limit.map(Minutes::of_seconds);
            let longer = [had.map(|had| Minutes(had.0.saturating_mul(2))), ceilings.time].into_iter().flatten();
            return longer
                .filter(|time| Some(*time) > had)
                .map(|time| Fix::setting(format!(" with {time}"), "time", time.to_slurm()))
                .collect();
        }
        Cause::Budget if place.and_then(budget_left).is_none() => None,
        Cause::Budget => return other_accounts(&options, job, policy),
        Cause::Preempted => {
            let safe =
                move_to_safety(&options, policy).filter(|fix| fix.options.iter().all(|(name, _)| name != "account"));
            Some(safe.map_or_else(Fix::default, |fix| Fix { label: format!(" on {}", fix.destination()), ..fix }))
        }
        Cause::NodeFailed | Cause::NotLaunched => Some(Fix::default()),
        Cause::Command(name) if name == "module" => {
            rewritten(" in a login shell".to_owned(), script::with_first_line(text, FIRST_LINE))
        }
        Cause::Command(name) => modules.filter(|_| !name.contains('/') && script::is_for_shell(text)).and_then(|all| {
            let module = all.providing(name)?;
            let loaded = module.chain.iter().fold(text.to_owned(), |text, name| software::add_module(&text, name));
            let is_login = script::interpreter(text).is_some_and(|(_, is_login)| is_login);
            rewritten(
                format!(" with {}", module.full_name()),
                if is_login { loaded } else { script::with_first_line(&loaded, FIRST_LINE) },
            )
        }),
        Cause::Module(name) => modules.and_then(|all| {
            let module = all.named(name).or_else(|| all.nearest(name))?;
            rewritten(format!(" with {}", module.chain.join(" and ")), module.in_place_of(name, text))
        }),
        Cause::GpuMemory | Cause::PythonPackage(_) | Cause::DiskFull { .. } => None,
    };
    one.into_iter().collect()
}

/// Twice what it had, or more if it was seen to want more; failing that, as much as the limits allow.
fn more_memory(job: &Job, peak: Option<u64>, request: &Request, ceilings: Ceilings) -> Vec<Fix> {
    let (Some(had @ 1..), nodes) = (job.memory.map(|bytes| bytes >> 20), job.node_count.unwrap_or(1).max(1)) else {
        return Vec::new();
    };
    let factor = ((peak.unwrap_or(0) >> 20) * 5 / 4).div_ceil(had).max(2).next_power_of_two();
    let (option, size) = match request.memory {
        Some(Memory::PerNode(0)) => return Vec::new(),
        Some(Memory::PerCpu(size)) => ("mem-per-cpu", size),
        Some(Memory::PerGpu(size)) => ("mem-per-gpu", size),
        _ => ("mem", had / nodes),
    };
    let scaled = |total: u64| {
        Fix::setting(format!(" with {}", Mebibytes(total)), option, Mebibytes(size * total / had).to_slurm())
    };
    let most = ceilings.memory.map(|most| most.0).filter(|most| *most > had && nodes == 1);
    [Some(had * factor), most].into_iter().flatten().map(scaled).collect()
}

/// The label names the account, so whoever pays is the user's choice.
fn other_accounts(options: &Options, job: &Job, policy: &Policy) -> Vec<Fix> {
    let has_budget = |account: &&str| {
        place_of(&options.with([("account", *account)]), policy)
            .is_some_and(|place| budget_left(place).is_none_or(|left| left > 0.0))
    };
    let others = policy.accounts().into_iter().filter(|account| job.account.as_deref() != Some(account));
    others
        .filter(has_budget)
        .map(|account| Fix::setting(format!(" on account {account}"), "account", account))
        .collect()
}
