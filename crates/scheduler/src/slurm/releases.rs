//! One job, node and partition in the shapes that four releases print them. Each must give the same.

use portico_api::jobs::{Exit, Job};
use portico_batch::{Memory, NodeState, Options, policy::Admits};

use super::{history, nodes, policy, queue, steps, text, text::Settings};

struct Sample {
    version: &'static str,
    /// What `-M` puts before the rows.
    heading: &'static str,
    gres: &'static str,
    dependency: &'static str,
    status: &'static str,
    no_time: &'static str,
    memory_used: [&'static str; 2],
    node: &'static str,
    partition: &'static str,
    reservation: &'static str,
}

const SAMPLES: [(u32, Sample); 4] = [
    (
        1808,
        Sample {
            version: "slurm 18.08.9",
            heading: "CLUSTER: physics\n",
            gres: "gpu:a100:2",
            dependency: "afterok:40",
            status: "768",
            no_time: "Unknown",
            memory_used: ["1048576K", "2097152K"],
            node: "State=MIXED+DRAIN Gres=gpu:a100:4 GresDrain=N/A GresUsed=gpu:a100:2(IDX:0-1)",
            partition: "AllowAccounts=optics AllowQos=ALL ExclusiveUser=NO OverSubscribe=NO JobDefaults=(null)",
            reservation: "Flags=MAINT,SPEC_NODES Users=root Accounts=(null) Watts=n/a",
        },
    ),
    (
        2108,
        Sample {
            version: "slurm 21.08.8-2",
            heading: "",
            gres: "gres:gpu:a100:2",
            dependency: "afterok:40(unfulfilled)",
            status: "768",
            no_time: "Unknown",
            memory_used: ["1073741824", "2147483648"],
            node: "State=MIXED+DRAIN Gres=gpu:a100:4(S:0-1) GresUsed=gpu:a100:2(IDX:0,3),mps:0",
            partition: "AllowAccounts=optics AllowQos=ALL ExclusiveUser=NO OverSubscribe=NO JobDefaults=DefCpuPerGPU=4",
            reservation: "Flags=MAINT,IGNORE_JOBS Users=root Groups=(null) Accounts=(null) MaxStartDelay=(null)",
        },
    ),
    (
        2311,
        Sample {
            version: "slurm-wlm 23.11.4",
            heading: "",
            gres: "gres/gpu:a100:2",
            dependency: "afterok:40_*(unfulfilled)",
            status: "3:0",
            no_time: "None",
            memory_used: ["1048576K", "2G"],
            node: "CPUEfctv=64 State=MIXED+DRAIN+PLANNED Gres=gpu:a100:4(S:0-1),shard:16 GresUsed=gpu:a100:2(IDX:0-1),shard:0(0/4,0/4,0/4,0/4)",
            partition: "AllowAccounts=optics DenyQos=low ExclusiveUser=NO OverSubscribe=YES:4 JobDefaults=DefCpuPerGPU=4,DefMemPerGPU=9",
            reservation: "Flags=MAINT,WEEKLY,ALL_NODES Users=(null) Groups=admins Accounts=(null)",
        },
    ),
    (
        2505,
        Sample {
            version: "slurm 25.05.3",
            heading: "",
            gres: "gres/gpu:a100:2",
            dependency: "afterok:40(unfulfilled)",
            status: "3:0",
            no_time: "None",
            memory_used: ["1024M", "2048.00M"],
            node: "CPUEfctv=64 State=MIXED+DRAIN+BLOCKED Gres=gpu:a100:4(S:0) GresUsed=gpu:a100:2(IDX:2-3)",
            partition: "AllowAccounts=optics AllowQos=ALL ExclusiveUser=NO ExclusiveTopo=NO OverSubscribe=NO MaxCPUsPerSocket=UNLIMITED",
            reservation: "Flags=MAINT Users=-ada Groups=(null) Accounts=(null) State=INACTIVE",
        },
    ),
];

const TRES: &str = "billing=24,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=32G,node=1";

fn queue_of(release: u32, Sample { heading, gres, dependency, status, .. }: &Sample) -> Vec<Job> {
    let rows = [
        (
            format!(
                "41_7|48|fit|ada|FAILED|NonZeroExitCode|optics|gpu|normal|n01|1|{gres}|100|160|220|2:00:00|/w|(null)||"
            ),
            *status,
        ),
        (
            format!(
                "41_[8-20%2]|41|fit|ada|PENDING|Dependency|optics|gpu|normal||1|{gres}|100|N/A|N/A|2:00:00|/w|(null)|{dependency}|"
            ),
            "",
        ),
        (
            format!(
                "50+1|51|mpi|ada|PENDING|Resources|optics|gpu|normal||1|{gres}|100|9000|16200|2:00:00|/w|(null)|(null)|"
            ),
            "",
        ),
    ];
    if release < 2002 {
        let listing: String = rows.iter().map(|(row, _)| format!("{row}\n")).collect();
        let totals = format!("{heading}48 {status} {TRES}\n41 0 {TRES}\n51 0 {TRES}\n");
        return queue::parse_joined(format!("{heading}{listing}").as_bytes(), "|", &totals);
    }
    queue::parse_whole(rows.map(|(row, status)| format!("{row}{status}|{TRES}|\n")).concat().as_bytes(), "|")
}

#[test]
fn the_queue_reads_the_same_in_every_release() {
    for (release, sample) in &SAMPLES {
        assert_eq!(text::release(sample.version), Some(*release));
        let [failed, rest, part] = &queue_of(*release, sample)[..] else { panic!("{release}") };
        assert_eq!((failed.raw_id, failed.exit, failed.gpus, &*failed.gpu_model), (48, Some(Exit::Code(3)), 2, "a100"));
        assert_eq!((failed.billing, failed.memory, failed.run_time(None)), (Some(24), Some(32 << 30), Some(60)));
        assert_eq!(rest.explanation().unwrap(), "It starts when job 40 has succeeded.");
        assert_eq!(
            Job::of_array(&[failed, rest], jiff::Timestamp::MAX).unwrap().array.unwrap().counts(),
            "14 tasks: 1 failed and 13 waiting"
        );
        assert_eq!((part.id.as_str(), part.started, part.expected_start.unwrap().as_second()), ("50+1", None, 9000));
    }
}

#[test]
fn accounting_reads_the_same_in_every_release() {
    for (release, Sample { no_time, memory_used: [largest, all], .. }) in &SAMPLES {
        let rows = format!(
            "41_7|48|fit|ada|OUT_OF_MEMORY|optics|gpu|normal|n01|100|160|220|120|0:125|{TRES}|{TRES}|/w||\n\
             52|52|x|ada|CANCELLED by 1234567890|optics|gpu|normal|None assigned|100|{no_time}|130|UNLIMITED|0:0||cpu=1|/w||\n"
        );
        let [killed, cancelled] = &history::parse(rows.as_bytes(), "|")[..] else { panic!("{release}") };
        assert_eq!((killed.state.label(), killed.time_limit, killed.gpus), ("Out of memory".into(), Some(7200), 2));
        assert_eq!((cancelled.state.kind(), cancelled.started, cancelled.time_limit), ("cancelled", None, None));

        let rows = format!(
            "48|fit|PREEMPTED|n02||30|00:00:00|||0:0|\n48.batch|batch|CANCELLED|n02|1|30|00:29.000|9K||0:15|\n\
             48|fit|OUT_OF_MEMORY|n01||60|1-00:00:01|||0:125|\n48.batch|batch|FAILED|n01|1|60|00:01.500|0||1:0|\n\
             48.0|python|OUT_OF_MEMORY|n01|2|59|1-00:00:00|{largest}|cpu=1-00:00:00,mem={all},pages=0|0:125|\n"
        );
        let read = steps::parse_recorded(rows.as_bytes(), "|", killed);
        let used: Vec<_> = read.steps.iter().map(|step| (&*step.id, step.cpu_time, step.memory)).collect();
        assert_eq!(used, [("batch", Some(1.5), None), ("0", Some(86_400.0), Some(2 << 30))]);
        assert_eq!(read.earlier_runs[0].as_str(), "preempted");

        let live = steps::parse_live(&format!(
            "48.extern|0|cpu=213503982334-14:25:51,mem=0\n48.0|{largest}|cpu=00:01:10,mem={all}\n"
        ));
        assert_eq!(
            live.iter().map(|step| (step.cpu_time, step.memory)).collect::<Vec<_>>(),
            [(Some(70.0), Some(2 << 30))]
        );
    }
}

#[test]
fn nodes_partitions_and_reservations_read_the_same_in_every_release() {
    for (release, Sample { version, node, partition, reservation, .. }) in &SAMPLES {
        let node = format!(
            "NodeName=n01 CPUAlloc=8 CPUTot=64 OS=Linux 4.18 #1 SMP RealMemory=256000 AllocMem=32768 ThreadsPerCore=2 {node} Partitions=gpu"
        );
        let nodes = nodes::parse(&node);
        assert_eq!((nodes[0].state, nodes[0].cpus.total, nodes[0].gpus[0].total), (NodeState::Drained, 64, 4));

        let user = policy::User { name: "ada", groups: &["staff".to_owned()], defaults: Options::default() };
        let window =
            format!("ReservationName=m StartTime=1000 EndTime=2000 Duration=00:16:40 Nodes=n[01-02] {reservation}");
        let [window] = &policy::reservations(&window, &user)[..] else { panic!("{release}") };
        assert_eq!((window.start, window.is_maintenance, window.admits_user), (1000, true, false));

        let config = Settings::of_config(&format!(
            "SLURM_VERSION = {}\nSelectTypeParameters = CR_CORE_MEMORY\n",
            version.split(' ').nth(1).unwrap()
        ));
        let line = format!(
            "PartitionName=gpu AllowGroups=ALL {partition} DefaultTime=NONE MaxTime=2-00:00:00 DefMemPerCPU=4000"
        );
        let read = policy::assemble(&config, &line, None, &nodes, user);
        let partition = &read.partitions[0];
        assert_eq!((read.release, read.shapes[0].threads_per_core, partition.whole_nodes), (Some(*release), 2, false));
        assert_eq!(
            (&partition.accounts, partition.default_memory),
            (&Admits::Only(vec!["optics".into()]), Some(Memory::PerCpu(4000)))
        );
        assert_eq!(partition.default_cpus_per_gpu, line.contains("DefCpuPerGPU").then_some(4));
    }
}
