//! A whole array, seen as one job. Slurm has a record for each task, and none for the whole.

use std::collections::BTreeMap;

use portico_batch::{
    array::{Tasks, ranges},
    words::{count, list, number},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Job, JobId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Array {
    /// How many tasks are in each state, by its label.
    pub tasks: BTreeMap<String, u64>,
    /// The task whose state and details stand for the whole.
    pub leading: JobId,
    /// As `--array` takes them.
    #[serde(default)]
    pub failed: String,
    /// In seconds, of all its tasks together.
    #[serde(default)]
    pub run_time: u64,
    /// Those that suit at least one task.
    #[serde(default)]
    pub actions: Vec<Action>,
}

impl Array {
    pub fn size(&self) -> u64 {
        self.tasks.values().fold(0, |sum, tasks| sum.saturating_add(*tasks))
    }

    /// `6 tasks: 1 failed and 5 waiting`.
    pub fn counts(&self) -> String {
        let states = self.tasks.iter().map(|(state, tasks)| format!("{} {}", number(*tasks), state.to_lowercase()));
        format!("{}: {}", count(self.size(), "task"), list(states))
    }
}

impl JobId {
    /// Whether this is the id of a whole array that has tasks among `jobs`.
    pub fn is_array_among(&self, jobs: &[Job]) -> bool {
        *self == self.base().into() && jobs.iter().any(|job| job.id.task().is_some() && job.id.base() == self.base())
    }
}

/// The array is running while any task is, and has failed if any has.
pub(super) fn leading<'a>(tasks: &[&'a Job]) -> Option<&'a Job> {
    let rank = |task: &&Job| {
        let kind = task.state.kind();
        (["running", "waiting", "failed", "cancelled", "completed"].iter().position(|own| *own == kind), task.raw_id)
    };
    tasks.iter().copied().min_by_key(rank)
}

impl Job {
    pub fn of_array(tasks: &[&Self], now: jiff::Timestamp) -> Option<Self> {
        let leading = leading(tasks)?;
        let mut by_state = BTreeMap::new();
        for task in tasks {
            let size = task.id.task().and_then(Tasks::parse).map_or(1, |tasks| tasks.count);
            by_state.entry((task.state.as_str(), task.is_held())).or_insert((task, 0)).1 += size;
        }
        let mut counts = BTreeMap::new();
        by_state.into_values().for_each(|(task, size)| *counts.entry(task.label()).or_default() += size);
        let failed =
            tasks.iter().filter(|task| task.state.is_failure()).filter_map(|task| task.id.task()?.parse().ok());
        let array = Array {
            tasks: counts,
            leading: leading.id.clone(),
            failed: ranges(failed.collect()),
            run_time: tasks.iter().filter_map(|task| task.run_time((!task.state.is_final()).then_some(now))).sum(),
            actions: Action::ALL.into_iter().filter(|action| tasks.iter().any(|task| action.suits(task))).collect(),
        };
        Some(Self { id: leading.id.base().into(), array: Some(array), ..leading.clone() })
    }
}
