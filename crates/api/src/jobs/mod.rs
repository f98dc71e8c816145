//! Batch jobs.

mod array;
mod control;
mod explain;
mod job;
mod list;
mod report;
mod submit;

use std::sync::Arc;

use portico_batch::{Verdict, policy::Policy};

pub use self::{array::Array, control::*, job::*, list::*, report::*, submit::*};
use crate::{Raw, endpoint::endpoints};

endpoints! {
    ListJobs => JobList: GET "/jobs", OK, Read, Front;
    ExportJobs => Raw: GET "/jobs/export", OK, Read, Front;
    SubmitJob => Submitted: POST "/jobs", CREATED, Full, Worker, changes [Jobs, Cluster];
    CheckJob => Verdict: POST "/jobs/check", OK, Read, Worker;
    GetLimits => Arc<Policy>: GET "/jobs/limits", OK, Read, Worker;
    OpenScript => Script: GET "/jobs/script", OK, Full, Worker;
    ActOnJobs => Acted: POST "/jobs/actions", OK, Full, Worker, changes [Jobs, Cluster];
    ChangeJob => Job: POST "/jobs/changes", OK, Full, Worker, changes [Jobs, Cluster];
    RetryJob => Submitted: POST "/jobs/retries", CREATED, Full, Worker, changes [Jobs, Cluster];
    GetJob => Job: GET "/jobs/{id}", OK, Read, Worker;
    CancelJob => Job: DELETE "/jobs/{id}", OK, Full, Worker, changes [Jobs, Cluster];
    ReadJobOutput => Raw: GET "/jobs/{id}/output", OK, Full, Worker;
    GetJobLog => JobLog: GET "/jobs/{id}/log", OK, Full, Worker;
    GetJobReport => Report: GET "/jobs/{id}/report", OK, Full, Worker;
    GetJobSteps => Steps: GET "/jobs/{id}/steps", OK, Read, Worker;
    GetJobScript => Script: GET "/jobs/{id}/script", OK, Full, Worker;
    ReadQueue => Arc<Vec<Job>>: GET "/worker/jobs", OK, Internal, Worker;
    ForgetQueue => (): DELETE "/worker/jobs", NO_CONTENT, Internal, Worker;
    ConfirmQueue => (): PUT "/worker/jobs", NO_CONTENT, Internal, Worker;
    ReadHistory => Vec<Job>: GET "/worker/history", OK, Internal, Worker;
    ReadAccounting => Option<Vec<Job>>: GET "/worker/accounting", OK, Internal, Worker;
}
