//! What a job would really be given. Slurm's own record of a waiting job understates it, for `--exclusive` above all.

use super::candidates::{Candidates, whereabouts};
use crate::{
    Field, Finding, GpuRequest, Memory, Request, Shape, Tres,
    cost::billing,
    policy::Place,
    size::Mebibytes,
    words::{self, count, list},
};

pub(crate) struct Demand {
    /// No placement gives the job less than this.
    pub least: Tres,
    /// What it gets if Slurm picks the largest nodes that fit.
    pub most: Tres,
    /// The same, if Slurm also spreads it over as many nodes as it allows.
    pub spread: Tres,
    /// The least that its fullest node must hold.
    pub per_node: Tres,
    /// The nodes that could hold it.
    pub shapes: Vec<Shape>,
}

/// The counts that follow from the options alone, before nodes are considered.
struct Sizes<'a> {
    request: &'a Request,
    model: &'a str,
    memory: Option<Memory>,
    cpus_per_task: u64,
    cpus_per_gpu: u64,
    fewest_nodes: u64,
    most_nodes: u64,
}

impl<'a> Sizes<'a> {
    fn new(request: &'a Request, place: Place, named_nodes: u64) -> Self {
        let (fewest, most) = request.nodes.unwrap_or((1, u64::MAX));
        // Slurm gives no job more nodes than it has tasks.
        let tasks = request.tasks.unwrap_or(u64::MAX);
        let by_tasks_per_node = request.tasks.zip(request.tasks_per_node).map_or(1, |(all, each)| all.div_ceil(each));
        let fewest_nodes = fewest.min(tasks).max(by_tasks_per_node).max(named_nodes).max(1);
        // With no number of nodes or tasks there is one task, unless the GPUs need more nodes.
        let one_task = request.nodes.is_none() && request.tasks.is_none() && request.gpus_per_job.is_none();
        let for_gpus = place.partition.filter(|_| request.gpus().is_some());
        let memory = request.memory.or(for_gpus.and_then(|found| found.default_memory_per_gpu).map(Memory::PerGpu));
        let memory = memory.or(place.partition.and_then(|partition| partition.default_memory));
        let by_default =
            for_gpus.and_then(|found| found.default_cpus_per_gpu).filter(|_| request.cpus_per_task.is_none());
        Self {
            request,
            model: request.gpus().map_or("", |gpus| &gpus.model),
            memory: memory.filter(|_| place.policy.allocates_memory),
            cpus_per_task: request.cpus_per_task.unwrap_or(1),
            cpus_per_gpu: request.cpus_per_gpu.or(by_default).unwrap_or(0),
            fewest_nodes,
            most_nodes: if one_task { fewest_nodes } else { most.min(tasks).max(fewest_nodes) },
        }
    }

    fn tasks(&self, nodes: u64) -> u64 {
        self.request.tasks.unwrap_or(nodes.saturating_mul(self.request.tasks_per_node.unwrap_or(1)))
    }

    /// Amounts for `tasks` tasks on `nodes` nodes that have `job_gpus` of the GPUs asked for with `--gpus`.
    fn amounts(&self, nodes: u64, tasks: u64, job_gpus: u64) -> (u64, u64, u64) {
        let each = |gpus: &Option<GpuRequest>| gpus.as_ref().map_or(0, |gpus| gpus.count);
        let gpus = each(&self.request.gpus_per_node)
            .saturating_mul(nodes)
            .max(each(&self.request.gpus_per_task).saturating_mul(tasks))
            .max(job_gpus);
        let running = if self.request.overcommit { nodes } else { tasks };
        let cpus = running.saturating_mul(self.cpus_per_task);
        let cpus = cpus.max(gpus.saturating_mul(self.cpus_per_gpu));
        (cpus, self.memory_for(nodes, cpus, gpus), gpus)
    }

    fn memory_for(&self, nodes: u64, cpus: u64, gpus: u64) -> u64 {
        match self.memory {
            Some(Memory::PerNode(size)) => size.saturating_mul(nodes),
            Some(Memory::PerCpu(size)) => size.saturating_mul(cpus),
            Some(Memory::PerGpu(size)) => size.saturating_mul(gpus),
            None => 0,
        }
    }

