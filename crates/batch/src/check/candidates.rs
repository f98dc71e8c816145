//! The nodes that a job may run on, going by its partition, its features and the names that it gives.

use crate::{Field, Finding, Request, Shape, hosts, policy::Place};

/// From this release, a job may list more nodes than it takes.
const PICKS_FROM_LIST: u32 = 2302;

pub(super) struct Candidates {
    /// Without their names.
    pub shapes: Vec<Shape>,
    /// One for each node that the job must have.
    pub required: Vec<Shape>,
}

pub(super) fn whereabouts(place: Place) -> String {
    place.partition_name().map_or("This machine".to_owned(), |name| format!("Partition {name}"))
}

fn counted(shape: &Shape, count: usize) -> Shape {
    Shape {
        count: count as u64,
        names: Vec::new(),
        partitions: Vec::new(),
        features: Vec::new(),
        gpus: shape.gpus.clone(),
        ..*shape
    }
}

impl Candidates {
    pub fn of(request: &Request, place: Place) -> Result<Self, Finding> {
        let refuse = |message: String| Err(Finding::new(Field::NodeNames, message));
        let featured = with_features(request, place)?;
        if place.partition.is_none()
            || request.wanted_nodes.is_empty() && request.excluded_nodes.is_empty() && request.reservation.is_none()
        {
            let shapes = featured.iter().map(|shape| counted(shape, shape.count as usize)).collect();
            return Ok(Self { shapes, required: Vec::new() });
        }
        let is_known = |name: &&String| place.policy.shapes.iter().any(|shape| shape.has_node(name));
        if let Some(unknown) = request.wanted_nodes.iter().chain(&request.excluded_nodes).find(|name| !is_known(name)) {
            return refuse(format!("There is no node {unknown}."));
        }
        let (most, listed) = (request.nodes.map_or(u64::MAX, |(_, most)| most), request.wanted_nodes.len() as u64);
        let picks = listed > most && place.policy.release.is_none_or(|release| release >= PICKS_FROM_LIST);
        if listed > most && !picks {
            return refuse(format!("The job names {listed} nodes, and asks for only {most}."));
        }
        // sbatch drops the names for which there is no task.
        let wanted =
            &request.wanted_nodes[..if picks { listed } else { listed.min(request.tasks.unwrap_or(listed)) } as usize];

        let excluded: std::collections::BTreeSet<_> = request.excluded_nodes.iter().collect();
        let mut required = Vec::new();
        for name in wanted.iter().filter(|_| !picks) {
            match featured.iter().find(|shape| shape.has_node(name)) {
                _ if excluded.contains(name) => return refuse(format!("Node {name} is both asked for and excluded.")),
                Some(shape) => required.push(counted(shape, 1)),
                None if place.shapes().any(|shape| shape.has_node(name)) => {
                    return refuse(format!("Node {name} lacks the features that the job asks for."));
                }
                None => return refuse(format!("{} does not have node {name}.", whereabouts(place))),
            }
        }
        let may_grow = request.tasks.unwrap_or(if request.nodes.is_some() { most } else { 0 }).min(most)
            > wanted.len() as u64
            || request.gpus_per_job.is_some() && most > wanted.len() as u64;
        let only: Option<std::collections::BTreeSet<_>> = match reserved(request, place) {
            _ if !wanted.is_empty() && (picks || !may_grow) => Some(wanted.iter().cloned().collect()),
            reserved => reserved.map(|names| names.into_iter().collect()),
        };
        let is_open =
            |name: &&String| !excluded.contains(name) && only.as_ref().is_none_or(|only| only.contains(*name));
        let shapes = featured.iter().map(|shape| counted(shape, shape.names.iter().filter(is_open).count()));
        let shapes: Vec<_> = shapes.filter(|shape| shape.count > 0).collect();
        match &request.reservation {
            _ if !shapes.is_empty() => Ok(Self { shapes, required }),
            Some(name) if excluded.is_empty() => Err(Finding::new(
                Field::Reservation,
                format!("{} has no node of reservation {name}.", whereabouts(place)),
            )),
            _ => refuse(format!("{} has no node left for this job.", whereabouts(place))),
        }
    }
}

fn reserved(request: &Request, place: Place) -> Option<Vec<String>> {
    let reservation =
        place.policy.reservations.iter().find(|found| request.reservation.as_ref() == Some(&found.name))?;
    hosts::expand(&reservation.nodes).filter(|names| !names.is_empty() && !reservation.is_flexible)
}

/// Constraints with brackets, counts or both operators are left to Slurm.
fn with_features<'a>(request: &Request, place: Place<'a>) -> Result<Vec<&'a Shape>, Finding> {
    let mut shapes: Vec<_> = place.shapes().collect();
    let simple = |text: &&str| !(text.contains(['[', '(', '*']) || text.contains('|') && text.contains(['&', ',']));
    let Some(constraint) = request.constraint.as_deref().filter(simple).filter(|_| place.partition.is_some()) else {
        return Ok(shapes);
    };
    let names = || constraint.split(['|', '&', ',']);
    let has = |shape: &Shape, name: &str| shape.features.iter().any(|feature| feature == name);
    if let Some(unknown) = names().find(|name| !place.policy.shapes.iter().any(|shape| has(shape, name))) {
        return Err(Finding::new(Field::Features, format!("No node has the feature {unknown}.")));
    }
    shapes.retain(|shape| {
        if constraint.contains('|') {
            names().any(|name| has(shape, name))
        } else {
            names().all(|name| has(shape, name))
        }
    });
    if shapes.is_empty() {
        return Err(Finding::new(Field::Features, format!("{} has no node with {constraint}.", whereabouts(place))));
    }
    Ok(shapes)
}
