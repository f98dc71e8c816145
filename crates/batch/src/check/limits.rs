//! Holds a job's demand against limits, in Slurm's order: the first level that sets a limit wins, not the smallest.

use super::Demand;
use crate::{
    Field, Memory, Request, Shape, Tres, Verdict,
    duration::Minutes,
    policy::{Limits, Place, Qos},
    size::Mebibytes,
    words::{count, number},
};

/// The levels that may set a limit, strongest first, each with its name in a sentence.
fn levels(place: Place<'_>) -> Vec<(String, &Limits)> {
    if !place.policy.enforces_limits {
        return Vec::new();
    }
    let of_partition = place.partition.and_then(|partition| {
        let qos = place.policy.qos_named(partition.qos.as_ref()?)?;
        Some((format!("Partition {}", partition.name), &qos.limits))
    });
    let mut levels = [
        of_partition,
        place.qos.map(|qos| (format!("QoS {}", qos.name), &qos.limits)),
        place.association.map(|association| (format!("Account {}", association.account), &association.limits)),
    ];
    if has_flag(place, |qos| qos.overrides_partition_qos) {
        levels.swap(0, 1);
    }
    levels.into_iter().flatten().collect()
}

fn has_flag(place: Place, flag: fn(&Qos) -> bool) -> bool {
    place.qos.is_some_and(flag)
}

fn first<'a, T>(levels: &'a [(String, &Limits)], limit: impl Fn(&Limits) -> Option<T>) -> Option<(&'a str, T)> {
    levels.iter().find_map(|(owner, limits)| Some((owner.as_str(), limit(limits)?)))
}

/// The tightest limit on one job's total of a resource: its owner, its size and what it is a limit on.
fn cap(levels: &[(String, &Limits)], place: Place, name: &str) -> Option<(String, u64, &'static str)> {
    caps(levels, place, name).into_iter().min_by_key(|(_, limit, _)| *limit)
}

fn caps(levels: &[(String, &Limits)], place: Place, name: &str) -> Vec<(String, u64, &'static str)> {
    type Kind = fn(&Limits) -> &Tres;
    let kinds: [(Kind, _); 4] = [
        (|limits| &limits.per_job, "per job"),
        (|limits| &limits.per_user, "per user"),
        (|limits| &limits.per_account, "per account"),
        (|limits| &limits.in_all, "in all"),
    ];
    let of_levels = kinds.into_iter().filter_map(|(kind, scope)| {
        first(levels, |limits| kind(limits).get(name)).map(|(owner, limit)| (owner.to_owned(), limit, scope))
    });
    let overridden = levels.is_empty() || first(levels, |limits| limits.in_all.get(name)).is_some();
    let pools = place.association.iter().flat_map(|association| &association.pools).filter(|_| !overridden);
    let of_pools =
        pools.filter_map(|pool| Some((format!("Account {}", pool.account), pool.at_once.get(name)?, "in all")));
    of_levels.chain(of_pools).collect()
}

/// A limit that jobs share, as in `QoS gpu allows 4 GPUs per user`. `scope` is `per user`, `per account` or `in all`.
pub fn shared_limit(place: Place, name: &str, scope: &str) -> Option<String> {
    let of_scope = caps(&levels(place), place, name).into_iter().filter(|cap| cap.2 == scope);
    let (owner, limit, _) = of_scope.min_by_key(|(_, limit, _)| *limit)?;
    Some(format!("{owner} allows {} {scope}", Tres::describe(name, limit).1))
}

/// The longest job and who says so. A partition caps time as well, unless the QoS is exempt.
fn time_cap(levels: &[(String, &Limits)], place: Place) -> Option<(String, Minutes)> {
    let of_levels = first(levels, |limits| limits.time).map(|(owner, limit)| (owner.to_owned(), limit));
    let partition = place.partition.filter(|_| !has_flag(place, |qos| qos.overrides_partition_time));
    let of_partition = partition.and_then(|found| Some((format!("Partition {}", found.name), found.max_time?)));
    of_levels.into_iter().chain(of_partition).min_by_key(|(_, limit)| *limit)
}

/// And who says so.
pub fn running_jobs_allowed(place: Place) -> Option<(String, u64)> {
    first(&levels(place), |limits| limits.running_jobs).map(|(owner, limit)| (owner.to_owned(), limit))
}

/// The most that a one-node job may ask for in a place, to show beside a field or to shrink a request to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ceilings {
    pub cpus: Option<u64>,
    pub memory: Option<Mebibytes>,
    pub gpus: Option<u64>,
    pub time: Option<Minutes>,
    /// These two are for a job of any number of nodes.
    pub nodes: Option<u64>,
    pub cpus_in_all: Option<u64>,
}

