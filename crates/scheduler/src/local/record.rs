//! One local job's folder. Its supervisor holds a lock there for as long as it lives, so no process id is ever trusted.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
};

use portico_api::jobs::{Job, JobState};
use portico_host::private;
use serde::{Deserialize, Serialize};

const RECORD: &str = "job.json";
const ALIVE: &str = "alive";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub job: Job,
    /// As nvidia-smi numbers them.
    pub gpus: Vec<u32>,
    /// Patterns, as for sbatch.
    pub output: String,
    pub error: Option<String>,
    #[serde(default)]
    pub tag: String,
}

pub struct JobFolder(pub PathBuf);

impl JobFolder {
    pub fn script(&self) -> PathBuf {
        self.0.join("script")
    }

    /// Puts the job on record, and returns the lock for its supervisor to inherit.
    pub fn begin(&self, record: &Record, script: &str) -> io::Result<File> {
        let alive = private::open_to_append(&self.0.join(ALIVE))?;
        alive.lock()?;
        private::write(&self.script(), script.as_bytes())?;
        self.write(record)?;
        Ok(alive)
    }

    pub fn write(&self, record: &Record) -> io::Result<()> {
        private::write_json(&self.0.join(RECORD), record)
    }

    pub fn read(&self) -> io::Result<Option<Record>> {
        private::read_json(&self.0.join(RECORD))
    }

    /// The record, corrected if the supervisor died without a word.
    pub fn current(&self) -> io::Result<Option<Record>> {
        let record = self.read()?;
        if record.as_ref().is_none_or(|record| record.job.state.is_final()) {
            return Ok(record);
        }
        match File::open(self.0.join(ALIVE))?.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Ok(record),
            Err(TryLockError::Error(error)) => Err(error),
            // It may have ended properly since the first reading.
            Ok(()) => Ok(self.read()?.map(|mut record| {
                if !record.job.state.is_final() {
                    record.job.state = JobState::new("node_fail");
                }
                record
            })),
        }
    }

    /// A link needs no new file, so a job can be cancelled on a full disk.
    pub fn ask_to_stop(&self) -> io::Result<()> {
        match fs::hard_link(self.0.join(ALIVE), self.0.join("stop")) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.0.join("stop").exists()
    }
}
