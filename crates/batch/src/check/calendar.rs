//! Reservations: the one that a job names, and maintenance that is in its way.

use crate::{
    Field, Finding, Fix, Request, Verdict,
    duration::{Minutes, brief},
    hosts,
    policy::{Place, Reservation},
    words::list,
};

/// A job that is to end before maintenance needs a little time to start.
const MARGIN_MINUTES: i64 = 10;

pub(super) fn admit(request: &Request, place: Place, verdict: &mut Verdict) {
    // Slurm takes the first usable one of a list.
    let Some(name) = request.reservation.as_ref().filter(|name| !name.contains(',') && place.partition.is_some())
    else {
        return;
    };
    let all = &place.policy.reservations;
    let finding = match all.iter().find(|found| found.name == *name) {
        Some(found) if place.may_use(found) => return,
        Some(_) => format!("Reservation {name} is kept for other users or accounts."),
        None if place.policy.hides_reservations => format!("You have no reservation {name}."),
        None => format!("There is no reservation {name}. Open to you: {}.", list(usable(place))),
    };
    verdict.problems.push(Finding::new(Field::Reservation, finding).with_fix(Fix::removing("reservation")));
}

pub fn usable(place: Place<'_>) -> Vec<&str> {
    let open = place.policy.reservations.iter().filter(|found| place.may_use(found));
    open.map(|found| found.name.as_str()).collect()
}

/// `now` is in seconds since 1970.
pub(super) fn holdup(request: &Request, place: Place, now: i64) -> Option<Finding> {
    let time = request.least_time.or(request.time).or(place.partition?.default_time).or(place.partition?.max_time);
    let length = time.and_then(Minutes::seconds).map_or(i64::MAX / 2, u64::cast_signed);
    let fitting = |seconds: i64| {
        let minutes = Minutes(u32::try_from(seconds / 60 - MARGIN_MINUTES).ok().filter(|minutes| *minutes > 0)?);
        Some(Fix::setting(format!("Use {minutes}"), "time", minutes.to_slurm()))
    };
    let all = &place.policy.reservations;
    if let Some(own) = all.iter().find(|found| request.reservation.as_ref() == Some(&found.name)) {
        let left = own.end - own.start.max(now);
        let message = format!(
            "Reservation {} has {} left, which is less than the job may take.",
            own.name,
            brief(left.max(0) as u64)
        );
        return (length > left && !own.is_flexible).then(|| Finding::new(Field::Time, message).with_fix(fitting(left)));
    }
    let is_in_the_way = |found: &&Reservation| found.is_maintenance && found.end > now && found.start < now + length;
    let window =
        all.iter().filter(is_in_the_way).filter(|found| covers(found, place)).min_by_key(|found| found.start)?;
    let until = |moment: i64| brief((moment - now) as u64);
    let message = match window.start > now {
        true => format!(
            "Maintenance begins in {}, before this job could end. It would wait until that is over, in {}.",
            until(window.start),
            until(window.end)
        ),
        false => {
            format!("The nodes are under maintenance. The job waits until that is over, in {}.", until(window.end))
        }
    };
    Some(Finding::new(Field::Time, message).with_fix(fitting(window.start - now)))
}

fn covers(reservation: &Reservation, place: Place) -> bool {
    let mut names = hosts::expand(&reservation.nodes).unwrap_or_default();
    names.sort_unstable();
    reservation.nodes == "ALL"
        || place.shapes().flat_map(|shape| &shape.names).all(|name| names.binary_search(name).is_ok())
}
