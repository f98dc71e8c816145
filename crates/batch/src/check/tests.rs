use proptest::prelude::*;

use super::*;
use crate::{
    Tres,
    policy::{Admits, Limits, Qos, Reservation},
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
    let verdict = check(&options(line), &policy());
    verdict.is_legal() && verdict.warnings.is_empty()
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

#[test]
fn nodes_that_are_named_must_exist_and_suit_the_job() {
    assert_eq!(refusal("-x c9"), ("There is no node c9.".into(), "Remove --exclude".into()));
    assert_eq!(refusal("-w g1"), ("Partition compute does not have node g1.".into(), "Use partition gpu".into()));
    assert_eq!(refusal("-x c[1-2]").0, "Partition compute has no node left for this job.");
    assert_eq!(refusal("-w c[1-2] -N1").0, "The job names 2 nodes, and asks for only 1.");
    assert!(refusal("-w c[1-2] -c3").0.starts_with("QoS default allows 4 CPUs"));
    assert!(refusal("-p gpu -w g2 --gres=gpu:rtxa4000:1").0.starts_with("Partition gpu has no such GPU"));
    assert!(passes("-w c[1-2] -n1 -c3") && passes("-w c2 -x c1"));
    assert!(check(&options("-w c[1-2] -N1"), &Policy { release: Some(2311), ..policy() }).is_legal());
}

#[test]
fn an_array_is_held_to_its_own_limits() {
    assert_eq!(refusal("-a 1-1001").0, "This cluster numbers an array's tasks up to 1,000.");
    let mut policy = policy();
    policy.qos[0].limits.submitted_jobs = Some(10);
    let (message, fix) = refusal_under(&policy, "-a 0-10%2");
    assert_eq!(
        (&*message, &*fix),
        ("QoS default allows 10 jobs in the queue, and each task counts as one.", "Use QoS medium")
    );
}

fn warnings(policy: &Policy, line: &str) -> Vec<(String, String)> {
    let verdict = check_script(&format!("#!/bin/sh\n#SBATCH {line}\n"), policy, 0);
    let said = |warning: Finding| (warning.message, warning.fix.map(|fix| fix.label).unwrap_or_default());
    verdict.warnings.into_iter().map(said).collect()
}

#[test]
fn maintenance_matters_only_to_a_job_that_would_run_into_it() {
    let window = Reservation {
        start: 7200,
        end: 36_000,
        nodes: "c[1-2]".into(),
        is_maintenance: true,
        ..Reservation::default()
    };
    let policy = Policy { reservations: vec![window], ..policy() };
    let message = "Maintenance begins in 2 h, before this job could end. It would wait until that is over, in 10 h.";
    assert_eq!(warnings(&policy, "-t 3:00:00"), [(message.into(), "Use 1 hour 50 minutes".into())]);
    assert_eq!([warnings(&policy, "-t 1:00:00"), warnings(&policy, "-t 3:00:00 -p gpu")], [[], []]);
}

#[test]
fn a_reservation_takes_only_its_own_accounts_and_nodes() {
    let accounts = Admits::Only(vec!["vision".into()]);
    let course = Reservation {
        name: "course".into(),
        end: 9000,
        nodes: "g1".into(),
        admits_user: true,
        accounts,
        ..Reservation::default()
    };
    let policy = Policy { reservations: vec![course], ..policy() };
    assert_eq!(
        refusal_under(&policy, "--reservation=course -p gpu").0,
        "Reservation course is kept for other users or accounts."
    );
    assert_eq!(refusal_under(&policy, "--reservation=course -A vision").1, "Use partition gpu");
    assert!(warnings(&policy, "--reservation=course -A vision -p gpu -t 3:00:00")[0].0.contains("has 2 h 30 min left"));
}

#[test]
fn preemption_and_an_array_beyond_the_budget_are_noted() {
    let mut policy = policy();
    assert!(warnings(&policy, "-p scavenger -q scavenger")[0].0.starts_with("Other jobs may preempt"));
    policy.associations[0].pools[0].minutes_left = Tres::parse("billing=600");
    assert_eq!(warnings(&policy, "-a 1-20")[0].0, "The job can cost 20 billing units, and only 10 are left.");
}

#[test]
fn every_part_of_a_heterogeneous_job_is_checked_and_priced() {
    let verdict = check_script("#!/bin/sh\n#SBATCH -c2 -t 2:00:00\n#SBATCH hetjob\n#SBATCH -c8\n", &policy(), 0);
    assert!(verdict.problems[0].message.starts_with("Part 1: QoS default allows 4 CPUs"));
    assert_eq!(verdict.cost.unwrap().most, Some(24.0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, ..crate::testing::seeded() })]

    #[test]
    fn no_script_makes_the_checker_a_fix_or_the_painter_fail(
        script in "(#!/bin/sh\n)?((#SBATCH| #sbatch|é|module load|hetjob)([ \t\u{a0}]([-–]{0,2}(c|N|w|a|d|t|o|mem|gres|cpus|é)?[= ]?\
                   [0-9é“'\"\\\\#$~{}%:,\\[\\]cG-]{0,6}|hetjob|4294967295)){0,3}\n?){0,4}",
    ) {
        let verdict = check_script(&script, &policy(), 0);
        let painted = crate::script::paint::runs(&script, &verdict.problems, &verdict.warnings);
        prop_assert_eq!(painted.iter().map(|(_, text)| *text).collect::<String>(), script.clone());
        for fix in verdict.problems.iter().chain(&verdict.warnings).filter_map(|finding| finding.fix.as_ref()) {
            prop_assert_ne!(fix.apply(&script), script.clone(), "{:?}", fix);
        }
    }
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
            let after = check(&fix.apply_to_options(&options), &policy);
            prop_assert!(after.problems.iter().all(|left| left.field != problem.field), "{:?}", after);
        }
    }
}
