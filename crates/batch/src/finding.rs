//! What a check has to say about a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The part of a job that a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Workdir,
    Account,
    Partition,
    Qos,
    Nodes,
    Cpus,
    Memory,
    Gpus,
    Time,
    Features,
    #[serde(other)]
    Script,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub field: Field,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

impl Finding {
    pub fn new(field: Field, message: impl Into<String>) -> Self {
        Self { field, message: message.into(), fix: None }
    }
}

/// New values for sbatch options that remove a problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub label: String,
    pub options: Vec<(String, String)>,
}

/// A problem means that the job is certain never to run. A doubt is only a warning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Verdict {
    pub fn is_legal(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn refuse(&mut self, field: Field, message: impl Into<String>) {
        self.problems.push(Finding::new(field, message));
    }

    pub fn warn(&mut self, field: Field, message: impl Into<String>) {
        self.warnings.push(Finding::new(field, message));
    }
}

impl From<Finding> for Verdict {
    fn from(problem: Finding) -> Self {
        Self { problems: vec![problem], warnings: Vec::new() }
    }
}
