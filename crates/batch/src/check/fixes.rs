//! One-click fixes. Each is put through the checker before it is offered.

use super::{Ceilings, judge, judge_at, place_of, places};
use crate::{
    Field, Fix, GpuRequest, Options, Request, Verdict,
    policy::{Place, Policy},
    words::{count, list},
};

/// Moving keeps the job as the user sized it, so that comes before shrinking; but not a move that risks preemption.
pub(super) fn attach(verdict: &mut Verdict, options: &Options, policy: &Policy) {
    let (false, Ok(request)) = (verdict.is_legal(), Request::read(options)) else { return };
    let moves = best_move(&request, options, policy);
    for problem in &mut verdict.problems {
        let smaller = || shrink(problem.field, &request, options, policy);
        problem.fix = match moves.clone() {
            Some((fix, false)) => Some(fix),
            Some((fix, true)) => smaller().or(Some(fix)),
            None => smaller(),
        };
    }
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
            if place_of(&options.with(fewer.clone()), policy).is_some_and(|reached| same(&reached, place)) {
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
        (place.preemptable(), overruled, changes.len(), place.departures_from_defaults())
    })?;
    let names = changes.iter().map(|(name, value)| format!("{} {value}", name.replace("qos", "QoS")));
    let risk = if place.preemptable() { " (preemptable)" } else { "" };
    Some((Fix { label: format!("Use {}{risk}", list(names)), options: changes }, place.preemptable()))
}

fn shrink(field: Field, request: &Request, options: &Options, policy: &Policy) -> Option<Fix> {
    let model = request.gpus().map(|gpus| gpus.model.as_str());
    let ceilings = Ceilings::at(place_of(options, policy)?, model);
    let (name, value, amount) = match field {
        Field::Time => ceilings.time.map(|time| ("time", time.to_slurm(), time.to_string()))?,
        Field::Memory => ceilings.memory.map(|size| ("mem", size.to_slurm(), size.to_string()))?,
        Field::Cpus => ceilings.cpus.map(|cpus| ("cpus-per-task", cpus.to_string(), count(cpus, "CPU")))?,
        Field::Gpus => {
            let gpus = GpuRequest { model: model?.to_owned(), count: ceilings.gpus.filter(|gpus| *gpus > 0)? };
            let amount = count(gpus.count, "GPU");
            ("gres", gpus.into_gres(options.get("gres"))?, amount)
        }
        _ => return None,
    };
    let mended = judge(&options.with([(name, &value)]), policy).problems.iter().all(|left| left.field != field);
    mended.then(|| Fix { label: format!("Use {amount}"), options: vec![(name.to_owned(), value)] })
}
