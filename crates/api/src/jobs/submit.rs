//! From a script to a queued job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::JobId;
use crate::UserPath;

pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";

/// Checks a script against your limits, and says what it can cost. It queues nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckJob {
    pub script: String,
    #[serde(default)]
    pub workdir: UserPath,
    /// Checks only its folders and modules, for a client that holds it against `/jobs/limits` itself.
    #[serde(default)]
    pub only_surroundings: bool,
}

/// Checks a script and submits it. With an `Idempotency-Key` header, a repeat gets the first answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubmitJob {
    pub script: String,
    #[serde(default)]
    pub workdir: UserPath,
    /// Submits in spite of the check's problems, since a site may rewrite jobs.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub id: JobId,
    /// What the site printed, and what Portico changed.
    pub notes: Vec<String>,
}

/// The rules that your jobs are checked against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetLimits {}

/// A script from a file, ready to submit. The file is left as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenScript {
    pub path: UserPath,
}

/// A job's script, with the options that it was given beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJobScript {
    pub id: JobId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub script: String,
    /// Empty where the script has no folder of its own.
    pub workdir: UserPath,
    /// How it differs from its source.
    pub notes: Vec<String>,
}

/// Submits a failed job again, mended as its report offers. It takes an `Idempotency-Key` header.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RetryJob {
    pub id: JobId,
    /// The report's `retry`, so that nothing else is submitted if the offer has changed since.
    pub offer: String,
}
