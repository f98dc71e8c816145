use proptest::prelude::*;

use super::*;
use crate::{
    Tres,
    policy::{Limits, Qos},
    testing::{options, policy},
};

/// The first problem and its fix.
fn refusal_under(policy: &Policy, line: &str) -> (String, String) {
    let problem = check(&options(line), policy).problems.into_iter().next().unwrap_or_else(|| panic!("{line} passed"));
    (problem.message, problem.fix.map(|fix| fix.label).unwrap_or_default())
}

fn refusal(line: &str) -> (String, String) {
    refusal_under(&policy(), line)
}

fn passes(line: &str) -> bool {
    check(&options(line), &policy()) == Verdict::default()
}

#[test]
fn a_job_over_its_qos_is_refused_with_the_limit_and_a_fix() {
    let (message, fix) = refusal("-p gpu --gres=gpu:rtxa4000:2");
    assert_eq!(message, "QoS default allows 1 GPU per job, so this job would wait for ever.");
    assert_eq!(fix, "Use QoS medium");
}

#[test]
fn a_job_that_fits_nowhere_is_offered_a_smaller_size() {
    assert_eq!(refusal("-t 9-0").1, "Use 7 days");
    assert_eq!(refusal("--mem=100G -t 5-0").1, "Use 32 GB");
}

#[test]
fn gpus_in_a_partition_without_them_are_moved() {
    assert_eq!(refusal("--gres=gpu"), ("Partition compute has no GPUs.".into(), "Use partition gpu".into()));
}

#[test]
fn accounts_and_qos_ignore_case_but_partitions_and_gpu_types_do_not() {
    assert!(passes("-A VISION -q High"));
    assert!(refusal("-p GPU").0.starts_with("There is no partition GPU."));
    assert_eq!(
        refusal("-p gpu --gres=gpu:P100:1").0,
        "Partition gpu has no GPU of type P100. It has p100 and rtxa4000."
    );
}

#[test]
fn combinations_that_do_not_go_together_are_refused() {
    assert_eq!(refusal("-p vision").0, "Partition vision takes only account vision, not base.");
    assert_eq!(refusal("-p vision -A vision").0, "Partition vision takes only QoS medium and high, not default.");
    assert_eq!(
        refusal("-q high"),
        ("Account base has no QoS high. It has default, medium and scavenger.".into(), "Use account vision".into())
    );
}

#[test]
fn hidden_cpus_are_counted() {
    assert!(refusal("--exclusive").0.starts_with("QoS default allows 4 CPUs per job"));
    assert!(refusal("-p gpu -G 1 --cpus-per-gpu=8").0.starts_with("QoS default allows 4 CPUs per job"));
}

#[test]
fn a_limit_that_only_some_nodes_break_is_a_warning() {
    let verdict = check(&options("-p gpu -A vision -q high --exclusive"), &policy());
    assert!(verdict.is_legal() && verdict.warnings[0].field == Field::Cpus, "{verdict:?}");
}

#[test]
fn jobs_that_only_look_too_large_pass() {
    assert!(passes("-N2 -n1 --mem=32G"));
    assert!(passes("-p vision,compute"));
    assert!(passes("-p scavenger -q scavenger --gpus=6"));
    assert!(passes("-p scavenger -q scavenger -n 100"));
    assert!(passes("-t 9-0 --time-min=1-0"));
}

#[test]
fn node_shapes_are_limits_too() {
    let scavenging = |line| refusal(&format!("-p scavenger -q scavenger {line}")).0;
    assert_eq!(
        scavenging("--gres=gpu:6"),
        "Partition scavenger has at most 4 GPUs on a node that suits this job, not 6 GPUs."
    );
    assert_eq!(scavenging("-N 5"), "Partition scavenger has only 4 nodes for a job like this.");
    assert_eq!(scavenging("-C epyc|arm"), "No node has the feature arm.");
    assert!(scavenging("--gres=gpu:p100:1 -c 20").contains("at most 16 CPUs"));
}

#[test]
fn the_first_level_that_sets_a_limit_wins_even_if_it_is_larger() {
    let mut policy = policy();
    let limits = |per_job| Limits { per_job: Tres::parse(per_job), ..Limits::default() };
    policy.associations[0].limits = limits("cpu=1,node=1");
    policy.qos.push(Qos { name: "roomy".into(), limits: limits("cpu=12"), ..Qos::default() });
    policy.partitions[0].qos = Some("roomy".into());
    assert!(check(&options("-c 12"), &policy).is_legal());
    assert!(refusal_under(&policy, "-c 13").0.starts_with("Partition compute allows 12 CPUs"));
    assert!(refusal_under(&policy, "-N 2").0.starts_with("Account base allows 1 node"));

    policy.qos[0].overrides_partition_qos = true;
    assert!(refusal_under(&policy, "-c 12").0.starts_with("QoS default allows 4 CPUs"));
}

#[test]
fn limits_that_are_not_enforced_refuse_nothing() {
    assert!(check(&options("-c 30"), &Policy { enforces_limits: false, ..policy() }).is_legal());
}

#[test]
fn a_short_budget_is_a_warning() {
    let mut policy = policy();
    policy.associations[0].pools[0].minutes_left = Tres::parse("billing=600");
    let verdict = check(&options("-c 4 --mem=4G -t 5:00:00"), &policy);
    assert!(verdict.is_legal());
    assert_eq!(
        verdict.warnings[0].message,
        "The budget of base covers 2 hours of this job, which may be stopped then."
    );
}

#[test]
fn the_environment_fills_in_what_the_script_leaves_out() {
    let policy = Policy { defaults: options("-q medium"), ..policy() };
    assert!(check(&options("-c 8"), &policy).is_legal());
    assert!(!check(&options("-c 8 -q default"), &policy).is_legal());
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_fix_removes_its_problem(
        line in "(-p (gpu|vision|compute) )?(-q (high|medium) )?(-[Nnc] [1-9][0-9]{0,9} ){0,3}(--mem(-per-cpu)?=[0-9]{1,12}G )?\
                 (--gres=gpu:(p100:)?[0-9] )?(-G [0-9] )?(-t [0-9]-0 )?(--exclusive)?",
    ) {
        let (options, policy) = (options(&line), policy());
        for problem in check(&options, &policy).problems {
            let Some(fix) = problem.fix else { continue };
            let after = check(&options.with(fix.options), &policy);
            prop_assert!(after.problems.iter().all(|left| left.field != problem.field), "{:?}", after);
        }
    }
}
