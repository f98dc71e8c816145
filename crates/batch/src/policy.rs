//! The rules that one user's jobs are held to. A single machine has node shapes and nothing else.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Memory, Options, Shape, Tres, duration::Minutes};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    pub user: String,
    pub home: String,
    pub cluster: String,
    /// Slurm's, as in 2205 for 22.05.
    pub release: Option<u32>,
    /// Whether a job needs an association, a QoS of that association, and to keep within their limits.
    pub enforces_associations: bool,
    pub enforces_qos: bool,
    pub enforces_limits: bool,
    /// Whether a job starts only if its account's budget covers all of it.
    pub enforces_whole_budget: bool,
    /// Whether memory is handed out to jobs. If not, sites often leave nodes' memory undeclared.
    pub allocates_memory: bool,
    pub default_account: Option<String>,
    pub associations: Vec<Association>,
    pub qos: Vec<Qos>,
    pub partitions: Vec<Partition>,
    pub shapes: Vec<Shape>,
    /// Options that the user's `SBATCH_*` variables give to a script that does not set them.
    pub defaults: Options,
    /// An array's tasks are numbered below this.
    pub array_size: Option<u64>,
    pub reservations: Vec<Reservation>,
    /// Whether the site hides those that the user is not in.
    pub hides_reservations: bool,
    pub charging: Charging,
    /// What could not be read, each as a sentence.
    pub gaps: Vec<String>,
}

/// How a site words and charges cost, where Slurm cannot say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Charging {
    /// The name of one `billing` for an hour.
    pub unit: Option<String>,
    /// By partition: a job is charged in steps of this part of a node.
    pub smallest_shares: Vec<(String, f64)>,
    /// What the site's own command says is left. An empty account is any.
    pub budgets: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reservation {
    pub name: String,
    /// In seconds since 1970.
    pub start: i64,
    pub end: i64,
    /// As Slurm lists them.
    pub nodes: String,
    pub is_maintenance: bool,
    /// Its jobs may also run outside it.
    pub is_flexible: bool,
    pub admits_user: bool,
    pub accounts: Admits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    pub per_job: Tres,
    pub per_node: Tres,
    pub per_user: Tres,
    pub per_account: Tres,
    pub least_per_job: Tres,
    pub minutes_per_job: Tres,
    /// For all jobs under the QoS together.
    pub in_all: Tres,
    pub time: Option<Minutes>,
    pub running_jobs: Option<u64>,
    pub submitted_jobs: Option<u64>,
}

/// The user's membership of an account, perhaps for one partition only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Association {
    pub account: String,
    pub partition: Option<String>,
    pub qos: Vec<String>,
    pub default_qos: Option<String>,
    pub limits: Limits,
    /// The user's own share, then the account and each of its parents. Every one of them holds.
    pub pools: Vec<Pool>,
}

/// What all the jobs under one level of the account tree may have together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pool {
    pub account: String,
    pub at_once: Tres,
    /// The budget, in resource-minutes.
    pub minutes_left: Tres,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Qos {
    pub name: String,
    pub limits: Limits,
    pub denies_on_limit: bool,
    pub overrides_partition_qos: bool,
    pub overrides_partition_time: bool,
    pub overrides_partition_max_nodes: bool,
    pub overrides_partition_min_nodes: bool,
    pub preemptable: bool,
    /// What use is multiplied by before it is charged.
    pub usage_factor: Option<f64>,
}

/// Which accounts or QoS a partition takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Admits {
    #[default]
    All,
    Only(Vec<String>),
    AllBut(Vec<String>),
}

