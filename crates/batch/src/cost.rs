//! What a job costs. One unit is one of Slurm's `billing` for an hour.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Request, Shape, Tres,
    check::{Ceilings, Demand},
    duration::Minutes,
    policy::{Partition, Place, Policy},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Slurm's `billing` for one task, on as few nodes as hold it, and of those the dearest.
    pub billing: u64,
    /// The same, should Slurm spread it over as many nodes as it allows.
    pub most_billing: u64,
    /// For every task, at its full time. Absent where time has no limit.
    pub most: Option<f64>,
    pub budget_left: Option<f64>,
    pub unit: String,
}

impl Cost {
    pub(crate) fn of(request: &Request, demand: &Demand, place: Place) -> Option<Self> {
        let by_default = place.partition?.default_time;
        let time = request.time.filter(|time| *time != Minutes::UNLIMITED);
        let cap = Ceilings::at(place, None).time;
        let time = time.or([by_default.filter(|_| request.time.is_none()), cap].into_iter().flatten().min());
        let hourly = [&demand.most, &demand.spread].map(|tres| hourly(tres, &demand.shapes, place));
        let hours = time.map(|time| f64::from(time.0) / 60.0 * request.array.map_or(1, |array| array.count) as f64);
        let [billing, spread] = [&demand.most, &demand.spread].map(|tres| tres.get(Tres::BILLING).unwrap_or(0));
        Some(Self {
            billing,
            most_billing: billing.max(spread),
            most: hours.map(|hours| hours * hourly[0].max(hourly[1])),
            budget_left: budget_left(place),
            unit: unit(place.policy),
        })
    }

    /// With another part of the same heterogeneous job.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            billing: self.billing.saturating_add(other.billing),
            most_billing: self.most_billing.saturating_add(other.most_billing),
            most: self.most.zip(other.most).map(|(own, other)| own + other),
            ..self
        }
    }
}

pub fn unit(policy: &Policy) -> String {
    policy.charging.unit.clone().unwrap_or_else(|| "billing units".to_owned())
}

/// As Slurm works it out, which truncates.
pub(crate) fn billing(tres: &Tres, partition: Option<&Partition>) -> u64 {
    let Some(partition) = partition.filter(|partition| !partition.billing_weights.is_empty()) else {
        return tres.get(Tres::CPU).unwrap_or(0);
    };
    let terms = partition.billing_weights.iter().map(|(name, weight)| tres.get(name).unwrap_or(0) as f64 * weight);
    (if partition.bills_largest_only { terms.fold(0.0, f64::max) } else { terms.sum() }) as u64
}

/// What an hour of these resources is charged, on the dearest of these nodes.
pub fn hourly<'a>(tres: &Tres, shapes: impl IntoIterator<Item = &'a Shape>, place: Place) -> f64 {
    let of_slurm = tres.get(Tres::BILLING).unwrap_or_else(|| billing(tres, place.partition)) as f64;
    let shares = &place.policy.charging.smallest_shares;
    let step = shares.iter().find(|(partition, _)| place.partition_name() == Some(partition)).map(|(_, step)| *step);
    let nodes = tres.get(Tres::NODE).unwrap_or(1).max(1) as f64;
    let in_steps = |shape: &Shape| {
        let mut whole = Tres::default();
        [(Tres::NODE, 1), (Tres::CPU, shape.cpus), (Tres::MEMORY, shape.memory_mib)]
            .into_iter()
            .for_each(|(name, amount)| whole.set(name, amount));
        shape.gpus.iter().for_each(|(model, amount)| whole.set_gpus(model, *amount));
        whole.set(Tres::GPU, shape.gpus_of(""));
        let part = |name| Some(tres.get(name)? as f64 / nodes / whole.get(name).filter(|all| *all > 0)? as f64);
        let share = [Tres::CPU, Tres::MEMORY, Tres::GPU].into_iter().filter_map(part).fold(0.0, f64::max);
        let steps = (share / step? - 1e-9).ceil().max(1.0);
        Some((steps * step?).min(1.0) * nodes * billing(&whole, place.partition) as f64)
    };
    shapes.into_iter().filter_map(in_steps).fold(of_slurm, f64::max)
        * place.qos.and_then(|qos| qos.usage_factor).unwrap_or(1.0)
}

/// The site's own word comes before Slurm's. Of several levels of the account tree, the tightest holds.
pub fn budget_left(place: Place) -> Option<f64> {
    let of = |account: &str| place.policy.charging.budgets.iter().find(|(name, _)| name.eq_ignore_ascii_case(account));
    if let Some((_, left)) = place.account_name().and_then(of).or_else(|| of("")) {
        return Some(*left);
    }
    let name =
        if place.partition.is_some_and(|found| found.billing_weights.is_empty()) { Tres::CPU } else { Tres::BILLING };
    let pools = place.association?.pools.iter();
    let minutes = pools.flat_map(|pool| [pool.minutes_left.get(Tres::BILLING), pool.minutes_left.get(name)]).flatten();
    Some(minutes.min()? as f64 / 60.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Memory, check::check, testing};

    fn cost(policy: &Policy, line: &str) -> (u64, Option<f64>) {
        let cost = check(&testing::options(line), policy).cost.unwrap();
        (cost.billing, cost.most)
    }

    #[test]
    fn arrays_and_whole_nodes_are_counted_in_full() {
        let policy = testing::policy();
        assert_eq!(cost(&policy, "-p gpu --gres=gpu:2 -c4 --mem=32G -t 12:00:00"), (28, Some(336.0)));
        assert_eq!(cost(&policy, "-a 1-100%2 -t 30"), (1, Some(50.0)));
        assert_eq!(cost(&policy, "-p gpu --exclusive --gres=gpu:rtxa4000:1 --mem=4G"), (65, Some(65.0)));
    }

    #[test]
    fn a_job_that_may_be_spread_pays_for_memory_on_each_node() {
        assert_eq!(cost(&testing::policy(), "-n4 --mem=8G"), (6, Some(8.0)));
    }

    #[test]
    fn a_smallest_share_is_charged_in_steps() {
        let mut policy = testing::policy();
        policy.charging.smallest_shares = vec![("compute".to_owned(), 0.25)];
        assert_eq!(
            ["-c1", "-c8", "-c9", "--mem=100G"].map(|line| cost(&policy, line).1),
            [16.0, 16.0, 32.0, 64.0].map(Some)
        );
    }

    #[test]
    fn what_slurm_adds_by_itself_is_counted() {
        let mut policy = testing::policy();
        policy.qos[0].usage_factor = Some(2.0);
        policy.partitions[0].max_memory = Some(Memory::PerCpu(4096));
        policy.partitions[1].default_cpus_per_gpu = Some(4);
        assert_eq!([cost(&policy, "--mem=16G"), cost(&policy, "-p gpu -G1 -N1")], [(8, Some(16.0)), (13, Some(26.0))]);
        policy.shapes.iter_mut().for_each(|shape| shape.threads_per_core = 2);
        assert_eq!(cost(&policy, "-c3").0, 5);
    }
}
