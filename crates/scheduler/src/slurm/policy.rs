//! Puts configuration, partitions, accounting and nodes together as the rules for one user.

use portico_batch::{
    Memory, Node, Options, Shape, Tres,
    duration::Minutes,
    policy::{Admits, Partition, Policy, Reservation},
    size::Mebibytes,
};

use super::{
    accounting::Accounting,
    text::{self, Settings, names, present},
};

pub struct User<'a> {
    pub name: &'a str,
    pub groups: &'a [String],
    pub defaults: Options,
}

pub fn assemble(
    config: &Settings,
    partitions: &str,
    accounting: Option<Accounting>,
    nodes: &[Node],
    user: User,
) -> Policy {
    let lines: Vec<_> =
        partitions.lines().filter(|line| line.starts_with("PartitionName=")).map(Settings::of_line).collect();
    let top_tier = lines.iter().filter_map(|line| line.number("PriorityTier")).max();
    let mut policy = Policy {
        user: user.name.to_owned(),
        cluster: config.get("ClusterName").to_owned(),
        release: text::release(config.get("SLURM_VERSION")),
        array_size: config.number("MaxArraySize"),
        hides_reservations: config.lists("PrivateData", "reservations"),
        allocates_memory: config.get("SelectTypeParameters").to_uppercase().contains("MEMORY"),
        partitions: lines.iter().map(|line| partition(line, config, top_tier, &user)).collect(),
        shapes: Shape::group(nodes),
        defaults: user.defaults,
        ..Policy::default()
    };
    // Where single CPUs are handed out, a job is not given whole cores.
    if config.get("SelectTypeParameters").to_uppercase().contains("CR_CPU") {
        policy.shapes.iter_mut().for_each(|shape| shape.threads_per_core = 1);
    }
    if let Some(mut accounting) = accounting {
        let enforces = |what| config.lists("AccountingStorageEnforce", what);
        let preempts_by_qos = config.get("PreemptType").ends_with("qos");
        accounting.qos.iter_mut().for_each(|qos| qos.preemptable &= preempts_by_qos);
        policy = Policy {
            enforces_associations: enforces("associations"),
            enforces_qos: enforces("qos"),
            enforces_limits: enforces("limits"),
            enforces_whole_budget: enforces("safe"),
            default_account: accounting.default_account,
            associations: accounting.associations,
            qos: accounting.qos,
            ..policy
        };
    }
    policy
}

fn partition(line: &Settings, config: &Settings, top_tier: Option<u64>, user: &User) -> Partition {
    let is = |key| line.get(key) == "YES";
    let time = |key| Minutes::from_slurm(line.get(key)).filter(|time| *time != Minutes::UNLIMITED);
    let memory = |prefix: &str| {
        let of = |settings: &Settings| {
            let size = |suffix| settings.number(&format!("{prefix}{suffix}")).filter(|size| *size > 0);
            size("CPU").map(Memory::PerCpu).or(size("Node").map(Memory::PerNode))
        };
        of(line).or_else(|| of(config))
    };
    let for_gpus = |key: &str| {
        let entries = line.get("JobDefaults").split(',').chain(config.get("JobDefaults").split(','));
        entries.filter_map(|entry| entry.split_once('=')).find(|(own, _)| own.eq_ignore_ascii_case(key))?.1.parse().ok()
    };
    let groups = admits(line, "AllowGroups", "");
    let is_outsider = is("RootOnly") || !user.groups.iter().any(|group| groups.admits(group)) && groups != Admits::All;
    Partition {
        name: line.get("PartitionName").to_owned(),
        is_default: is("Default"),
        hidden: is("Hidden"),
        closed: ["DRAIN", "INACTIVE"].contains(&line.get("State")),
        down: line.get("State") == "DOWN",
        bars_user: is_outsider && user.name != "root",
        needs_reservation: is("ReqResv"),
        accounts: admits(line, "AllowAccounts", "DenyAccounts"),
        admitted_qos: admits(line, "AllowQos", "DenyQos"),
        qos: present(line.get("QoS")).map(str::to_owned),
        default_time: time("DefaultTime"),
        max_time: time("MaxTime"),
        min_nodes: line.number("MinNodes").unwrap_or(0),
        max_nodes: line.number("MaxNodes"),
        max_cpus_per_node: line.number("MaxCPUsPerNode"),
        default_memory: memory("DefMemPer"),
        max_memory: memory("MaxMemPer"),
        default_cpus_per_gpu: for_gpus("DefCpuPerGPU"),
        default_memory_per_gpu: for_gpus("DefMemPerGPU"),
        whole_nodes: line.get("OverSubscribe") == "EXCLUSIVE"
            || line.get("Exclusive") == "NODE"
            || config.get("SelectType").ends_with("linear"),
        preemptable: config.get("PreemptType").ends_with("partition_prio")
            && !["OFF", "GANG"].contains(&line.get("PreemptMode"))
            && line.number("PriorityTier") < top_tier,
        billing_weights: line.get("TRESBillingWeights").split(',').filter_map(weight).collect(),
        bills_largest_only: config.get("PriorityFlags").contains("MAX_TRES"),
    }
}