    fn job_gpus(&self) -> u64 {
        self.request.gpus_per_job.as_ref().map_or(0, |gpus| gpus.count)
    }

    fn on_all(&self, nodes: u64) -> (u64, u64, u64) {
        self.amounts(nodes, self.tasks(nodes), self.job_gpus())
    }

    /// What one node must hold when the job is spread over `nodes`.
    fn on_one_of(&self, nodes: u64) -> (u64, u64, u64) {
        let tasks = self.request.tasks.map_or(self.tasks(1), |tasks| tasks.div_ceil(nodes));
        self.amounts(1, tasks, self.job_gpus().div_ceil(nodes))
    }
}

impl Demand {
    pub fn of(request: &Request, place: Place) -> Result<Self, Finding> {
        let Candidates { shapes, required } = Candidates::of(request, place)?;
        let sizes = Sizes::new(request, place, required.len() as u64);
        let candidates: Vec<_> = shapes.iter().collect();
        // The fullest node must fit somewhere, while the others need room for only one task.
        let (fullest, emptiest) = (sizes.on_one_of(sizes.most_nodes), sizes.on_one_of(u64::MAX));
        fitting(&candidates, fullest, sizes.model, place)?;
        required.iter().try_for_each(|shape| fitting(&[shape], emptiest, sizes.model, place).map(drop))?;
        let shapes = fitting(&candidates, emptiest, sizes.model, place)?;
        let nodes = nodes_needed(&sizes, &shapes, place)?;

        let whole_nodes = request.exclusive || place.partition.is_some_and(|partition| partition.whole_nodes);
        let available = shapes.iter().map(|shape| shape.count).sum();
        let widest = if whole_nodes && request.nodes.is_none() { nodes } else { sizes.most_nodes.min(available) };
        let total = |nodes, is_most| sizes.total(&shapes, nodes, whole_nodes, is_most, place);
        Ok(Self {
            least: total(nodes, false),
            most: total(nodes, true),
            spread: total(widest.max(nodes), true),
            per_node: tres(1, fullest, sizes.model),
            shapes: shapes.into_iter().cloned().collect(),
        })
    }
}

impl Sizes<'_> {
    /// On `nodes` of the smallest shapes, or of the largest and with all that Slurm may add.
    fn total(&self, shapes: &[&Shape], nodes: u64, whole_nodes: bool, is_most: bool, place: Place) -> Tres {
        let whole = |of: &dyn Fn(&Shape) -> u64| {
            let mut amounts: Vec<_> = shapes.iter().map(|shape| (of(shape), shape.count)).collect();
            amounts.sort_by_key(|(amount, _)| if is_most { u64::MAX - amount } else { *amount });
            let taken = amounts.iter().scan(nodes, |left, (amount, count)| {
                let taken = (*count).min(*left);
                *left -= taken;
                Some(amount.saturating_mul(taken))
            });
            taken.fold(0, u64::saturating_add)
        };
        let (mut cpus, mut memory, mut gpus) = self.on_all(nodes);
        if whole_nodes {
            cpus = cpus.max(whole(&|shape| shape.cpus));
        }
        if is_most && whole_nodes {
            gpus = gpus.max(whole(&|shape| shape.gpus_of("")));
        } else if is_most {
            let threads = shapes.iter().map(|shape| shape.threads_per_core).max().unwrap_or(1).max(1);
            let in_cores = cpus.div_ceil(nodes).div_ceil(threads).saturating_mul(threads).saturating_mul(nodes);
            cpus = if threads > 1 { in_cores } else { cpus };
        }
        if is_most {
            memory = self.memory_for(nodes, cpus, gpus);
        }
        if self.memory == Some(Memory::PerNode(0)) {
            memory = whole(&|shape| shape.memory_mib);
        }
        if let Some(Memory::PerCpu(most @ 1..)) = place.partition.filter(|_| is_most).and_then(|found| found.max_memory)
        {
            cpus = cpus.max(memory.div_ceil(most));
        }
        // An untyped request is charged for whichever model it lands on.
        let models = if is_most && self.model.is_empty() && gpus > 0 { place.gpu_models() } else { vec![self.model] };
        let price = |model: &&str| billing(&tres(nodes, (cpus, memory, gpus), model), place.partition);
        let mut total = tres(nodes, (cpus, memory, gpus), self.model);
        total.set(Tres::BILLING, models.iter().map(price).max().unwrap_or(0));
        total
    }
}

