//! A job's options, read into the amounts that they ask for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Field, Finding, Fix, Options, array::Tasks, dependency, duration::Minutes, hosts, size::Mebibytes};

/// In MiB. `PerNode(0)` is all of each node's memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    PerNode(u64),
    PerCpu(u64),
    PerGpu(u64),
}

/// An empty model is any model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuRequest {
    pub model: String,
    pub count: u64,
}

impl GpuRequest {
    /// Reads `2`, `a100` or `a100:2`.
    fn parse(text: &str) -> Option<Self> {
        let (model, count) = match text.rsplit_once(':') {
            Some((model, count)) => (model, whole(count)?),
            None => whole(text).map_or((text, 1), |count| ("", count)),
        };
        Some(Self { model: model.to_owned(), count })
    }

    /// The first GPU entry of a `--gres` list.
    pub fn from_gres(gres: &str) -> Option<Self> {
        let entry = gres.split(',').find(|entry| is_gpu(entry))?;
        Self::parse(entry.strip_prefix("gpu:").unwrap_or("1"))
    }

    /// A `--gres` list with these GPUs in place of those that it had; `None` if that leaves it empty.
    pub fn into_gres(self, gres: Option<&str>) -> Option<String> {
        let own = (self.count > 0).then(|| format!("gpu:{self}"));
        let others = gres.into_iter().flat_map(|gres| gres.split(',')).filter(|entry| !is_gpu(entry));
        Some(own.as_deref().into_iter().chain(others).collect::<Vec<_>>().join(",")).filter(|gres| !gres.is_empty())
    }
}

impl fmt::Display for GpuRequest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}", self.model, if self.model.is_empty() { "" } else { ":" }, self.count)
    }
}

fn is_gpu(entry: &str) -> bool {
    entry == "gpu" || entry.starts_with("gpu:")
}

/// Counts are 32-bit in Slurm, where a `k` multiplies by 1,024.
fn whole(text: &str) -> Option<u64> {
    let (digits, scale) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1024));
    digits.parse::<u32>().ok()?.checked_mul(scale).map(u64::from)
}

fn positive(text: &str) -> Option<u64> {
    whole(text).filter(|value| *value > 0)
}

/// Reads `2`, `2-4`, or a list of sizes such as `2,4,8` or `2-8:2`, as the fewest and the most.
fn node_range(text: &str) -> Option<(u64, u64)> {
    let sizes = text.split(':').next()?.split(['-', ',']).map(whole).collect::<Option<Vec<_>>>()?;
    let is_backwards = text.contains('-') && !sizes.is_sorted();
    Some((*sizes.iter().min()?, *sizes.iter().max()?)).filter(|_| !is_backwards)
}

/// sbatch takes no fractions and no `GiB`, though Slurm prints fractions.
fn memory(text: &str) -> Option<u64> {
    Mebibytes::from_slurm(text).filter(|_| !text.contains(['.', 'i', 'I', 'p', 'P', ' '])).map(|size| size.0)
}

/// A value with a slash names a file, which is left to sbatch.
fn node_names(text: &str) -> Option<Vec<String>> {
    let mut names = if text.contains('/') { Vec::new() } else { hosts::expand(text)? };
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Some(names)
}

fn mail_types(text: &str) -> Option<()> {
    let known = ["NONE", "BEGIN", "END", "FAIL", "REQUEUE", "ALL", "INVALID_DEPEND", "STAGE_OUT", "ARRAY_TASKS"];
    // sbatch is content with one that it knows.
    let is_known = |kind: &str| known.contains(&kind) || kind.starts_with("TIME_LIMIT");
    text.to_uppercase().split(',').any(is_known).then_some(())
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub account: Option<String>,
    pub partitions: Vec<String>,
    pub qos: Option<String>,
    /// The fewest and the most.
    pub nodes: Option<(u64, u64)>,
    pub tasks: Option<u64>,
    pub tasks_per_node: Option<u64>,
    pub cpus_per_task: Option<u64>,
    pub cpus_per_gpu: Option<u64>,
    pub memory: Option<Memory>,
    pub gpus_per_node: Option<GpuRequest>,
    pub gpus_per_task: Option<GpuRequest>,
    pub gpus_per_job: Option<GpuRequest>,
    pub time: Option<Minutes>,
    /// Slurm may shorten the job to this, to make it fit.
    pub least_time: Option<Minutes>,
    pub constraint: Option<String>,
    pub exclusive: bool,
    pub overcommit: bool,
    pub reservation: Option<String>,
    pub wanted_nodes: Vec<String>,
    pub excluded_nodes: Vec<String>,
    pub array: Option<Tasks>,
}

struct Reader<'a>(&'a Options);