pub fn reservations(listing: &str, user: &User) -> Vec<Reservation> {
    let reservation = |line: Settings| {
        // A list of names that start with a dash is of those who are kept out.
        let rule = |key| match names(line.get(key)) {
            all if all.is_empty() => Admits::All,
            all if all[0].starts_with('-') => {
                Admits::AllBut(all.iter().map(|name| name.replacen('-', "", 1)).collect())
            }
            all => Admits::Only(all),
        };
        let (groups, accounts) = (rule("Groups"), rule("Accounts"));
        let is_in_group = groups == Admits::All || user.groups.iter().any(|group| groups.admits(group));
        Some(Reservation {
            name: line.get("ReservationName").to_owned(),
            start: line.get("StartTime").parse().ok()?,
            end: line.get("EndTime").parse().ok()?,
            nodes: present(line.get("Nodes")).unwrap_or_default().to_owned(),
            is_maintenance: line.lists("Flags", "MAINT"),
            is_flexible: line.lists("Flags", "FLEX") || line.lists("Flags", "ANY_NODES"),
            admits_user: rule("Users").admits(user.name) && is_in_group,
            accounts,
        })
    };
    listing
        .lines()
        .filter(|line| line.starts_with("ReservationName="))
        .map(Settings::of_line)
        .filter_map(reservation)
        .collect()
}

fn admits(line: &Settings, allow: &str, deny: &str) -> Admits {
    match (present(line.get(allow)).filter(|list| *list != "ALL"), present(line.get(deny))) {
        (Some(allowed), _) => Admits::Only(names(allowed)),
        (None, Some(denied)) => Admits::AllBut(names(denied)),
        (None, None) => Admits::All,
    }
}

/// `Mem=0.25G` is a quarter for each GiB, and memory is counted in MiB.
fn weight(entry: &str) -> Option<(String, f64)> {
    let (name, value) = entry.split_once('=')?;
    let name =
        name.split_once(':').map_or(name.to_lowercase(), |(kind, model)| format!("{}:{model}", kind.to_lowercase()));
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let per = if name == Tres::MEMORY { Mebibytes::from_slurm(&format!("1{unit}"))?.0 } else { 1 };
    Some((name, number.parse::<f64>().ok()? / per as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(config: &str, partitions: &str) -> Vec<Partition> {
        let user = User { name: "ada", groups: &["staff".to_owned()], defaults: Options::default() };
        assemble(&Settings::of_config(config), partitions, None, &[], user).partitions
    }

    #[test]
    fn a_partition_inherits_memory_rules_from_the_cluster() {
        let line = "PartitionName=a DefMemPerNode=UNLIMITED MaxMemPerNode=9000 TRESBillingWeights=CPU=1,Mem=0.25G,GRES/gpu:A100=8";
        let partition = read("DefMemPerCPU            = 1024\n", line).remove(0);
        assert_eq!(
            (partition.default_memory, partition.max_memory),
            (Some(Memory::PerCpu(1024)), Some(Memory::PerNode(9000)))
        );
        let weights = [("cpu", 1.0), ("mem", 0.25 / 1024.0), ("gres/gpu:A100", 8.0)];
        assert_eq!(partition.billing_weights, weights.map(|(name, weight)| (name.to_owned(), weight)));
    }

    #[test]
    fn groups_and_tiers_decide_who_is_barred_and_who_is_preempted() {
        let lines = "PartitionName=a AllowGroups=owners PriorityTier=9 PreemptMode=REQUEUE\n\
                     PartitionName=b AllowGroups=x,staff PriorityTier=1 PreemptMode=REQUEUE\n";
        let partitions = read("PreemptType = preempt/partition_prio\n", lines);
        assert_eq!(
            partitions.iter().map(|found| (found.bars_user, found.preemptable)).collect::<Vec<_>>(),
            [(true, false), (false, true)]
        );
    }
}