impl Admits {
    pub fn admits(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => has_name(names, name),
            Self::AllBut(names) => !has_name(names, name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Partition {
    pub name: String,
    pub is_default: bool,
    pub hidden: bool,
    /// Drained or inactive: it takes no new jobs.
    pub closed: bool,
    /// It takes jobs, but starts none.
    pub down: bool,
    /// Kept for root, or for groups that the user is not in.
    pub bars_user: bool,
    pub needs_reservation: bool,
    pub accounts: Admits,
    pub admitted_qos: Admits,
    /// A QoS whose limits hold for every job here.
    pub qos: Option<String>,
    pub default_time: Option<Minutes>,
    pub max_time: Option<Minutes>,
    pub min_nodes: u64,
    pub max_nodes: Option<u64>,
    pub max_cpus_per_node: Option<u64>,
    pub default_memory: Option<Memory>,
    pub max_memory: Option<Memory>,
    /// For a job with GPUs that names no CPUs, or no memory.
    pub default_cpus_per_gpu: Option<u64>,
    pub default_memory_per_gpu: Option<u64>,
    pub whole_nodes: bool,
    pub preemptable: bool,
    /// What one of each resource is billed. Without weights, a job is billed its CPUs.
    pub billing_weights: Vec<(String, f64)>,
    pub bills_largest_only: bool,
}

/// Accounts and QoS ignore letter case. Partitions and GPU types do not.
pub(crate) fn has_name(names: &[String], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Where a job runs and who pays: one account, partition and QoS, as far as the site has them.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub policy: &'a Policy,
    pub association: Option<&'a Association>,
    pub partition: Option<&'a Partition>,
    pub qos: Option<&'a Qos>,
}

impl Policy {
    pub fn qos_named(&self, name: &str) -> Option<&Qos> {
        self.qos.iter().find(|qos| qos.name.eq_ignore_ascii_case(name))
    }

    /// An association for this very partition comes before the account's general one.
    pub fn association(&self, account: &str, partition: Option<&str>) -> Option<&Association> {
        let of_account = || self.associations.iter().filter(|found| found.account.eq_ignore_ascii_case(account));
        let general = || of_account().find(|found| found.partition.is_none());
        of_account().find(|found| found.partition.as_deref() == partition).or_else(general)
    }

    /// The user's accounts, the default first.
    pub fn accounts(&self) -> Vec<&str> {
        let mut accounts: Vec<_> = self.associations.iter().map(|found| found.account.as_str()).collect();
        accounts.sort_by_key(|account| (self.default_account.as_deref() != Some(account), *account));
        accounts.dedup();
        accounts
    }
}

impl<'a> Place<'a> {
    pub fn account_name(&self) -> Option<&'a str> {
        self.association.map(|association| association.account.as_str())
    }

    pub fn partition_name(&self) -> Option<&'a str> {
        self.partition.map(|partition| partition.name.as_str())
    }

    pub fn qos_name(&self) -> Option<&'a str> {
        self.qos.map(|qos| qos.name.as_str())
    }

    /// The options that send a job here.
    pub fn options(&self) -> impl Iterator<Item = (&'static str, &'a str)> + use<'a> {
        let names = [("account", self.account_name()), ("partition", self.partition_name()), ("qos", self.qos_name())];
        names.into_iter().filter_map(|(option, name)| Some((option, name?)))
    }

    pub fn preemptable(&self) -> bool {
        self.partition.is_some_and(|partition| partition.preemptable) || self.qos.is_some_and(|qos| qos.preemptable)
    }

    pub fn shapes(&self) -> impl Iterator<Item = &'a Shape> + use<'a> {
        let partition = self.partition;
        let shapes = self.policy.shapes.iter();
        shapes.filter(move |shape| partition.is_none_or(|partition| shape.partitions.contains(&partition.name)))
    }

    /// The GPU models here, in order of name.
    pub fn gpu_models(&self) -> Vec<&'a str> {
        let mut models: Vec<_> = self.shapes().flat_map(|shape| &shape.gpus).map(|(model, _)| model.as_str()).collect();
        models.sort_unstable();
        models.dedup();
        models
    }

    pub fn may_use(&self, reservation: &Reservation) -> bool {
        let pools = self.association.iter().flat_map(|association| &association.pools);
        let mut accounts = pools.map(|pool| pool.account.as_str()).chain(self.account_name());
        let admits = |account| reservation.accounts.admits(account);
        reservation.admits_user
            && match reservation.accounts {
                Admits::Only(_) => self.association.is_none() || accounts.any(admits),
                _ => self.account_name().is_none_or(admits),
            }
    }

    /// The default account and the default QoS of an account come first.
    pub(crate) fn departures_from_defaults(&self) -> usize {
        let default_qos = self.association.and_then(|association| association.default_qos.as_deref());
        let defaults = [
            self.account_name() == self.policy.default_account.as_deref(),
            self.qos_name() == default_qos,
            self.partition.is_none_or(|partition| partition.is_default),
        ];
        defaults.iter().filter(|is_default| !**is_default).count()
    }
}