impl Reader<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    fn value<T>(&self, name: &str, field: Field, parse: fn(&str) -> Option<T>) -> Result<Option<T>, Finding> {
        let advice = match field {
            Field::Time => "minutes, HH:MM:SS or D-HH:MM:SS",
            Field::Memory => "a whole number and a unit, such as 1500M or 32G",
            Field::Gpus => "a number, or a model and a number such as a100:2",
            Field::NodeNames => "names or ranges, such as c1,g[1-2]",
            Field::Array => "numbers or ranges, such as 1-100 or 1,5,9",
            Field::Dependency => "a kind and jobs, such as afterok:1234",
            Field::Mail => "BEGIN, END, FAIL or ALL, with commas between",
            _ => "a whole number above zero",
        };
        let as_typed = |text: &str| match field {
            Field::Time => Minutes::from_typed(text).ok().map(|time| (time.to_string(), time.to_slurm())),
            Field::Memory => Mebibytes::from_typed(text).ok().map(|size| (size.to_slurm(), size.to_slurm())),
            _ => None,
        };
        let unreadable = |text| {
            let fix = as_typed(text).map(|(label, value)| Fix::setting(format!("Use {label}"), name, value));
            Finding::new(field, format!("--{name}={text} cannot be read. Write {advice}.")).with_fix(fix)
        };
        self.0.get(name).map(|text| parse(text).ok_or_else(|| unreadable(text))).transpose()
    }

    fn gpus(&self, name: &str) -> Result<Option<GpuRequest>, Finding> {
        self.value(name, Field::Gpus, |list| GpuRequest::parse(list.split(',').next()?))
    }

    fn memory(&self) -> Result<Option<Memory>, Finding> {
        let given = [
            self.value("mem", Field::Memory, memory)?.map(Memory::PerNode),
            self.value("mem-per-cpu", Field::Memory, memory)?.map(Memory::PerCpu),
            self.value("mem-per-gpu", Field::Memory, memory)?.map(Memory::PerGpu),
        ];
        match given.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [one] => Ok(Some(one)),
            _ => Err(Finding::new(Field::Memory, "Use only one of --mem, --mem-per-cpu and --mem-per-gpu.")),
        }
    }
}

impl Request {
    pub fn read(options: &Options) -> Result<Self, Finding> {
        let request = Self::read_values(options)?;
        request.contradiction().map_or(Ok(request), Err)
    }

    /// Each by itself, whether or not they go together.
    pub(crate) fn read_values(options: &Options) -> Result<Self, Finding> {
        let read = Reader(options);
        let wanted = |gpus: &GpuRequest| gpus.count > 0;
        let partitions = options.get("partition").unwrap_or_default().split(',').filter(|name| !name.is_empty());
        read.value("dependency", Field::Dependency, |text| {
            (text.is_empty() || dependency::parse(text).is_some()).then_some(())
        })?;
        read.value("mail-type", Field::Mail, mail_types)?;
        Ok(Self {
            account: read.text("account"),
            partitions: partitions.map(str::to_owned).collect(),
            qos: read.text("qos"),
            nodes: read.value("nodes", Field::Nodes, node_range)?,
            tasks: read.value("ntasks", Field::Cpus, positive)?,
            tasks_per_node: read.value("ntasks-per-node", Field::Cpus, positive)?,
            cpus_per_task: read.value("cpus-per-task", Field::Cpus, positive)?,
            cpus_per_gpu: read.value("cpus-per-gpu", Field::Cpus, positive)?,
            memory: read.memory()?,
            gpus_per_node: options
                .get("gres")
                .and_then(GpuRequest::from_gres)
                .or(read.gpus("gpus-per-node")?)
                .filter(wanted),
            gpus_per_task: read.gpus("gpus-per-task")?.filter(wanted),
            gpus_per_job: read.gpus("gpus")?.filter(wanted),
            time: read.value("time", Field::Time, Minutes::from_slurm)?,
            least_time: read.value("time-min", Field::Time, Minutes::from_slurm)?,
            constraint: read.text("constraint"),
            // With a value, such as "user", the node is still shared.
            exclusive: options.get("exclusive") == Some(""),
            overcommit: options.get("overcommit").is_some(),
            reservation: read.text("reservation"),
            wanted_nodes: read.value("nodelist", Field::NodeNames, node_names)?.unwrap_or_default(),
            excluded_nodes: read.value("exclude", Field::NodeNames, node_names)?.unwrap_or_default(),
            array: read.value("array", Field::Array, Tasks::parse)?,
        })
    }

    fn contradiction(&self) -> Option<Finding> {
        let (field, message, option) = if self.cpus_per_gpu.is_some() && self.cpus_per_task.is_some() {
            (Field::Cpus, "Use only one of --cpus-per-task and --cpus-per-gpu.", "cpus-per-gpu")
        } else if matches!(self.memory, Some(Memory::PerGpu(_))) && self.gpus().is_none() {
            (Field::Memory, "Memory is given per GPU, but the job asks for no GPU.", "mem-per-gpu")
        } else if self.time.zip(self.least_time).is_some_and(|(time, least)| least > time) {
            (Field::Time, "--time-min is longer than the time limit.", "time-min")
        } else {
            return None;
        };
        Some(Finding::new(field, message).with_fix(Fix::removing(option)))
    }

    /// The GPUs asked for, by whichever option.
    pub fn gpus(&self) -> Option<&GpuRequest> {
        self.gpus_per_node.as_ref().or(self.gpus_per_job.as_ref()).or(self.gpus_per_task.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::options;

    #[test]
    fn gpus_are_read_from_every_spelling() {
        let read = |line| Request::read(&options(line)).unwrap().gpus().map(ToString::to_string);
        let lines = ["--gres=gpu", "--gres=tmp:9,gpu:p100", "--gres=gpu:a100_3g.20gb:2", "-G 3", "--gres=gpu:0"];
        assert_eq!(lines.map(read).map(Option::unwrap_or_default), ["1", "p100:1", "a100_3g.20gb:2", "3", ""]);
    }

    #[test]
    fn changing_gpus_keeps_other_resources() {
        let two = GpuRequest { model: "p100".into(), count: 2 };
        assert_eq!(two.into_gres(Some("tmp:9,gpu:1")).as_deref(), Some("gpu:p100:2,tmp:9"));
        assert_eq!(GpuRequest::default().into_gres(Some("gpu:1")), None);
    }

    #[test]
    fn a_value_that_sbatch_refuses_is_named() {
        let problem = Request::read(&options("--mem=1.5G")).unwrap_err();
        assert_eq!(
            problem.message,
            "--mem=1.5G cannot be read. Write a whole number and a unit, such as 1500M or 32G."
        );
    }
}
