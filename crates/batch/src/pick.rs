//! Chooses where a one-click launch goes, and how large it can be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, Finding, GpuRequest, Node, Options, Request,
    check::{self, Ceilings, Demand},
    duration::Minutes,
    policy::{Place, Policy},
    size::Mebibytes,
};

/// The size that an app would like, on one node. All but the GPUs shrink to fit a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub gpus: u64,
    pub cpus: u64,
    pub memory: Mebibytes,
    pub time: Minutes,
}

/// One of the user's jobs that is running or about to, and so takes a job slot.
pub struct Occupant<'a> {
    pub account: Option<&'a str>,
    pub qos: Option<&'a str>,
}

/// What a node must have free for a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Room {
    /// Absent on a single machine, which hands out only GPUs.
    partition: Option<String>,
    is_down: bool,
    /// Absent where a job takes the whole node.
    cpus: Option<u64>,
    memory_mib: u64,
    gpus: u64,
    gpu_model: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// For sbatch.
    pub options: Options,
    pub size: Size,
    pub gpu_model: String,
    pub room: Room,
    /// See [`Room::free_on`].
    pub free_now: u64,
    pub slots: Option<Slots>,
    pub has_slot: bool,
    pub has_budget: bool,
    pub preemptable: bool,
    /// Among choices that can start equally soon, lower is better.
    pub preference: usize,
}

/// How many of the user's jobs may run at once, and which of them count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slots {
    allowed: u64,
    /// A QoS counts the user's jobs under every account; an association counts its own under every QoS.
    qos: Option<String>,
    account: Option<String>,
}

impl Slots {
    fn at(place: Place) -> Option<Self> {
        let qos = place.qos.filter(|qos| qos.limits.running_jobs.is_some()).map(|qos| qos.name.clone());
        let account = place.account_name().filter(|_| qos.is_none()).map(str::to_owned);
        Some(Self { allowed: check::running_jobs_allowed(place)?.1, qos, account })
    }

    pub fn has_one_left(&self, occupants: &[Occupant]) -> bool {
        let counted = |job: &&Occupant| match &self.qos {
            Some(qos) => job.qos == Some(qos),
            None => job.account == self.account.as_deref(),
        };
        (occupants.iter().filter(counted).count() as u64) < self.allowed
    }
}

/// Lower is better. What stops a job from starting counts before what makes it less pleasant.
pub fn rank(has_budget: bool, has_slot: bool, free_now: u64, preference: usize) -> impl Ord + Copy {
    (!has_budget, !has_slot, free_now == 0, preference, std::cmp::Reverse(free_now))
}

/// The best legal choice, or why there is none.
pub fn pick(wish: Size, policy: &Policy, nodes: &[Node], occupants: &[Occupant]) -> Result<Choice, Finding> {
    let all = choices(wish, policy, nodes, occupants)?.into_iter();
    let best = all.min_by_key(|choice| rank(choice.has_budget, choice.has_slot, choice.free_now, choice.preference));
    best.ok_or_else(|| nowhere(wish, policy))
}

/// Every legal choice that could be the best as nodes and job slots fill up, in order of preference.
pub fn choices(wish: Size, policy: &Policy, nodes: &[Node], occupants: &[Occupant]) -> Result<Vec<Choice>, Finding> {
    let mut refusal = None;
    let mut ranked = Vec::new();
    for place in check::places(policy) {
        let models = if wish.gpus > 0 { place.gpu_models().into_iter().map(Some).collect() } else { vec![None] };
        for model in models {
            match candidate(wish, place, model, nodes, occupants) {
                Ok(choice) => ranked.push((appeal(&choice, wish, place), choice)),
                Err(problem) => refusal = refusal.or(Some(problem)),
            }
        }
    }
    ranked.sort_by_key(|(appeal, _)| *appeal);
    let mut kept: Vec<Choice> = Vec::new();
    for (preference, equals) in ranked.chunk_by(|a, b| a.0 == b.0).enumerate() {
        for (_, choice) in equals {
            let is_as_good = |better: &Choice| {
                better.room == choice.room
                    && (better.slots.is_none() || better.slots == choice.slots)
                    && better.has_budget >= choice.has_budget
            };
            if !kept.iter().any(is_as_good) {
                kept.push(Choice { preference, ..choice.clone() });
            }
        }
    }
    if kept.is_empty() { Err(refusal.unwrap_or_else(|| nowhere(wish, policy))) } else { Ok(kept) }
}

