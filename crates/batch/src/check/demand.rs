//! What a job would really be given. Slurm's own record of a waiting job understates it, for `--exclusive` above all.

use crate::{
    Field, Finding, GpuRequest, Memory, Request, Shape, Tres,
    policy::Place,
    size::Mebibytes,
    words::{self, count, list},
};

pub(crate) struct Demand {
    /// No placement gives the job less than this.
    pub least: Tres,
    /// What it gets if Slurm picks the largest nodes that fit.
    pub most: Tres,
    /// The least that its fullest node must hold.
    pub per_node: Tres,
}

/// The counts that follow from the options alone, before nodes are considered.
struct Sizes<'a> {
    request: &'a Request,
    model: &'a str,
    memory: Option<Memory>,
    cpus_per_task: u64,
    fewest_nodes: u64,
    most_nodes: u64,
}

impl<'a> Sizes<'a> {
    fn new(request: &'a Request, place: Place) -> Self {
        let (fewest, most) = request.nodes.unwrap_or((1, u64::MAX));
        // Slurm gives no job more nodes than it has tasks.
        let tasks = request.tasks.unwrap_or(u64::MAX);
        let by_tasks_per_node = request.tasks.zip(request.tasks_per_node).map_or(1, |(all, each)| all.div_ceil(each));
        let fewest_nodes = fewest.min(tasks).max(by_tasks_per_node).max(1);
        // With no number of nodes or tasks there is one task, unless the GPUs need more nodes.
        let one_task = request.nodes.is_none() && request.tasks.is_none() && request.gpus_per_job.is_none();
        let memory = request.memory.or(place.partition.and_then(|partition| partition.default_memory));
        Self {
            request,
            model: request.gpus().map_or("", |gpus| &gpus.model),
            memory: memory.filter(|_| place.policy.allocates_memory),
            cpus_per_task: request.cpus_per_task.unwrap_or(1),
            fewest_nodes,
            most_nodes: if one_task { 1 } else { most.min(tasks).max(fewest_nodes) },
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
        let cpus = cpus.max(gpus.saturating_mul(self.request.cpus_per_gpu.unwrap_or(0)));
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
        let sizes = Sizes::new(request, place);
        let candidates = with_features(request, place)?;
        // The fullest node must fit somewhere, while the others need room for only one task.
        let fullest = sizes.on_one_of(sizes.most_nodes);
        fitting(&candidates, fullest, sizes.model, place)?;
        let shapes = fitting(&candidates, sizes.on_one_of(u64::MAX), sizes.model, place)?;
        let nodes = nodes_needed(&sizes, &shapes, place)?;

        let whole_nodes = request.exclusive || place.partition.is_some_and(|partition| partition.whole_nodes);
        let total = |pick: fn(u64, u64) -> u64, with_spare_gpus: bool| {
            let whole = |of: &dyn Fn(&Shape) -> u64| {
                shapes.iter().map(|shape| of(shape)).reduce(pick).unwrap_or(0).saturating_mul(nodes)
            };
            let (mut cpus, mut memory, mut gpus) = sizes.on_all(nodes);
            if whole_nodes {
                cpus = cpus.max(whole(&|shape| shape.cpus));
            }
            if whole_nodes && with_spare_gpus {
                gpus = gpus.max(whole(&|shape| shape.gpus_of(sizes.model)));
                memory = sizes.memory_for(nodes, cpus, gpus);
            }
            if sizes.memory == Some(Memory::PerNode(0)) {
                memory = whole(&|shape| shape.memory_mib);
            }
            billed(tres(nodes, (cpus, memory, gpus), sizes.model), place)
        };
        Ok(Self { least: total(u64::min, false), most: total(u64::max, true), per_node: tres(1, fullest, sizes.model) })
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

fn billed(mut tres: Tres, place: Place) -> Tres {
    let billing = match place.partition.filter(|partition| !partition.billing_weights.is_empty()) {
        Some(partition) => {
            let terms =
                partition.billing_weights.iter().map(|(name, weight)| tres.get(name).unwrap_or(0) as f64 * weight);
            // Slurm truncates.
            (if partition.bills_largest_only { terms.fold(0.0, f64::max) } else { terms.sum() }) as u64
        }
        None => tres.get(Tres::CPU).unwrap_or(0),
    };
    tres.set(Tres::BILLING, billing);
    tres
}

fn whereabouts(place: Place) -> String {
    place.partition_name().map_or("This machine".to_owned(), |name| format!("Partition {name}"))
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
            format!("{} has no such GPU on a node with those features.", whereabouts(place))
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
