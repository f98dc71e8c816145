//! Lists of jobs: which, in what order, and how they are put together.

use std::{
    cmp::{Ordering, Reverse},
    collections::{HashMap, HashSet},
};

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobId};
use crate::{Page, cluster::Stale, endpoint::Moment};

/// How far back the list of the user's jobs goes.
pub const RECENT: SignedDuration = SignedDuration::from_hours(24);
/// How far back history goes, unless it is told.
pub const USUAL_HISTORY: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The user's jobs in the queue, and those that ended in the last day.
    #[default]
    Mine,
    /// Every job in the queue that the user may see.
    All,
    /// The user's jobs that were queued at any time between `from` and `to`.
    History,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobSort {
    /// Those that are not over first, and the newest first among each.
    #[default]
    Newest,
    Name,
    User,
    State,
    Partition,
    Submitted,
    /// How long it has run.
    Time,
}

/// Lists jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListJobs {
    pub scope: Scope,
    /// Words that must all be in a job's id, name, user, account, partition or nodes, in any letter case.
    pub search: String,
    /// `running`, `waiting`, `completed`, `failed` (in any way) or `cancelled`, or else one of Slurm's states.
    pub state: String,
    pub sort: JobSort,
    pub reverse: bool,
    /// Makes each array one row, with its counts.
    pub group: bool,
    /// Only the tasks of this array.
    pub array: Option<JobId>,
    /// For history. The default is a week before `to`, which is now.
    #[schemars(with = "Option<Moment>")]
    pub from: Option<Timestamp>,
    #[schemars(with = "Option<Moment>")]
    pub to: Option<Timestamp>,
    pub offset: usize,
    pub limit: Option<usize>,
    /// Does not wait for accounting, which takes Slurm a tenth of a second or more. See `is_partial`.
    pub quick: bool,
}

/// A whole list as CSV, in which no cell is a formula to a spreadsheet. It takes what `GET /jobs` takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
// A flattened field would read a query's numbers and switches as text.
#[serde(from = "ListJobs")]
#[schemars(!from)]
pub struct ExportJobs {
    #[serde(flatten)]
    pub list: ListJobs,
}

impl From<ListJobs> for ExportJobs {
    fn from(list: ListJobs) -> Self {
        Self { list }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobList {
    pub total: usize,
    /// How many of the total are not over.
    pub active: usize,
    pub jobs: Vec<Job>,
    pub stale: Option<Stale>,
    /// Jobs that ended a while ago may be missing. With `quick`, a `jobs` event follows; in history, the cluster keeps
    /// no accounting.
    pub is_partial: bool,
    /// Whether the cluster shows other people's jobs.
    pub shows_everyone: bool,
}

/// In display order, with the jobs that the queue still remembers as over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadQueue {
    pub scope: Scope,
}

/// The shared queue shows a change in the user's jobs, so what the worker remembers of them is out of date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForgetQueue {}

/// The shared queue shows no such change, so the worker need not ask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfirmQueue {}

/// The user's jobs of the last day, from accounting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadHistory {}

/// The reply is null where the cluster keeps no accounting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadAccounting {
    #[schemars(with = "Option<Moment>")]
    pub from: Option<Timestamp>,
    #[schemars(with = "Option<Moment>")]
    pub to: Option<Timestamp>,
}

impl ReadAccounting {
    pub fn range(&self) -> (Timestamp, Timestamp) {
        let to = self.to.unwrap_or_else(Timestamp::now);
        (self.from.or(to.checked_sub(USUAL_HISTORY).ok()).unwrap_or(to), to)
    }
}

/// Where both know a job, the queue is the more recent.
pub fn add_ended(jobs: &mut Vec<Job>, history: &[Job]) {
    let queued: HashSet<_> = jobs.iter().map(|job| job.raw_id).collect();
    jobs.extend(history.iter().filter(|job| job.state.is_final() && !queued.contains(&job.raw_id)).cloned());
}

/// By time before id, since ids wrap.
pub fn in_display_order(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.sort_by_cached_key(|job| {
        (job.state.is_final(), Reverse((job.submitted, job.id.base())), first_task(job), job.raw_id)
    });
    jobs
}

