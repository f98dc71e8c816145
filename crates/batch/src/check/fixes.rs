//! One-click fixes. Each is put through the checker before it is offered.

use super::{Ceilings, judge, judge_at, place_of, places};
use crate::{
    Field, Fix, GpuRequest, Options, Request, Verdict,
    policy::{Place, Policy},
    words::count,
};

/// Moving keeps the job as the user sized it, so that comes before shrinking; but not a move that risks preemption.
pub(super) fn attach(verdict: &mut Verdict, options: &Options, policy: &Policy) {
    let (false, Ok(request)) = (verdict.is_legal(), Request::read(options)) else { return };
    let moves = best_move(&request, options, policy);
    for problem in verdict.problems.iter_mut().filter(|problem| problem.fix.is_none()) {
        let smaller = || shrink(problem.field, &request, options, policy);
        let fix = match moves.clone() {
            Some((fix, false)) => Some(fix),
            Some((fix, true)) => smaller().or(Some(fix)),
            None => smaller(),
        };
        problem.fix = fix.map(Box::new);
    }
}

/// For a job that was preempted.
pub fn move_to_safety(options: &Options, policy: &Policy) -> Option<Fix> {
    let options = policy.defaults.with(options.iter());
    let (fix, is_preemptable) = best_move(&Request::read(&options).ok()?, &options, policy)?;
    (!is_preemptable).then_some(fix)
}

/// The legal place that is fewest changes away, and whether it is preemptable.
fn best_move(request: &Request, options: &Options, policy: &Policy) -> Option<(Fix, bool)> {
    let same = |a: &Place, b: &Place| a.options().eq(b.options());
    let changes_for = |place: &Place| {
        // Leave out each option that the script, or Slurm's default, already gets right.
        let mut changes: Vec<_> = place.options().collect();
        for index in (0..changes.len()).rev() {
            let mut fewer = changes.clone();
            fewer.remove(index);
            let is_one_partition = request.partitions.len() < 2 || fewer.iter().any(|(name, _)| *name == "partition");
            let reached = place_of(&options.with(fewer.clone()), policy).filter(|_| is_one_partition);
            if reached.is_some_and(|reached| same(&reached, place)) {
                changes = fewer;
            }
        }
        changes.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<Vec<_>>()
    };
    let legal = places(policy).into_iter().filter(|place| judge_at(request, *place).is_legal());
    let (place, changes) = legal
        .map(|place| (place, changes_for(&place)))
        .filter(|(_, changes)| !changes.is_empty())
        .min_by_key(|(place, changes)| {
        let overruled = changes.iter().filter(|(name, _)| options.get(name).is_some()).count();
        // Of equals, the one that allows least is what a site means for a job of this size.
        let reach = Ceilings::at(*place, None).cpus_in_all;
        (place.preemptable(), overruled, changes.len(), place.departures_from_defaults(), reach)
    })?;
    let risk = if place.preemptable() { " (preemptable)" } else { "" };
    let fix = Fix { options: changes, ..Fix::default() };
    Some((Fix { label: format!("Use {}{risk}", fix.destination()), ..fix }, place.preemptable()))
}

/// The first of the likely changes that is enough.
fn shrink(field: Field, request: &Request, options: &Options, policy: &Policy) -> Option<Fix> {
    let model = request.gpus().map(|gpus| gpus.model.as_str());
    let ceilings = Ceilings::at(place_of(options, policy)?, model);
    let using = |amount: String, name: &str, value: String| {
        let rivals = field.options().iter().filter(|rival| field == Field::Memory && **rival != name);
        let remove = rivals.filter(|rival| options.get(rival).is_some()).map(|rival| rival.to_string()).collect();
        Fix { remove, ..Fix::setting(format!("Use {amount}"), name, value) }
    };
    let tasks = request.tasks.or(request.tasks_per_node).unwrap_or(1);
    let smaller = match field {
        Field::Time => ceilings.time.map(|time| using(time.to_string(), "time", time.to_slurm())),
        Field::Memory => ceilings.memory.map(|size| using(size.to_string(), "mem", size.to_slurm())),
        Field::Cpus => ceilings.cpus.map(|cpus| match cpus / tasks {
            0 => using(
                count(cpus, "task"),
                if request.tasks.is_some() { "ntasks" } else { "ntasks-per-node" },
                cpus.to_string(),
            ),
            each if tasks > 1 => using(count(each, "CPU") + " per task", "cpus-per-task", each.to_string()),
            all => using(count(all, "CPU"), "cpus-per-task", all.to_string()),
        }),
        Field::Gpus => model.zip(ceilings.gpus.filter(|gpus| *gpus > 0)).map(|(model, most)| {
            let gpus = GpuRequest { model: model.to_owned(), count: most };
            match ["gpus", "gpus-per-node"].into_iter().find(|name| options.get(name).is_some()) {
                Some(name) => using(count(most, "GPU"), name, gpus.to_string()),
                None => using(count(most, "GPU"), "gres", gpus.into_gres(options.get("gres")).unwrap_or_default()),
            }
        }),
        Field::Nodes => Some(using(count(1, "node"), "nodes", "1".to_owned())),
        _ => None,
    };
    let removable = ["exclusive", "cpus-per-gpu", "nodelist", "exclude", "constraint"];
    let removals = removable.into_iter().filter(|name| options.get(name).is_some()).map(Fix::removing);
    let is_enough = |fix: &Fix| {
        let changed = fix.apply_to_options(options);
        Request::read(&changed).is_ok() && judge(&changed, policy).problems.iter().all(|left| left.field != field)
    };
    smaller.into_iter().chain(removals).find(is_enough)
}
