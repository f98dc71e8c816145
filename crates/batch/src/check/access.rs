//! Which account, partition and QoS a job gets, and whether they go together.

use crate::{
    Field, Finding, Options, Request,
    policy::{Admits, Association, Partition, Place, Policy, Qos, has_name},
    words::list,
};

/// Every combination of account, partition and QoS that this user may use.
pub fn places(policy: &Policy) -> Vec<Place<'_>> {
    fn or_none<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Option<&'a str>> {
        let names: Vec<_> = names.into_iter().map(Some).collect();
        if names.is_empty() { vec![None] } else { names }
    }
    let visible = policy.partitions.iter().filter(|partition| !partition.hidden);
    let mut places = Vec::new();
    for partition in or_none(visible.map(|partition| partition.name.as_str())) {
        for account in or_none(policy.accounts()) {
            let association = account.and_then(|account| policy.association(account, partition));
            for qos in or_none(association.iter().flat_map(|found| &found.qos).map(String::as_str)) {
                let request =
                    Request { account: account.map(str::to_owned), qos: qos.map(str::to_owned), ..Request::default() };
                places.extend(resolve(&request, partition, policy));
            }
        }
    }
    // Where accounting cannot be read, a partition that is kept for some is no safe choice.
    places.retain(|place| {
        let is_kept = |found: &Partition| {
            [&found.accounts, &found.admitted_qos].iter().any(|rule| matches!(rule, Admits::Only(_)))
        };
        place.association.is_some() || !place.partition.is_some_and(is_kept)
    });
    places
}

/// Where these options would send a job, with Slurm's defaults for what they leave out.
pub fn place_of<'a>(options: &Options, policy: &'a Policy) -> Option<Place<'a>> {
    // Any other option may be half typed.
    let of_place = ["account", "partition", "qos", "reservation"];
    let of_place =
        of_place.into_iter().filter_map(|name| Some((name, options.get(name).or(policy.defaults.get(name))?)));
    let request = Request::read(&Options::default().with(of_place)).ok()?;
    resolve(&request, request.partitions.first().map(String::as_str), policy).ok()
}

pub(crate) fn resolve<'a>(
    request: &Request,
    partition: Option<&str>,
    policy: &'a Policy,
) -> Result<Place<'a>, Finding> {
    if policy.enforces_associations && policy.associations.is_empty() {
        let message = format!(
            "Slurm has no account for {}, so it will run none of your jobs. Ask the cluster's administrators to add you.",
            policy.user
        );
        return Err(Finding::new(Field::Account, message));
    }
    let partition = find_partition(partition, policy)?;
    let association = find_association(request, partition, policy)?;
    let place = Place { policy, partition, association, qos: find_qos(request, association, policy)? };
    partition.map_or(Ok(()), |partition| admit(request, partition, place))?;
    Ok(place)
}

pub(super) fn find_partition<'a>(name: Option<&str>, policy: &'a Policy) -> Result<Option<&'a Partition>, Finding> {
    let found = policy.partitions.iter().find(|found| name.map_or(found.is_default, |name| found.name == name));
    if found.is_some() || policy.partitions.is_empty() {
        return Ok(found);
    }
    let known = list(policy.partitions.iter().filter(|found| !found.hidden).map(|found| &found.name));
    let message = match name {
        Some(name) => format!("There is no partition {name}. The cluster has {known}."),
        None => format!("The cluster has no default partition. It has {known}."),
    };
    Err(Finding::new(Field::Partition, message))
}

fn find_association<'a>(
    request: &Request,
    partition: Option<&Partition>,
    policy: &'a Policy,
) -> Result<Option<&'a Association>, Finding> {
    let Some(account) = request.account.as_deref().or(policy.default_account.as_deref()) else { return Ok(None) };
    let found = policy.association(account, partition.map(|partition| partition.name.as_str()));
    if found.is_some() || !policy.enforces_associations {
        return Ok(found);
    }
    let accounts = policy.accounts();
    let message = match partition {
        Some(partition) if accounts.iter().any(|known| known.eq_ignore_ascii_case(account)) => {
            format!("Account {account} is not yours to use in partition {}.", partition.name)
        }
        _ => format!("You are not in account {account}. You have {}.", list(accounts)),
    };
    Err(Finding::new(Field::Account, message))
}

fn find_qos<'a>(
    request: &Request,
    association: Option<&Association>,
    policy: &'a Policy,
) -> Result<Option<&'a Qos>, Finding> {
    let Some(association) = association else { return Ok(None) };
    let only_one = if let [only] = &association.qos[..] { Some(only) } else { None };
    let name = request.qos.as_ref().or(association.default_qos.as_ref()).or(only_one).map_or("normal", String::as_str);
    if policy.enforces_qos && !association.qos.is_empty() && !has_name(&association.qos, name) {
        let message = format!("Account {} has no QoS {name}. It has {}.", association.account, list(&association.qos));
        return Err(Finding::new(Field::Qos, message));
    }
    Ok(policy.qos_named(name))
}

fn admit(request: &Request, partition: &Partition, place: Place) -> Result<(), Finding> {
    let refuse = |field, why: String| Err(Finding::new(field, format!("Partition {} {why}.", partition.name)));
    if partition.closed {
        return refuse(Field::Partition, "is closed to new jobs".to_owned());
    }
    if partition.bars_user {
        return refuse(Field::Partition, "is kept for groups that you are not in".to_owned());
    }
    if partition.needs_reservation && request.reservation.is_none() {
        return refuse(Field::Partition, "takes only jobs that have a reservation".to_owned());
    }
    let why_not = |rule: &Admits, kind, name| match rule {
        Admits::Only(names) => format!("takes only {kind} {}, not {name}", list(names)),
        _ => format!("does not take {kind} {name}"),
    };
    if let Some(association) = place.association {
        // Newer Slurm also admits the children of a listed account.
        let by_parent = matches!(partition.accounts, Admits::Only(_))
            && association.pools.iter().any(|pool| partition.accounts.admits(&pool.account));
        if !partition.accounts.admits(&association.account) && !by_parent {
            return refuse(Field::Account, why_not(&partition.accounts, "account", &association.account));
        }
    }
    match place.qos {
        Some(qos) if !partition.admitted_qos.admits(&qos.name) => {
            refuse(Field::Qos, why_not(&partition.admitted_qos, "QoS", &qos.name))
        }
        _ => Ok(()),
    }
}