fn tres(nodes: u64, (cpus, memory, gpus): (u64, u64, u64), model: &str) -> Tres {
    let mut tres = Tres::default();
    tres.set(Tres::NODE, nodes);
    tres.set(Tres::CPU, cpus);
    tres.set(Tres::MEMORY, memory);
    tres.set_gpus(model, gpus);
    tres
}

/// The shapes that can hold these amounts on one node, or the first amount that none can.
fn fitting<'a>(
    candidates: &[&'a Shape],
    (cpus, memory, gpus): (u64, u64, u64),
    model: &str,
    place: Place,
) -> Result<Vec<&'a Shape>, Finding> {
    let mut shapes = candidates.to_vec();
    let mut keep = |field, wanted: u64, has: &dyn Fn(&Shape) -> u64, say: &dyn Fn(u64) -> String| {
        let largest = shapes.iter().map(|shape| has(shape)).max().unwrap_or(u64::MAX);
        shapes.retain(|shape| has(shape) >= wanted);
        let scope = if place.partition.is_some() { " on a node that suits this job" } else { "" };
        let message = match largest {
            _ if largest >= wanted => return Ok(()),
            0 if field == Field::Gpus => no_such_gpu(model, place),
            _ => format!("{} has at most {}{scope}, not {}.", whereabouts(place), say(largest), say(wanted)),
        };
        Err(Finding::new(field, message))
    };
    keep(Field::Gpus, gpus, &|shape| shape.gpus_of(model), &|amount| words::gpus(amount, model))?;
    // A single machine hands out GPUs only.
    if let Some(partition) = place.partition {
        let cap = partition.max_cpus_per_node.unwrap_or(u64::MAX);
        keep(Field::Cpus, cpus, &|shape| shape.cpus.min(cap), &|amount| count(amount, "CPU"))?;
        keep(Field::Memory, memory, &|shape| shape.memory_mib, &|amount| Mebibytes(amount).to_string())?;
    }
    Ok(shapes)
}

fn no_such_gpu(model: &str, place: Place) -> String {
    match &place.gpu_models()[..] {
        [] => format!("{} has no GPUs.", whereabouts(place)),
        models if model.is_empty() || models.contains(&model) => {
            format!("{} has no such GPU on the nodes that the job may use.", whereabouts(place))
        }
        [""] => format!("{} has no GPU of type {model}. Its GPUs have no type.", whereabouts(place)),
        models => format!("{} has no GPU of type {model}. It has {}.", whereabouts(place), list(models)),
    }
}

/// The fewest nodes that could hold the job.
fn nodes_needed(sizes: &Sizes, shapes: &[&Shape], place: Place) -> Result<u64, Finding> {
    if shapes.is_empty() || place.partition.is_none() && sizes.job_gpus() == 0 {
        return Ok(sizes.fewest_nodes);
    }
    let available: u64 = shapes.iter().map(|shape| shape.count).sum();
    let (cpus, memory, gpus) = sizes.on_all(sizes.fewest_nodes);
    type Amount<'a> = &'a dyn Fn(&Shape) -> u64;
    let resources: [(&str, u64, Amount); 4] = [
        (Tres::NODE, sizes.fewest_nodes, &|_| 1),
        (Tres::GPU, gpus, &|shape| shape.gpus_of(sizes.model)),
        (Tres::CPU, if place.partition.is_some() { cpus } else { 0 }, &|shape| shape.cpus),
        (Tres::MEMORY, memory, &|shape| shape.memory_mib),
    ];
    let mut nodes = sizes.fewest_nodes;
    for (name, wanted, has) in resources {
        let total: u64 = shapes.iter().map(|shape| has(shape).saturating_mul(shape.count)).sum();
        if wanted > total {
            let (field, total) = Tres::describe(name, total);
            let message = format!("{} has only {total} for a job like this.", whereabouts(place));
            return Err(Finding::new(field, message));
        }
        nodes = nodes.max(wanted.div_ceil(shapes.iter().map(|shape| has(shape)).max().unwrap_or(1).max(1)));
    }
    Ok(nodes.min(available))
}
