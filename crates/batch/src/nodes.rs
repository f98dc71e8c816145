//! The machines that jobs run on: what each has, and what is free.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Supply {
    pub total: u64,
    pub free: u64,
}

impl std::iter::Sum for Supply {
    fn sum<I: Iterator<Item = Self>>(supplies: I) -> Self {
        supplies.fold(Self::default(), |sum, next| Self { total: sum.total + next.total, free: sum.free + next.free })
    }
}

/// GPUs of one model. The model is Slurm's type name, or empty where the site gave none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Gpus {
    pub model: String,
    pub total: u64,
    pub free: u64,
}

impl Gpus {
    /// Adds up those of the same model, in order of name.
    pub fn by_model(all: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut sums = BTreeMap::new();
        for gpus in all {
            let (total, free) = sums.entry(gpus.model).or_insert((0, 0));
            *total += gpus.total;
            *free += gpus.free;
        }
        sums.into_iter().map(|(model, (total, free))| Self { model, total, free }).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Idle,
    Mixed,
    Full,
    Reserved,
    Drained,
    #[serde(other)]
    Down,
}

/// "Free" means usable: a drained node has nothing free, and neither has a GPU with no CPU or memory beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub state: NodeState,
    /// Why the node is drained or down.
    pub reason: Option<String>,
    pub partitions: Vec<String>,
    pub features: Vec<String>,
    pub cpus: Supply,
    /// In bytes.
    pub memory: Supply,
    pub gpus: Vec<Gpus>,
    /// How many of its CPUs make one core. Zero where that is not known.
    #[serde(default)]
    pub threads_per_core: u64,
}

impl Node {
    /// Free GPUs of this model; of any, if it is empty.
    pub fn free_gpus(&self, model: &str) -> u64 {
        self.gpus.iter().filter(|gpus| model.is_empty() || gpus.model == model).map(|gpus| gpus.free).sum()
    }
}

/// A group of nodes that are built alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shape {
    pub count: u64,
    /// In order.
    pub names: Vec<String>,
    pub partitions: Vec<String>,
    pub features: Vec<String>,
    pub cpus: u64,
    pub threads_per_core: u64,
    pub memory_mib: u64,
    pub gpus: Vec<(String, u64)>,
}

impl Shape {
    pub fn group(nodes: &[Node]) -> Vec<Self> {
        let mut shapes = BTreeMap::new();
        for node in nodes {
            let gpus: Vec<_> = node.gpus.iter().map(|gpus| (gpus.model.clone(), gpus.total)).collect();
            let sizes @ (cpus, threads_per_core, memory_mib) =
                (node.cpus.total, node.threads_per_core, node.memory.total >> 20);
            let shape = shapes.entry((&node.partitions, &node.features, sizes, gpus.clone())).or_insert_with(|| {
                let (partitions, features) = (node.partitions.clone(), node.features.clone());
                Self { partitions, features, cpus, threads_per_core, memory_mib, gpus, ..Self::default() }
            });
            shape.count += 1;
            shape.names.push(node.name.clone());
        }
        shapes.values_mut().for_each(|shape| shape.names.sort());
        shapes.into_values().collect()
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.names.binary_search_by(|own| own.as_str().cmp(name)).is_ok()
    }

    /// GPUs of this model on one node; of any, if it is empty.
    pub fn gpus_of(&self, model: &str) -> u64 {
        self.gpus.iter().filter(|(name, _)| model.is_empty() || name == model).map(|(_, amount)| amount).sum()
    }
}