/// Lower is better.
fn appeal(choice: &Choice, wish: Size, place: Place) -> impl Ord + Copy + use<> {
    let percent = |got: u64, wished: u64| 100 * got / wished.max(1);
    let size = percent(choice.size.cpus, wish.cpus)
        + percent(choice.size.memory.0, wish.memory.0)
        + percent(choice.size.time.0.into(), wish.time.0.into());
    let wastes_gpu_node = wish.gpus == 0 && place.shapes().all(|shape| !shape.gpus.is_empty());
    let whole_nodes = place.partition.is_some_and(|partition| partition.whole_nodes);
    (choice.preemptable, whole_nodes, wastes_gpu_node, std::cmp::Reverse(size), place.departures_from_defaults())
}

fn candidate(
    wish: Size,
    place: Place,
    model: Option<&str>,
    nodes: &[Node],
    occupants: &[Occupant],
) -> Result<Choice, Finding> {
    let size = fit(wish, place, model);
    let gpu_model = model.unwrap_or_default().to_owned();
    let mut options = Options::default().with(place.options());
    options.set("time", size.time.to_slurm());
    if place.partition.is_some() {
        options = options.with([("nodes", "1"), ("ntasks", "1"), ("cpus-per-task", &size.cpus.to_string())]);
    }
    if place.policy.allocates_memory {
        options.set("mem", size.memory.to_slurm());
    }
    if let Some(gres) = (GpuRequest { model: gpu_model.clone(), count: size.gpus }).into_gres(None) {
        options.set("gres", gres);
    }

    let request = Request::read(&options)?;
    if let Some(problem) = check::judge_at(&request, place).problems.into_iter().next() {
        return Err(problem);
    }
    let budget = Demand::of(&request, place)?.minutes_in_budget(place);
    let room = Room::for_job(size, &gpu_model, place);
    let slots = Slots::at(place);
    Ok(Choice {
        preference: 0,
        free_now: room.free_on(nodes),
        room,
        has_slot: slots.as_ref().is_none_or(|slots| slots.has_one_left(occupants)),
        slots,
        has_budget: budget.is_none_or(|(_, minutes)| minutes >= u64::from(size.time.0)),
        preemptable: place.preemptable(),
        options,
        size,
        gpu_model,
    })
}

fn fit(wish: Size, place: Place, model: Option<&str>) -> Size {
    let ceilings = Ceilings::at(place, model);
    let cpus = wish.cpus.min(ceilings.cpus.unwrap_or(u64::MAX)).max(1);
    // Beyond this, Slurm would add CPUs to the job.
    let by_cpus = match place.partition.and_then(|partition| partition.max_memory) {
        Some(crate::Memory::PerCpu(size)) => Some(Mebibytes(size.saturating_mul(cpus))),
        _ => None,
    };
    // Zero would ask for all of a node's memory.
    let memory = [ceilings.memory, by_cpus].into_iter().flatten().fold(wish.memory, Mebibytes::min).max(Mebibytes(1));
    Size { gpus: wish.gpus, cpus, memory, time: wish.time.min(ceilings.time.unwrap_or(Minutes::UNLIMITED)) }
}

impl Room {
    fn for_job(size: Size, model: &str, place: Place) -> Self {
        Self {
            partition: place.partition.map(|partition| partition.name.clone()),
            is_down: place.partition.is_some_and(|partition| partition.down),
            cpus: (!place.partition.is_some_and(|partition| partition.whole_nodes)).then_some(size.cpus),
            memory_mib: if place.policy.allocates_memory { size.memory.0 } else { 0 },
            gpus: size.gpus,
            gpu_model: model.to_owned(),
        }
    }

