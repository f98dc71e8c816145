use proptest::prelude::*;

use super::*;
use crate::{script::software::Environment, testing};

fn options(script: &str) -> Options {
    script::options(script).unwrap()
}

#[test]
fn what_is_typed_goes_into_the_script_in_slurms_form() {
    let script = Typed::Memory.write("#!/bin/sh\nrun\n", " 1,5 GB").unwrap();
    let script = Typed::Time.write(&script, "1h30").unwrap();
    assert_eq!(script, "#!/bin/sh\n#SBATCH --mem=1536M\n#SBATCH --time=01:30:00\nrun\n");
    assert_eq!(Typed::Memory.show(&script, &options(&script)), "1536 MB");
    assert_eq!(Typed::Time.reading("", "90m").unwrap(), "1 hour 30 minutes");
    assert!(Typed::Time.write(&script, "1:30").unwrap_err().contains("hours or minutes"));
}

#[test]
fn lists_are_taken_with_spaces_in_them() {
    assert_eq!(Typed::Array.write("#SBATCH -a 1%4\n", "1 – 9, 12 14").unwrap(), "#SBATCH --array=1-9,12,14%4\n");
    assert_eq!(Typed::Features.write("", "epyc, avx2").unwrap(), "#SBATCH --constraint=epyc&avx2\n");
    assert_eq!(Typed::Array.write("", "ten").unwrap_err(), "Write numbers or ranges, such as 1-100 or 1,5,9.");
    assert_eq!(Typed::Throttle.write("", "4").unwrap_err(), "Give the array's tasks first.");
}

#[test]
fn gpus_and_memory_stay_in_the_option_that_the_script_uses() {
    assert_eq!(Typed::Gpus.write("#SBATCH -G a100:1\n", "2").unwrap(), "#SBATCH --gpus=a100:2\n");
    assert_eq!(Typed::Gpus.write("#SBATCH --gres=gpu:1,tmp:5\n", "").unwrap(), "#SBATCH --gres=tmp:5\n");
    assert_eq!(Typed::Memory.write("#SBATCH --mem-per-cpu=1G\n", "4G").unwrap(), "#SBATCH --mem-per-cpu=4G\n");
    assert_eq!(Picked::MemoryPer.write("#SBATCH --mem=2G\n", "CPU", &testing::policy()), "#SBATCH --mem-per-cpu=2G\n");
}

#[test]
fn a_choice_takes_the_others_along_only_where_it_must() {
    let policy = testing::policy();
    assert_eq!(Picked::Partition.write("", "gpu", &policy), "#SBATCH --partition=gpu\n");
    let moved = options(&Picked::Partition.write("", "scavenger", &policy));
    assert_eq!(moved.get("qos"), Some("scavenger"));
    assert_eq!(Picked::Qos.choices(&moved, &policy), ["scavenger"]);
}

#[test]
fn one_kind_of_mail_is_turned_off_and_the_others_stay() {
    let script = Ticked::Mail("BEGIN").write("#SBATCH --mail-type=all,time_limit\n", false);
    assert_eq!(script, "#SBATCH --mail-type=END,FAIL,REQUEUE,STAGE_OUT,TIME_LIMIT\n");
}

/// Each field, with a value that no generated script has.
const EDITS: [(Typed, &str); 19] = [
    (Typed::Name, "a \"new\" #name"),
    (Typed::Gpus, "7"),
    (Typed::Cpus, "7"),
    (Typed::Memory, "7 GB"),
    (Typed::Time, "7 days"),
    (Typed::Nodes, "7-8"),
    (Typed::Tasks, "7"),
    (Typed::TasksPerNode, "7"),
    (Typed::Array, "7-70"),
    (Typed::Throttle, "7"),
    (Typed::Dependency, "afterok:7"),
    (Typed::MailUser, "x@example.org"),
    (Typed::Output, "my logs/%j"),
    (Typed::Errors, "%j.err"),
    (Typed::Features, "a|b"),
    (Typed::WantedNodes, "n[7-8]"),
    (Typed::ExcludedNodes, "n9"),
    (Typed::Environment(Environment::Conda), "it's new"),
    (Typed::Environment(Environment::Virtual), "~/new env"),
];

const LINES: [&str; 20] = [
    "#SBATCH -J 'two words' --site-plugin on # why",
    "#SBATCH\t-t 1-2:03 --licenses=x:1  ",
    "#SBATCH --mem-per-c 1500 -vc2",
    "#SBATCH --gres=tmp:5,gpu:p100",
    "#SBATCH -N2-3 -n 4 --tasks-per-node 2",
    "#SBATCH -d afterany:1?singleton --nice=5",
    "#SBATCH --mail-type=ALL --mail-user a@example.org",
    "#SBATCH -o \"o#ut\" -e é.err",
    "#SBATCH -C 'a&b' -w c[1-2] -x g1",
    "#SBATCH --exclusive=user --signal B:USR1@60",
    "##SBATCH -t 99",
    "# a comment, naïve",
    "",
    "module load a b # both",
    "conda activate old",
    ". ~/v/bin/activate",
    "echo \"#SBATCH -t 5\"\t",
    "  indented \\",
    "#SBATCH --comment=late",
    "srun ./run --mem=1",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..testing::seeded() })]

    #[test]
    fn script_to_form_to_script_loses_nothing(lines in prop::sample::subsequence(&LINES[..], 0..=LINES.len())) {
        let script = format!("#!/bin/bash\n#SBATCH -a 1-3%2\n{}\n", lines.join("\n"));
        let shown = |script: &str| EDITS.map(|(field, _)| field.show(script, &options(script)));
        for (index, (field, value)) in EDITS.into_iter().enumerate() {
            prop_assert_eq!(&field.write(&script, &shown(&script)[index]).unwrap(), &script);

            let edited = field.write(&script, value).unwrap();
            let mut expected = shown(&script);
            expected[index] = value.to_owned();
            prop_assert_eq!(shown(&edited), expected);

            let restored = field.write(&edited, &shown(&script)[index]).unwrap();
            prop_assert_eq!(Request::read(&options(&restored)), Request::read(&options(&script)));
            let is_foreign = |line: &&str| !line.starts_with("#SBATCH") && !line.contains("activate");
            let foreign = lines.iter().copied().filter(is_foreign).chain(["--site-plugin on # why", "--licenses=x:1", "--nice=5", "--signal B:USR1@60", "tmp:5"]);
            for kept in foreign.filter(|kept| script.contains(kept)) {
                prop_assert!(edited.contains(kept) && restored.contains(kept), "{} in {}", kept, edited);
            }
        }
    }
}
