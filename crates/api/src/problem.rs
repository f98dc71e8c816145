//! The one error type, from the worker to the screen. On the wire it is an RFC 9457 problem document.

use std::{fmt, io};

use http::StatusCode;
use portico_batch::Finding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    NotSignedIn,
    Forbidden,
    NotFound,
    Conflict,
    PreconditionFailed,
    TooLarge,
    RangeNotSatisfiable,
    JobRefused,
    LimitReached,
    NoSpace,
    SchedulerUnavailable,
    /// The scheduler did not answer a submission, so the job may or may not exist.
    OutcomeUnknown,
    /// The portal, the user's worker or an app could not be reached.
    Unreachable,
    #[serde(other)]
    Internal,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest => StatusCode::BAD_REQUEST,
            Self::NotSignedIn => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Conflict => StatusCode::CONFLICT,
            Self::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::RangeNotSatisfiable => StatusCode::RANGE_NOT_SATISFIABLE,
            Self::JobRefused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::LimitReached => StatusCode::TOO_MANY_REQUESTS,
            Self::NoSpace => StatusCode::INSUFFICIENT_STORAGE,
            // After a 502, JupyterLab gives its kernel up for dead. After a 503 it tries again.
            Self::SchedulerUnavailable | Self::Unreachable => StatusCode::SERVICE_UNAVAILABLE,
            Self::OutcomeUnknown => StatusCode::GATEWAY_TIMEOUT,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub code: Code,
    /// A sentence for the user: what failed, on what, and what to do next.
    pub detail: String,
    /// For a refused job: each thing that is wrong with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Finding>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), problems: Vec::new() }
    }

    pub fn refused(problems: Vec<Finding>) -> Self {
        let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
        Self { code: Code::JobRefused, detail: messages.join(" "), problems }
    }

    /// `action` completes "Could not …", as in `read /data/x`.
    pub fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let (code, why) = match error.kind() {
            NotFound => (Code::NotFound, "it does not exist"),
            PermissionDenied => (Code::Forbidden, "you do not have permission"),
            ReadOnlyFilesystem => (Code::Forbidden, "the file system is read-only"),
            StorageFull => (Code::NoSpace, "the disk is full"),
            QuotaExceeded => (Code::NoSpace, "your disk quota is used up"),
            AlreadyExists => (Code::Conflict, "it already exists"),
            DirectoryNotEmpty => (Code::Conflict, "the folder is not empty"),
            NotADirectory => (Code::InvalidRequest, "it is not a folder, or not in one"),
            IsADirectory => (Code::InvalidRequest, "it is a folder"),
            Unsupported => (Code::InvalidRequest, "it is not an ordinary file"),
            InvalidFilename => (Code::InvalidRequest, "the name is too long"),
            FileTooLarge => (Code::TooLarge, "the file is larger than you may write"),
            _ => return Self::new(Code::Internal, format!("Could not {action}: {error}.")),
        };
        Self::new(code, format!("Could not {action}: {why}."))
    }

    /// Something on the way, such as a proxy, may have answered in the portal's place.
    pub fn from_reply(status: u16, body: &[u8]) -> Self {
        let foreign = |_| Self::new(Code::Unreachable, format!("Portico could not be reached (HTTP {status})."));
        serde_json::from_slice(body).unwrap_or_else(foreign)
    }

    pub fn internal(error: impl fmt::Display) -> Self {
        Self::new(Code::Internal, format!("Portico failed: {error:#}."))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
