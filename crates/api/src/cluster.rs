//! What the cluster has, and what is free.

use std::{collections::BTreeSet, sync::Arc};

use crate::endpoint::Moment;
use jiff::Timestamp;
use portico_batch::{Gpus, Node, NodeState, Supply};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::endpoints;

endpoints! {
    GetCluster => Cluster: GET "/cluster", OK, Read, Front;
    ListNodes => NodeList: GET "/cluster/nodes", OK, Read, Front;
    ListPartitions => PartitionList: GET "/cluster/partitions", OK, Read, Front;
    ReadCluster => Arc<ClusterSnapshot>: GET "/worker/cluster", OK, Internal, Worker;
}

/// What the cluster has, and what is free.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetCluster {}

/// Every node, with what is free on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListNodes {
    #[serde(default)]
    pub offset: usize,
    pub limit: Option<usize>,
}

/// What each partition has, and what is free in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListPartitions {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionList {
    pub partitions: Vec<Cluster>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadCluster {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSnapshot {
    pub name: String,
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub shows_everyone: Openness,
}

/// What every account sees alike, and so may be fetched once for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Openness {
    pub jobs: bool,
    pub nodes: bool,
}

/// Marks the last known state, given because the scheduler is not answering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stale {
    #[schemars(with = "Moment")]
    pub as_of: Timestamp,
    pub because: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub name: String,
    /// The free ones are wholly idle.
    pub nodes: Supply,
    pub cpus: Supply,
    pub memory: Supply,
    pub gpus: Vec<Gpus>,
    pub stale: Option<Stale>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    pub total: usize,
    pub nodes: Vec<Node>,
}

impl ClusterSnapshot {
    pub fn totals(&self, stale: Option<Stale>) -> Cluster {
        Cluster { stale, ..totals(&self.name, self.nodes.iter()) }
    }

    pub fn of_partition(&self, name: &str) -> Cluster {
        totals(name, self.nodes.iter().filter(|node| node.partitions.iter().any(|own| own == name)))
    }

    /// A single machine is one partition, with no name.
    pub fn partitions(&self) -> Vec<Cluster> {
        let names: BTreeSet<_> = self.nodes.iter().flat_map(|node| &node.partitions).collect();
        if names.is_empty() {
            return vec![totals("", self.nodes.iter())];
        }
        names.into_iter().map(|name| self.of_partition(name)).collect()
    }
}

fn totals<'a>(name: &str, nodes: impl Iterator<Item = &'a Node> + Clone) -> Cluster {
    let nodes = || nodes.clone();
    Cluster {
        name: name.to_owned(),
        nodes: nodes().map(|node| Supply { total: 1, free: (node.state == NodeState::Idle).into() }).sum(),
        cpus: nodes().map(|node| node.cpus).sum(),
        memory: nodes().map(|node| node.memory).sum(),
        gpus: Gpus::by_model(nodes().flat_map(|node| node.gpus.clone())),
        stale: None,
    }
}