impl Ceilings {
    /// `gpu_model` narrows the nodes to those with that model; with any GPU, if it is empty.
    pub fn at(place: Place, gpu_model: Option<&str>) -> Self {
        let levels = levels(place);
        let model = gpu_model.unwrap_or_default();
        let shapes = || place.shapes().filter(|shape| gpu_model.is_none() || shape.gpus_of(model) > 0);
        let ceiling = |name: &str, others: &[Option<u64>]| {
            let per_node = first(&levels, |limits| limits.per_node.get(name)).map(|(_, limit)| limit);
            let per_job = cap(&levels, place, name).map(|(_, limit, _)| limit);
            others.iter().copied().chain([per_node, per_job]).flatten().min()
        };
        let max_memory = match place.partition.and_then(|partition| partition.max_memory) {
            Some(Memory::PerNode(size)) => Some(size),
            _ => None,
        };
        let node_memory = shapes().map(|shape| shape.memory_mib).max().filter(|_| place.policy.allocates_memory);
        let max_cpus = place.partition.and_then(|partition| partition.max_cpus_per_node);
        let of_model = ceiling(&format!("{}:{model}", Tres::GPU), &[]);
        let max_nodes = place.partition.and_then(|partition| partition.max_nodes);
        let in_all = |name, each: fn(&Shape) -> u64| {
            let of_nodes = shapes().map(|shape| each(shape) * shape.count).sum();
            cap(&levels, place, name).map(|(_, limit, _)| limit).into_iter().chain([of_nodes]).min()
        };
        Self {
            cpus: ceiling(Tres::CPU, &[shapes().map(|shape| shape.cpus).max(), max_cpus]),
            memory: ceiling(Tres::MEMORY, &[node_memory, max_memory]).map(Mebibytes),
            gpus: ceiling(Tres::GPU, &[shapes().map(|shape| shape.gpus_of(model)).max().or(Some(0)), of_model]),
            time: time_cap(&levels, place).map(|(_, limit)| limit),
            nodes: [in_all(Tres::NODE, |_| 1), in_all(Tres::CPU, |shape| shape.cpus), max_nodes]
                .into_iter()
                .flatten()
                .min(),
            cpus_in_all: in_all(Tres::CPU, |shape| shape.cpus),
        }
    }
}

pub(super) fn apply(request: &Request, demand: &Demand, place: Place, verdict: &mut Verdict) {
    let levels = levels(place);
    let fate = if has_flag(place, |qos| qos.denies_on_limit) { "would not run" } else { "would wait for ever" };
    let mut judge = Judge { levels: &levels, place, verdict, fate };
    judge.job_counts();
    judge.array(request);
    judge.resources(demand);
    judge.partition(request, demand);
    if let Some(time) = judge.time(request) {
        judge.minutes(demand, time);
    }
    judge.budget(demand, request.time.or(place.partition.and_then(|partition| partition.default_time)));
}

struct Judge<'a> {
    levels: &'a [(String, &'a Limits)],
    place: Place<'a>,
    verdict: &'a mut Verdict,
    fate: &'static str,
}