fn first_task(job: &Job) -> Option<u32> {
    job.id.task()?.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

/// The rows that a request asks for, in its order. Each is a job, or an array's records with the leading one first.
pub struct Selection<'a>(Vec<(&'a Job, Vec<&'a Job>)>);

impl ListJobs {
    /// `jobs` are in display order. Nothing is copied, so a page of a long queue costs one pass and a sort.
    pub fn select<'a>(&self, jobs: &'a [Job], now: Timestamp) -> Selection<'a> {
        let (array, search) = (self.array.as_ref().map(JobId::base), self.search.to_lowercase());
        let (words, mut text): (Vec<_>, _) = (search.split_whitespace().collect(), String::new());
        let mut is_wanted = |job: &Job| {
            (self.state.is_empty()
                || [job.state.kind(), job.state.as_str()].iter().any(|own| own.eq_ignore_ascii_case(&self.state)))
                && (words.is_empty() || has_words(job, &words, &mut text))
        };
        let jobs = jobs.iter().filter(|job| array.is_none_or(|array| job.id.base() == array));
        let mut rows: Vec<_> = if self.group && array.is_none() {
            let mut rows = grouped(jobs);
            rows.retain(|(job, tasks)| is_wanted(job) || tasks.iter().any(|task| is_wanted(task)));
            rows
        } else {
            jobs.filter(|job| is_wanted(job)).map(|job| (job, Vec::new())).collect()
        };
        match self.sort {
            JobSort::Newest if array.is_some() => rows.sort_by_cached_key(|(job, _)| first_task(job)),
            JobSort::Newest => {}
            JobSort::Name => rows.sort_by(|(a, _), (b, _)| ignoring_case(&a.name, &b.name)),
            JobSort::User => rows.sort_by(|(a, _), (b, _)| a.user.cmp(&b.user)),
            JobSort::Partition => rows.sort_by(|(a, _), (b, _)| a.partition.cmp(&b.partition)),
            JobSort::State => {
                rows.sort_by_cached_key(|(job, _)| (job.state.is_final(), job.state.is_waiting(), job.state.as_str()))
            }
            JobSort::Submitted => rows.sort_by_key(|(job, _)| Reverse(job.submitted)),
            JobSort::Time => rows.sort_by_cached_key(|(job, _)| Reverse(job.run_time(Some(now)))),
        }
        if self.reverse {
            rows.reverse();
        }
        Selection(rows)
    }
}

fn ignoring_case(a: &str, b: &str) -> Ordering {
    a.bytes().map(|byte| byte.to_ascii_lowercase()).cmp(b.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// `text` is only room to work in.
fn has_words(job: &Job, words: &[&str], text: &mut String) -> bool {
    text.clear();
    let others = [&job.account, &job.partition, &job.nodes].into_iter().flatten().map(String::as_str);
    [job.id.as_str(), &job.name, &job.user].into_iter().chain(others).for_each(|part| text.extend([part, "\n"]));
    if text.is_ascii() {
        text.make_ascii_lowercase();
    } else {
        *text = text.to_lowercase();
    }
    words.iter().all(|word| text.contains(word))
}

/// An array stands where its first record does.
fn grouped<'a>(jobs: impl Iterator<Item = &'a Job> + Clone) -> Vec<(&'a Job, Vec<&'a Job>)> {
    let arrays = jobs.clone().filter(|job| job.id.task().is_some());
    let mut places: HashMap<u32, Option<usize>> = arrays.map(|job| (job.id.base(), None)).collect();
    let mut rows: Vec<(&Job, Vec<&Job>)> = Vec::new();
    for job in jobs {
        match places.get_mut(&job.id.base()) {
            None => rows.push((job, Vec::new())),
            Some(Some(place)) => rows[*place].1.push(job),
            Some(place) => {
                *place = Some(rows.len());
                rows.push((job, vec![job]));
            }
        }
    }
    for (first, tasks) in &mut rows {
        *first = super::array::leading(tasks).unwrap_or(first);
    }
    rows
}

impl Selection<'_> {
    pub fn total(&self) -> usize {
        self.0.len()
    }

    pub fn active(&self) -> usize {
        self.0.iter().filter(|(job, _)| !job.state.is_final()).count()
    }

    pub fn page(&self, page: Page, now: Timestamp) -> Vec<Job> {
        page.of(&self.0)
            .iter()
            .map(|(job, tasks)| Job::of_array(tasks, now).unwrap_or_else(|| Job::clone(job)))
            .collect()
    }

    /// Of an array that is one row, only its leading task.
    pub fn records(&self) -> impl Iterator<Item = &Job> {
        self.0.iter().map(|(job, _)| *job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::JobState;

    fn listed(query: &str) -> String {
        let rows = [
            ("7", "Été", "completed"),
            ("8_1", "sweep", "timeout"),
            ("8_2", "sweep", "running"),
            ("8_[3-9]", "sweep", "pending"),
            ("9+0", "Mpi", "pending"),
            ("9+1", "Mpi", "pending"),
        ];
        let job = |(id, name, state): (&str, &str, _)| Job {
            id: id.parse().unwrap(),
            name: name.into(),
            state: JobState::new(state),
            ..Job::default()
        };
        let (jobs, request) =
            (in_display_order(rows.map(job).into()), serde_urlencoded::from_str::<ListJobs>(query).unwrap());
        let page = request
            .select(&jobs, Timestamp::UNIX_EPOCH)
            .page(Page::new(request.offset, request.limit).unwrap(), Timestamp::UNIX_EPOCH);
        page.iter().map(|job| job.id.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_array_is_one_row_that_opens_into_its_tasks() {
        assert_eq!(listed(""), "9+0 9+1 8_2 8_[3-9] 8_1 7");
        assert_eq!(listed("group=true"), "9+0 9+1 8 7");
        assert_eq!(listed("group=true&array=8"), "8_1 8_2 8_[3-9]");
    }

    #[test]
    fn rows_are_filtered_and_sorted_before_they_are_paged() {
        assert_eq!(
            [listed("state=failed"), listed("state=failed&group=true"), listed("state=TIMEOUT")],
            ["8_1", "8", "8_1"]
        );
        assert_eq!([listed("search=%C3%A9T"), listed("search=mpi+%2B1")], ["7", "9+1"]);
        assert_eq!(listed("group=true&sort=name&reverse=true&offset=1&limit=2"), "8 9+1");
    }
}
