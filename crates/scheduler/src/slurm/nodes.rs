//! Nodes, from `scontrol -d -o show node`. Load is read here and not from jobs, so that it is right under `PrivateData`.

use portico_batch::{Gpus, Node, NodeState, Supply, Tres};

use super::text::{Settings, names};

pub fn parse(listing: &str) -> Vec<Node> {
    listing.lines().filter(|line| line.starts_with("NodeName=")).filter_map(node).collect()
}

fn node(line: &str) -> Option<Node> {
    let settings = Settings::of_line(line);
    let flags = settings.get("State");
    if flags.starts_with("FUTURE") {
        return None;
    }
    let supply = |total: Option<u64>, used| {
        let total = total.unwrap_or(0);
        Supply { total, free: total.saturating_sub(settings.number(used).unwrap_or(0)) }
    };
    let mut cpus = supply(settings.number("CPUEfctv").or(settings.number("CPUTot")), "CPUAlloc");
    let reserved_for_system = settings.number("MemSpecLimit").unwrap_or(0);
    let mut memory =
        supply(settings.number("RealMemory").map(|size| size.saturating_sub(reserved_for_system)), "AllocMem");
    let mut gpus = gpus(&settings);

    let has = |signs: &[&str]| signs.iter().any(|sign| flags.contains(sign));
    let state = match () {
        () if flags.starts_with("DOWN") || has(&["*", "NOT_RESPONDING", "FAIL", "ERROR", "UNKNOWN", "INVAL"]) => {
            NodeState::Down
        }
        () if has(&["DRAIN"]) => NodeState::Drained,
        () if has(&["RESERVED", "MAINT"]) => NodeState::Reserved,
        () if cpus.free == 0 || memory.free == 0 => NodeState::Full,
        () if cpus.free == cpus.total => NodeState::Idle,
        () => NodeState::Mixed,
    };
    if !matches!(state, NodeState::Idle | NodeState::Mixed) {
        (cpus.free, memory.free) = (0, 0);
        gpus.iter_mut().for_each(|gpus| gpus.free = 0);
    }
    // The reason ends with who gave it and when, in brackets.
    let reason = line.split_once(" Reason=").and_then(|(_, rest)| rest.split(" [").next());
    Some(Node {
        name: settings.get("NodeName").to_owned(),
        state,
        reason: reason.map(|reason| reason.trim().to_owned()),
        partitions: names(settings.get("Partitions")),
        features: names(settings.get("AvailableFeatures")),
        cpus,
        memory: Supply { total: memory.total << 20, free: memory.free << 20 },
        gpus,
        threads_per_core: settings.number("ThreadsPerCore").unwrap_or(0),
    })
}

fn gpus(settings: &Settings) -> Vec<Gpus> {
    let mut used = gpu_counts(settings.get("GresUsed"));
    if used.is_empty() {
        let allocated = Tres::parse(settings.get("AllocTRES"));
        let (count, model) = allocated.gpus();
        used.push((model.to_owned(), count));
    }
    let mut untyped = 0;
    let mut gpus: Vec<_> =
        gpu_counts(settings.get("Gres")).into_iter().map(|(model, total)| Gpus { model, total, free: total }).collect();
    for (model, count) in used {
        match gpus.iter_mut().find(|gpus| gpus.model == model) {
            Some(gpus) => gpus.free = gpus.free.saturating_sub(count),
            None => untyped += count,
        }
    }
    for gpus in &mut gpus {
        let taken = gpus.free.min(untyped);
        gpus.free -= taken;
        untyped -= taken;
    }
    gpus
}

/// Reads a list such as `gpu:a100:3(IDX:0,2-3),gpu:(null):1,mps:100` as counts by model.
fn gpu_counts(list: &str) -> Vec<(String, u64)> {
    let mut outside = list.split(['(', ')']).step_by(2).collect::<String>();
    outside = outside.replace(":no_consume", "");
    let mut counts: Vec<(String, u64)> = Vec::new();
    for entry in outside.split(',') {
        let (model, count) = match entry.split(':').collect::<Vec<_>>()[..] {
            ["gpu"] => ("", 1),
            ["gpu", only] => only.parse().map_or((only, 1), |count| ("", count)),
            ["gpu", model, count] => (model, count.parse::<u32>().unwrap_or(0)),
            _ => continue,
        };
        // A model is listed once for each socket that it is attached to.
        match counts.iter_mut().find(|(known, _)| known == model) {
            Some((_, sum)) => *sum += u64::from(count),
            None if count > 0 => counts.push((model.to_owned(), count.into())),
            None => {}
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(fields: &str) -> Node {
        parse(&format!("NodeName=n1 CPUAlloc=4 CPUTot=32 OS=Linux 5.4 #1 SMP RealMemory=1024 AllocMem=256 {fields}\n"))
            .remove(0)
    }

    fn gpus_of(fields: &str) -> String {
        let gpus = read(fields).gpus.into_iter().map(|gpus| format!("{} {}/{}", gpus.model, gpus.free, gpus.total));
        gpus.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn gpus_are_counted_once_under_the_right_model() {
        assert_eq!(gpus_of("Gres=gpu:a100:4(S:0-1),mps:400 GresUsed=gpu:a100:3(IDX:0,2-3),mps:0"), "a100 1/4");
        assert_eq!(gpus_of("Gres=gpu:4 GresUsed=gpu:(null):1(IDX:0)"), " 3/4");
        assert_eq!(gpus_of("Gres=gpu:v100:2(S:0),gpu:v100:2(S:1) GresUsed=gpu:1"), "v100 3/4");
        assert_eq!(
            gpus_of("Gres=gpu:a100:1,gpu:a100_3g.20gb:2 GresUsed=gpu:a100_3g.20gb:2(IDX:1-2)"),
            "a100 1/1, a100_3g.20gb 0/2"
        );
        assert_eq!(gpus_of("Gres=gpu:p100:2 AllocTRES=cpu=4,gres/gpu=1,gres/gpu:p100=1"), "p100 1/2");
        assert_eq!(gpus_of("Gres=(null)"), "");
    }

    #[test]
    fn nothing_is_free_on_a_node_that_takes_no_jobs() {
        let cases =
            [("MIXED+DRAIN", NodeState::Drained), ("IDLE*", NodeState::Down), ("MIXED+RESERVED", NodeState::Reserved)];
        for (flags, state) in cases {
            let node = read(&format!("Gres=gpu:2 State={flags} Reason=GPU 2 State=lost [root@1700000000]"));
            assert_eq!((node.state, node.cpus.free, node.gpus[0].free), (state, 0, 0));
            assert_eq!(node.reason.as_deref(), Some("GPU 2 State=lost"));
        }
    }

    #[test]
    fn a_node_that_is_powered_down_to_save_energy_is_still_there_to_use() {
        assert_eq!(read("State=MIXED+CLOUD+POWERED_DOWN").cpus, Supply { total: 32, free: 28 });
    }
}