impl Judge<'_> {
    fn refuse(&mut self, field: Field, rule: String) {
        self.verdict.refuse(field, format!("{rule}, so this job {}.", self.fate));
    }

    fn job_counts(&mut self) {
        let counts =
            [first(self.levels, |limits| limits.running_jobs), first(self.levels, |limits| limits.submitted_jobs)];
        if let Some((owner, _)) = counts.into_iter().flatten().find(|(_, limit)| *limit == 0) {
            self.refuse(Field::Account, format!("{owner} allows no jobs"));
        }
    }

    fn array(&mut self, request: &Request) {
        let Some(array) = request.array else { return };
        if let Some(size) = self.place.policy.array_size.filter(|size| array.highest >= *size) {
            let rule = size.checked_sub(1).map_or("This cluster allows no arrays".to_owned(), |highest| {
                format!("This cluster numbers an array's tasks up to {}", number(highest))
            });
            self.verdict.refuse(Field::Array, format!("{rule}."));
        }
        if let Some((owner, limit)) = first(self.levels, |limits| limits.submitted_jobs)
            && (1..array.count).contains(&limit)
        {
            let message = format!("{owner} allows {} in the queue, and each task counts as one.", count(limit, "job"));
            self.verdict.refuse(Field::Array, message);
        }
    }

    fn resources(&mut self, demand: &Demand) {
        for (name, least) in demand.least.iter() {
            let most = demand.most.get(name).unwrap_or(least);
            if let Some((owner, limit, scope)) = cap(self.levels, self.place, name).filter(|cap| most > cap.1) {
                let (field, amount) = Tres::describe(name, limit);
                let rule = format!("{owner} allows {amount} {scope}");
                if least > limit {
                    self.refuse(field, rule);
                } else {
                    let whole = Tres::describe(name, most).1;
                    self.verdict
                        .warn(field, format!("{rule}. Slurm may give this one {whole}, and then it never starts."));
                }
            } else if let Some((owner, limit)) = first(self.levels, |limits| limits.per_node.get(name))
                && demand.per_node.get(name).is_some_and(|wanted| wanted > limit)
            {
                let (field, amount) = Tres::describe(name, limit);
                self.refuse(field, format!("{owner} allows {amount} per node"));
            }
            if let Some((owner, floor)) = first(self.levels, |limits| limits.least_per_job.get(name))
                && most < floor
            {
                let (field, amount) = Tres::describe(name, floor);
                self.refuse(field, format!("{owner} is for jobs with at least {amount}"));
            }
        }
    }

    fn partition(&mut self, request: &Request, demand: &Demand) {
        let Some(partition) = self.place.partition else { return };
        let owner = format!("Partition {}", partition.name);
        if let Some(limit) = partition.max_nodes.filter(|limit| demand.least.get(Tres::NODE) > Some(*limit))
            && !has_flag(self.place, |qos| qos.overrides_partition_max_nodes)
        {
            self.refuse(Field::Nodes, format!("{owner} allows {} per job", count(limit, "node")));
        }
        if partition.min_nodes > 1
            && request.nodes.is_some_and(|(_, most)| most < partition.min_nodes)
            && !has_flag(self.place, |qos| qos.overrides_partition_min_nodes)
        {
            self.refuse(Field::Nodes, format!("{owner} is for jobs of at least {} nodes", partition.min_nodes));
        }
        let (memory, cpus) =
            (demand.per_node.get(Tres::MEMORY).unwrap_or(0), demand.per_node.get(Tres::CPU).unwrap_or(1));
        match partition.max_memory {
            Some(Memory::PerNode(limit)) if memory > limit => {
                self.refuse(Field::Memory, format!("{owner} allows {} of memory per node", Mebibytes(limit)));
            }
            Some(Memory::PerCpu(limit)) if memory > limit.saturating_mul(cpus) => {
                let message =
                    format!("{owner} allows {} per CPU, so Slurm will add CPUs to the job.", Mebibytes(limit));
                self.verdict.warn(Field::Memory, message);
            }
            _ => {}
        }
    }

    /// Returns the shortest time that the job accepts. A job that names none is given one that fits.
    fn time(&mut self, request: &Request) -> Option<Minutes> {
        let time = request.least_time.or(request.time).filter(|time| *time != Minutes::UNLIMITED);
        match (time_cap(self.levels, self.place), time) {
            (Some((owner, limit)), Some(time)) if time > limit => {
                self.refuse(Field::Time, format!("{owner} allows {limit} per job"));
            }
            (Some((owner, limit)), None) if request.time.is_some() => {
                self.verdict.warn(Field::Time, format!("{owner} allows {limit}. A job with no limit may never start."));
            }
            _ => {}
        }
        time
    }

    fn minutes(&mut self, demand: &Demand, time: Minutes) {
        for (name, amount) in demand.least.iter().filter(|(_, amount)| *amount > 0) {
            if let Some((owner, limit)) = first(self.levels, |limits| limits.minutes_per_job.get(name))
                && amount.saturating_mul(time.0.into()) > limit
            {
                let size = Tres::describe(name, amount).1;
                self.refuse(Field::Time, format!("{owner} allows a job {size} for {} minutes", number(limit / amount)));
            }
        }
    }

    /// Use decays and budgets are renewed, so a spent budget is never certain to hold a job for ever.
    fn budget(&mut self, demand: &Demand, time: Option<Minutes>) {
        let Some((account, minutes)) = demand.minutes_in_budget(self.place) else { return };
        let message = match time {
            _ if minutes == 0 => format!("Account {account} has spent its budget. The job waits until it has more."),
            Some(time) if minutes < u64::from(time.0) => {
                let fate = if self.place.policy.enforces_whole_budget { "wait" } else { "be stopped then" };
                format!("The budget of {account} covers {} of this job, which may {fate}.", Minutes(minutes as u32))
            }
            _ => return,
        };
        self.verdict.warn(Field::Account, message);
    }
}

impl Demand {
    /// For how many minutes the tightest budget could pay for this job, and whose budget that is.
    pub fn minutes_in_budget<'a>(&self, place: Place<'a>) -> Option<(&'a str, u64)> {
        let pools = place.association.filter(|_| place.policy.enforces_limits)?.pools.iter();
        let spans = pools.flat_map(|pool| {
            let lasts = |(name, left): (&str, u64)| left.checked_div(self.least.get(name)?);
            pool.minutes_left.iter().filter_map(lasts).map(|minutes| (pool.account.as_str(), minutes))
        });
        spans.min_by_key(|(_, minutes)| *minutes)
    }
}
