//! What this machine has, and how busy it is.

use std::{fs, io, time::Duration};

use portico_api::Problem;
use portico_batch::{Field, Finding, GpuRequest, Gpus, Node, NodeState, Supply, words};
use portico_host::{Account, command, host_name};

const NVIDIA_SMI_TIMEOUT: Duration = Duration::from_secs(10);
/// A desktop keeps a little of its GPU's memory in use all the time.
const BUSY_ABOVE: f64 = 0.1;

#[derive(Debug, PartialEq)]
pub struct Gpu {
    pub index: u32,
    pub model: String,
    /// How many of Portico's running jobs were given it.
    jobs: usize,
    memory_in_use: f64,
}

impl Gpu {
    fn is_free(&self) -> bool {
        self.jobs == 0 && self.memory_in_use < BUSY_ABOVE
    }
}

/// None, where nvidia-smi is missing or finds no driver.
pub async fn gpus(account: &Account, taken: &[u32]) -> Vec<Gpu> {
    let Some(program) = account.find_program("nvidia-smi").await else { return Vec::new() };
    let mut query = account.login_environment().await.command(program);
    query.args(["--query-gpu=index,memory.used,memory.total,name", "--format=csv,noheader,nounits"]);
    match command::run(query, b"", NVIDIA_SMI_TIMEOUT).await {
        Ok(output) => parse(&String::from_utf8_lossy(&output.stdout), taken),
        Err(error) => {
            tracing::warn!("nvidia-smi: {error}");
            Vec::new()
        }
    }
}

fn parse(output: &str, taken: &[u32]) -> Vec<Gpu> {
    let gpu = |line: &str| {
        let [index, used, total, name] = line.splitn(4, ',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let index = index.parse().ok()?;
        // Memory reads "[N/A]" on GPUs that share the machine's own.
        let share = used.parse::<f64>().ok().zip(total.parse::<f64>().ok()).map(|(used, total)| used / total.max(1.0));
        // Spelled as a Slurm site would, so that it fits in --gres.
        let model = name.trim_start_matches("NVIDIA ").to_lowercase().replace([' ', ',', ':'], "_");
        let jobs = taken.iter().filter(|taken| **taken == index).count();
        Some(Gpu { index, model, jobs, memory_in_use: share.unwrap_or(0.0) })
    };
    output.lines().filter_map(gpu).collect()
}

/// The least busy GPUs of the model. With no queue to wait in, a job shares one if it must.
pub fn assign(wanted: &GpuRequest, mut gpus: Vec<Gpu>) -> Result<Vec<Gpu>, Problem> {
    gpus.retain(|gpu| wanted.model.is_empty() || gpu.model == wanted.model);
    if (gpus.len() as u64) < wanted.count {
        let message = format!("This machine does not have {}.", words::gpus(wanted.count, &wanted.model));
        return Err(Problem::refused(vec![Finding::new(Field::Gpus, message)]));
    }
    gpus.sort_by(|a, b| {
        (!a.is_free(), a.jobs).cmp(&(!b.is_free(), b.jobs)).then(a.memory_in_use.total_cmp(&b.memory_in_use))
    });
    gpus.truncate(wanted.count as usize);
    Ok(gpus)
}

pub fn node(gpus: &[Gpu]) -> io::Result<Node> {
    let total = std::thread::available_parallelism()?.get() as u64;
    let load = fs::read_to_string("/proc/loadavg")?.split(' ').next().and_then(|load| load.parse::<f64>().ok());
    let cpus = Supply { total, free: total.saturating_sub(load.unwrap_or(0.0).round() as u64) };
    let meminfo = fs::read_to_string("/proc/meminfo")?;
    let bytes = |key: &str| {
        let kib =
            meminfo.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok());
        // In steps of 128 MiB, or every reading would count as news.
        kib.unwrap_or(0) >> 17 << 27
    };
    let supply = |gpu: &Gpu| Gpus { model: gpu.model.clone(), total: 1, free: gpu.is_free().into() };
    Ok(Node {
        name: host_name(),
        state: match cpus.free {
            0 => NodeState::Full,
            free if free == total && gpus.iter().all(Gpu::is_free) => NodeState::Idle,
            _ => NodeState::Mixed,
        },
        reason: None,
        partitions: Vec::new(),
        features: Vec::new(),
        cpus,
        memory: Supply { total: bytes("MemTotal:"), free: bytes("MemAvailable:") },
        gpus: Gpus::by_model(gpus.iter().map(supply)),
        threads_per_core: 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE: &str =
        "0, 9000, 16376, NVIDIA RTX A4000\n1, 300, 16376, NVIDIA RTX A4000\n2, [N/A], [N/A], NVIDIA GB10\n";

    fn assigned(model: &str, count: u64, taken: &[u32]) -> Result<Vec<u32>, Problem> {
        let gpus = assign(&GpuRequest { model: model.to_owned(), count }, parse(THREE, taken))?;
        Ok(gpus.iter().map(|gpu| gpu.index).collect())
    }

    #[test]
    fn free_gpus_are_given_out_first() {
        assert_eq!(assigned("rtx_a4000", 1, &[]), Ok(vec![1]));
        assert_eq!(assigned("", 2, &[1]), Ok(vec![2, 0]));
        assert_eq!(assigned("gb10", 2, &[]).unwrap_err().detail, "This machine does not have 2 × GB10.");
    }

    #[test]
    fn a_missing_driver_means_no_gpus() {
        assert_eq!(parse("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n", &[]), []);
    }
}
