//! A whole array, seen as one job. Slurm has a record for each task, and none for the whole.

use std::collections::BTreeMap;

use portico_batch::words::{count, list, number};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Array {
    /// How many tasks are in each state, by its label.
    pub tasks: BTreeMap<String, u64>,
    /// The task whose state and details stand for the whole.
    pub leading: JobId,
}

impl Array {
    pub(super) fn explanation(&self) -> String {
        let states = self.tasks.iter().map(|(state, tasks)| format!("{} {}", number(*tasks), state.to_lowercase()));
        let all = count(self.tasks.values().sum(), "task");
        format!("An array of {all}: {}. Shown here is {}.", list(states), self.leading)
    }
}

impl JobId {
    /// Whether this is the id of a whole array that has tasks among `jobs`.
    pub fn is_array_among(&self, jobs: &[Job]) -> bool {
        *self == self.base().into() && jobs.iter().any(|job| job.id.base() == self.base() && job.id.task().is_some())
    }
}

impl Job {
    /// The array is running while any task is, and has failed if any has.
    pub fn of_array(tasks: &[Self]) -> Option<Self> {
        let rank = |task: &&Self| {
            let state = &task.state;
            (state.is_final(), state.is_waiting(), !state.is_failure(), state.as_str() == "completed", task.raw_id)
        };
        let leading = tasks.iter().min_by_key(rank)?;
        let mut array = Array { tasks: BTreeMap::new(), leading: leading.id.clone() };
        for task in tasks {
            *array.tasks.entry(task.state.label()).or_default() += task.id.task().map_or(1, tasks_in);
        }
        Some(Self { id: leading.id.base().into(), array: Some(array), ..leading.clone() })
    }
}

/// Of `7`, or of a range such as `[1-9:2,12%3]`.
fn tasks_in(range: &str) -> u64 {
    let in_part = |part: &str| {
        let (span, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let [first, last, step] = [first, last, step].map(|text| text.parse::<u32>().ok().map(u64::from));
        Some(last?.checked_sub(first?)?.checked_div(step?)? + 1)
    };
    let parts = range.trim_start_matches('[').split([']', '%']).next().unwrap_or_default();
    parts.split(',').filter_map(in_part).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_counted() {
        assert_eq!(["7", "[3-6%2]", "[1-9:2,12,20-21]", "[5-1]", "[1-2:0]"].map(tasks_in), [1, 4, 8, 0, 0]);
    }
}
