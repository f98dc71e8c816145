//! What a job that the scheduler has on record is charged.

use jiff::Timestamp;
use portico_api::jobs::{Job, Spending};
use portico_batch::{
    Tres, cost, hosts,
    policy::{Place, Policy},
};

/// Whether or not the user may still send a job there.
pub fn recorded_place<'a>(job: &Job, policy: &'a Policy) -> Place<'a> {
    let partition = job.partition.as_deref().and_then(|names| names.split(',').next());
    Place {
        policy,
        association: job.account.as_ref().and_then(|account| policy.association(account, partition)),
        partition: policy.partitions.iter().find(|found| Some(&*found.name) == partition),
        qos: job.qos.as_ref().and_then(|name| policy.qos_named(name)),
    }
}

/// An array is charged at the rate of the task that stands for it.
pub fn spending(job: &Job, policy: &Policy) -> Option<Spending> {
    let mut tres = Tres::default();
    tres.set(Tres::BILLING, job.billing.or(job.cpus)?);
    let amounts =
        [(Tres::CPU, job.cpus), (Tres::NODE, job.node_count), (Tres::MEMORY, job.memory.map(|bytes| bytes >> 20))];
    amounts.into_iter().for_each(|(name, amount)| tres.set(name, amount.unwrap_or(0)));
    tres.set_gpus(&job.gpu_model, job.gpus);
    let (place, nodes) = (recorded_place(job, policy), job.nodes.as_deref().and_then(hosts::expand));
    let shapes =
        place.shapes().filter(|shape| nodes.as_ref().is_none_or(|nodes| nodes.iter().any(|name| shape.has_node(name))));
    let per_second = cost::hourly(&tres, shapes, place) / 3600.0;
    let (seconds, tasks) = match &job.array {
        Some(array) => (array.run_time, array.size()),
        None => (job.run_time(Some(Timestamp::now())).unwrap_or(0), 1),
    };
    let most = job.time_limit.map(|limit| limit as f64 * tasks as f64 * per_second);
    Some(Spending { so_far: seconds as f64 * per_second, most, unit: cost::unit(policy) })
}
