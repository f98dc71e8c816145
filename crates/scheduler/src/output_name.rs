//! Expands the `%` patterns of `--output`, which Slurm's own commands report unexpanded or wrongly.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use portico_api::jobs::Job;

/// What `%a` gives outside an array.
const NO_TASK: &str = "4294967294";

#[derive(Clone, PartialEq)]
pub struct Outputs {
    pub output: PathBuf,
    /// Only if it is another file.
    pub errors: Option<PathBuf>,
}

impl Outputs {
    pub(crate) fn named(output: &str, errors: Option<&str>, job: &Job) -> Self {
        let output = expand(output.as_bytes(), job);
        Self { errors: errors.map(|pattern| expand(pattern.as_bytes(), job)).filter(|path| *path != output), output }
    }
}

pub fn expand(pattern: &[u8], job: &Job) -> PathBuf {
    let mut name = Vec::new();
    let mut bytes = pattern.iter().copied().peekable();
    // Any backslash turns every pattern off.
    let is_literal = pattern.contains(&b'\\');
    while let Some(byte) = bytes.next() {
        if is_literal || byte != b'%' {
            name.extend((byte != b'\\').then_some(byte));
            continue;
        }
        let digits: String = std::iter::from_fn(|| bytes.next_if(u8::is_ascii_digit).map(char::from)).collect();
        let width = digits.parse().unwrap_or(0).min(10);
        let padded = |number: &dyn std::fmt::Display| format!("{:0>width$}", number.to_string());
        let value = match bytes.next() {
            Some(b'%') => "%".to_owned(),
            Some(b'A') => padded(&job.id.base()),
            Some(b'a') => padded(&job.id.task().unwrap_or(NO_TASK)),
            Some(b'j' | b'J') => padded(&job.raw_id),
            Some(b'n' | b't') => padded(&0),
            Some(b's') => "batch".to_owned(),
            Some(b'N') => first_host(job.nodes.as_deref().unwrap_or_default()),
            Some(b'u') => job.user.clone(),
            Some(b'x') => job.name.clone(),
            other => {
                name.extend([b'%'].into_iter().chain(digits.bytes()).chain(other));
                continue;
            }
        };
        name.extend(value.bytes());
    }
    job.workdir.resolve(Path::new("/")).join(OsString::from_vec(name))
}

fn first_host(list: &str) -> String {
    portico_batch::hosts::expand(list).into_iter().flatten().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::sample_job;

    #[test]
    fn patterns_expand_as_on_the_node() {
        let job = Job { id: "100_7".parse().unwrap(), raw_id: 107, nodes: Some("n[01-04],g1".into()), ..sample_job() };
        let name = |pattern: &str| expand(pattern.as_bytes(), &job).display().to_string();
        assert_eq!(name("slurm-%A_%a.out"), "/work/slurm-100_7.out");
        assert_eq!(name("/logs/%x.%5j.%N.%u.100%%.%q"), "/logs/train.00107.n01.ada.100%.%q");
        assert_eq!(name("\\%j"), "/work/%j");
    }
}
