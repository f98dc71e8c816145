//! A site like the test lab's, for this crate's tests.

use proptest::test_runner::{Config, RngSeed};

use crate::{
    Gpus, Memory, Node, NodeState, Options, Shape, Supply, Tres,
    duration::Minutes,
    policy::{Admits, Association, Limits, Partition, Policy, Pool, Qos},
    script,
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn options(line: &str) -> Options {
    script::options(&format!("#SBATCH {line}")).unwrap()
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::to_owned).collect()
}

pub fn nodes() -> Vec<Node> {
    let node = |name: &str, partitions, features, cpus, gib: u64, gpus: Option<(&str, u64)>| Node {
        name: name.to_owned(),
        state: NodeState::Idle,
        reason: None,
        partitions: names(partitions),
        features: names(features),
        cpus: Supply { total: cpus, free: cpus },
        memory: Supply { total: gib << 30, free: gib << 30 },
        gpus: gpus.map(|(model, total)| Gpus { model: model.to_owned(), total, free: total }).into_iter().collect(),
        threads_per_core: 1,
    };
    vec![
        node("c1", "compute,scavenger", "epyc,avx2", 32, 128, None),
        node("c2", "compute,scavenger", "epyc,avx2", 32, 128, None),
        node("g1", "gpu,vision,scavenger", "epyc,avx2,ampere", 32, 256, Some(("rtxa4000", 4))),
        node("g2", "gpu,scavenger", "xeon,pascal", 16, 128, Some(("p100", 2))),
    ]
}

pub fn policy() -> Policy {
    let qos = |name: &str, per_job, hours: u32, running_jobs| Qos {
        name: name.to_owned(),
        limits: Limits {
            per_job: Tres::parse(per_job),
            time: Some(Minutes(hours * 60)),
            running_jobs,
            ..Limits::default()
        },
        ..Qos::default()
    };
    let association = |account: &str, qos| Association {
        account: account.to_owned(),
        qos: names(qos),
        default_qos: Some("default".to_owned()),
        pools: vec![Pool { account: account.to_owned(), ..Pool::default() }],
        ..Association::default()
    };
    let partition = |name: &str, admitted_qos| Partition {
        name: name.to_owned(),
        admitted_qos,
        default_time: Some(Minutes(60)),
        max_time: Some(Minutes(7 * 24 * 60)),
        default_memory: Some(Memory::PerCpu(1024)),
        billing_weights: vec![("cpu".into(), 1.0), ("mem".into(), 0.25 / 1024.0), ("gres/gpu".into(), 8.0)],
        ..Partition::default()
    };
    Policy {
        user: "ada".to_owned(),
        cluster: "lab".to_owned(),
        release: Some(2205),
        array_size: Some(1001),
        enforces_associations: true,
        enforces_qos: true,
        enforces_limits: true,
        allocates_memory: true,
        default_account: Some("base".to_owned()),
        associations: vec![
            association("base", "default,medium,scavenger"),
            association("vision", "default,high,medium,scavenger"),
        ],
        qos: vec![
            qos("default", "cpu=4,gres/gpu=1,mem=32G", 168, Some(2)),
            Qos { denies_on_limit: true, ..qos("medium", "cpu=8,gres/gpu=2,mem=64G", 72, None) },
            qos("high", "cpu=16,gres/gpu=4,mem=128G", 36, None),
            qos("scavenger", "", 72, None),
        ],
        partitions: vec![
            Partition { is_default: true, ..partition("compute", Admits::AllBut(names("scavenger"))) },
            partition("gpu", Admits::AllBut(names("scavenger"))),
            Partition {
                accounts: Admits::Only(names("vision")),
                ..partition("vision", Admits::Only(names("medium,high")))
            },
            Partition { preemptable: true, ..partition("scavenger", Admits::Only(names("scavenger"))) },
        ],
        shapes: Shape::group(&nodes()),
        ..Policy::default()
    }
}