    /// Free GPUs of the model on nodes with room; for a job without GPUs, such nodes.
    pub fn free_on(&self, nodes: &[Node]) -> u64 {
        let has_room = |node: &&Node| {
            self.partition.as_ref().is_none_or(|partition| {
                !self.is_down
                    && node.partitions.contains(partition)
                    && node.cpus.free >= self.cpus.unwrap_or(node.cpus.total)
                    && node.memory.free >> 20 >= self.memory_mib
            })
        };
        let units =
            nodes.iter().filter(has_room).map(|node| if self.gpus > 0 { node.free_gpus(&self.gpu_model) } else { 1 });
        units.filter(|free| *free >= self.gpus).sum()
    }
}

fn nowhere(wish: Size, policy: &Policy) -> Finding {
    let access = check::check(&Options::default(), policy).problems.into_iter().next();
    match access {
        Some(problem) if check::places(policy).is_empty() => problem,
        _ if wish.gpus == 0 => Finding::new(Field::Partition, "No partition is open to you."),
        _ if policy.partitions.is_empty() => Finding::new(Field::Gpus, "This machine has no GPU."),
        _ if policy.shapes.iter().all(|shape| shape.gpus.is_empty()) => {
            Finding::new(Field::Gpus, "This cluster has no GPUs.")
        }
        _ => Finding::new(Field::Gpus, "None of the partitions that you may use has GPUs."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Tres, testing};

    const GPU: Size = Size { gpus: 1, cpus: 4, memory: Mebibytes(32 << 10), time: Minutes(240) };

    fn picked(wish: Size, policy: &Policy, nodes: &[Node], occupants: &[Occupant]) -> String {
        let options = pick(wish, policy, nodes, occupants).unwrap().options;
        assert!(check::check(&options, policy).is_legal());
        ["account", "partition", "qos", "gres"].map(|name| options.get(name).unwrap_or("-")).join(" ")
    }

    #[test]
    fn an_idle_cluster_gets_the_defaults() {
        let (policy, nodes) = (testing::policy(), testing::nodes());
        assert_eq!(picked(GPU, &policy, &nodes, &[]), "base gpu default gpu:rtxa4000:1");
        assert_eq!(picked(Size { gpus: 0, ..GPU }, &policy, &nodes, &[]), "base compute default -");
    }

    #[test]
    fn a_free_gpu_comes_before_a_busy_one() {
        let mut nodes = testing::nodes();
        nodes[2].gpus[0].free = 0;
        assert_eq!(picked(GPU, &testing::policy(), &nodes, &[]), "base gpu default gpu:p100:1");
    }

    #[test]
    fn a_qos_with_no_slot_left_is_passed_over() {
        let running = [(); 2].map(|()| Occupant { account: Some("base"), qos: Some("default") });
        assert_eq!(picked(GPU, &testing::policy(), &testing::nodes(), &running), "base gpu medium gpu:rtxa4000:1");
    }

    #[test]
    fn an_account_without_budget_is_passed_over() {
        let mut policy = testing::policy();
        policy.associations[0].pools[0].minutes_left = Tres::parse("billing=100");
        assert_eq!(picked(GPU, &policy, &testing::nodes(), &[]), "vision gpu default gpu:rtxa4000:1");
    }

    #[test]
    fn a_smaller_job_comes_before_a_preemptable_one() {
        let wish = Size { cpus: 30, time: Minutes(20_000), ..GPU };
        let choice = pick(wish, &testing::policy(), &testing::nodes(), &[]).unwrap();
        assert!(!choice.preemptable && choice.size.cpus < 30 && choice.size.time < wish.time, "{choice:?}");
    }

    #[test]
    fn having_no_choice_is_explained() {
        let why = |policy: &Policy| pick(GPU, policy, &[], &[]).unwrap_err().message;
        assert!(
            why(&Policy { associations: Vec::new(), ..testing::policy() }).starts_with("Slurm has no account for ada")
        );
        assert_eq!(why(&Policy::default()), "This machine has no GPU.");
    }
}
