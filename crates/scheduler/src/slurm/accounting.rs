//! The user's associations, QoS and budgets, from sacctmgr and sshare.

use portico_api::Problem;
use portico_batch::{
    Tres,
    duration::Minutes,
    policy::{Association, Limits, Pool, Qos},
};

use super::{
    Commands,
    text::{names, present, table},
};

// The long field names, since some of the short ones came only in later releases.
const MEMBERSHIP: &str = "format=Account,Partition,DefaultQOS,QOS,GrpTRES,\
    MaxTRESPerJob,MaxTRESPerNode,MaxTRESMinsPerJob,MaxWall,MaxJobs,MaxSubmitJobs";
const QOS: &str = "format=Name,Flags,Preempt,PreemptMode,UsageFactor,GrpTRES,MaxTRESPerUser,MaxTRESPerAccount,\
    MinTRESPerJob,MaxTRESPerJob,MaxTRESPerNode,MaxTRESMinsPerJob,MaxWall,MaxJobsPerUser,MaxSubmitJobsPerUser";

pub struct Accounting {
    pub default_account: Option<String>,
    pub associations: Vec<Association>,
    pub qos: Vec<Qos>,
}

/// Each call takes a third of a second or more, so they run side by side.
pub async fn read(commands: &Commands, cluster: &str, user: &str) -> Result<Accounting, Problem> {
    let (in_cluster, of_user) = (format!("cluster={cluster}"), format!("users={user}"));
    let show = async |arguments: &[&str]| commands.text("sacctmgr", &[&["-nP", "show"], arguments].concat()).await;
    // Without the multifactor priority plugin there are no shares, and sshare fails.
    let shares = async {
        Ok(commands.text("sshare", &["-nP", "-o", "Account,User,GrpTRESMins,GrpTRESRaw"]).await.unwrap_or_default())
    };
    let (memberships, tree, default, qos, shares) = tokio::try_join!(
        async { show(&["assoc", &in_cluster, &of_user, MEMBERSHIP]).await },
        async { show(&["assoc", &in_cluster, "users=", "format=Account,ParentName,GrpTRES"]).await },
        async { show(&["user", user, &in_cluster, "format=DefaultAccount"]).await },
        show(&["qos", QOS]),
        shares,
    )?;
    Ok(Accounting {
        default_account: default.lines().find_map(|line| present(line.trim())).map(str::to_owned),
        associations: associations(&memberships, &tree, &shares, user),
        qos: qos_list(&qos),
    })
}

fn limits([per_job, per_node, minutes_per_job, time, running_jobs, submitted_jobs]: [&str; 6]) -> Limits {
    Limits {
        per_job: Tres::parse(per_job),
        per_node: Tres::parse(per_node),
        minutes_per_job: Tres::parse(minutes_per_job),
        time: Minutes::from_slurm(time).filter(|time| *time != Minutes::UNLIMITED),
        running_jobs: running_jobs.parse().ok(),
        submitted_jobs: submitted_jobs.parse().ok(),
        ..Limits::default()
    }
}

fn associations(memberships: &str, tree: &str, shares: &str, user: &str) -> Vec<Association> {
    let (tree, shares): (Vec<[&str; 3]>, Vec<[&str; 4]>) = (table(tree).collect(), table(shares).collect());
    let pool = |account: &str, user: &str, at_once: &str| {
        let mut minutes_left = Tres::default();
        if let Some([_, _, budget, used]) = shares.iter().find(|row| row[0] == account && row[1] == user) {
            let used = Tres::parse(used);
            for (name, minutes) in Tres::parse(budget).iter() {
                minutes_left.set(name, minutes.saturating_sub(used.get(name).unwrap_or(0)));
            }
        }
        Pool { account: account.to_owned(), at_once: Tres::parse(at_once), minutes_left }
    };
    let row_of = |account: &str| tree.iter().find(|row| row[0] == account);
    let association = |[account, partition, default_qos, qos, at_once, rest @ ..]: [&str; 11]| {
        let ancestors = std::iter::successors(row_of(account), |row| row_of(row[1])).take(tree.len());
        Association {
            account: account.to_owned(),
            partition: present(partition).map(str::to_owned),
            qos: names(qos),
            default_qos: present(default_qos).map(str::to_owned),
            limits: limits(rest),
            pools: [pool(account, user, at_once)]
                .into_iter()
                .chain(ancestors.map(|row| pool(row[0], "", row[2])))
                .collect(),
        }
    };
    table(memberships).map(association).collect()
}

/// `preemptable` here says only that another QoS names this one. Whether the cluster preempts by QoS is settled later.
fn qos_list(output: &str) -> Vec<Qos> {
    let rows: Vec<[&str; 15]> = table(output).collect();
    let qos =
        |&[name, flags, _, preempt_mode, factor, in_all, per_user, per_account, least, ref rest @ ..]: &[&str; 15]| {
            let has = |flag| flags.split(',').any(|set| set == flag);
            let limits = Limits {
                in_all: Tres::parse(in_all),
                per_user: Tres::parse(per_user),
                per_account: Tres::parse(per_account),
                least_per_job: Tres::parse(least),
                ..limits(*rest)
            };
            Qos {
                name: name.to_owned(),
                // A relative QoS holds percentages, which are left to Slurm.
                limits: if has("Relative") { Limits { time: limits.time, ..Limits::default() } } else { limits },
                usage_factor: factor.parse().ok().filter(|factor: &f64| factor.is_finite()),
                denies_on_limit: has("DenyOnLimit"),
                overrides_partition_qos: has("OverPartQOS"),
                overrides_partition_time: has("PartitionTimeLimit"),
                overrides_partition_max_nodes: has("PartitionMaxNodes"),
                overrides_partition_min_nodes: has("PartitionMinNodes"),
                preemptable: preempt_mode != "off"
                    && rows.iter().any(|row| row[2].split(',').any(|victim| victim == name)),
            }
        };
    rows.iter().map(qos).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_and_pools_come_from_every_level_of_the_tree() {
        let tree = "root||\nphysics|root|gres/gpu=8\noptics|physics|\n";
        let shares = "root|||\n physics||billing=1000|cpu=7,billing=400\n  optics|||\n   optics|ada|cpu=50|cpu=60\n";
        let found = associations("optics||low|low,high||cpu=4|||1-00:00:00|2|\n", tree, shares, "ada").remove(0);
        let pools: Vec<_> = found.pools.iter().map(|pool| (pool.account.as_str(), pool.minutes_left.clone())).collect();
        let expected = [("optics", "cpu=0"), ("optics", ""), ("physics", "billing=600"), ("root", "")];
        assert_eq!(pools, expected.map(|(account, left)| (account, Tres::parse(left))));
        assert_eq!((found.pools[2].at_once.get(Tres::GPU), found.limits.time), (Some(8), Some(Minutes(1440))));
    }

    #[test]
    fn a_qos_is_preemptable_if_another_names_it() {
        let qos = qos_list(
            "low|||cluster|0.500000||||||||||\nhigh|OverPartQOS,DenyOnLimit|low|cluster|1.000000|mem=112.50T|||||||||\n",
        );
        assert_eq!((qos[0].preemptable, qos[1].preemptable, qos[1].denies_on_limit), (true, false, true));
        assert_eq!(qos[1].limits.in_all.get(Tres::MEMORY), Some(117_964_800));
    }
}
