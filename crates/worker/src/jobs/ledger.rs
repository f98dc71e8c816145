//! What was submitted, on disk, so that neither a repeat nor a lost answer nor a new worker makes a second job.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use portico_api::jobs::Submitted;
use portico_host::{blocking, private};
use serde::{Deserialize, Serialize};

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const TIDY_EVERY: Duration = Duration::from_secs(3600);
const MOST_IN_MEMORY: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
    /// A digest of the script and its folder.
    pub request: String,
    pub tag: String,
    pub at: Timestamp,
    /// Absent while the scheduler has not answered.
    pub job: Option<Submitted>,
}

/// Whoever holds it is the one submission under way.
#[derive(Default)]
pub struct Ledger {
    /// What could not be written, since a full home must not stop a job that writes elsewhere.
    unwritten: VecDeque<(PathBuf, Entry)>,
    tidied: Option<Instant>,
}

impl Ledger {
    pub async fn read(&self, path: &Path) -> Option<Entry> {
        let (held, path) = (self.unwritten.iter().find(|(own, _)| own == path), path.to_owned());
        let entry = match held {
            Some((_, entry)) => entry.clone(),
            None => blocking(move || Ok(private::read_json::<Entry>(&path).ok().flatten())).await.ok()??,
        };
        Some(entry).filter(|entry| entry.at + KEPT_FOR > Timestamp::now())
    }

    pub async fn write(&mut self, path: &Path, entry: Entry) {
        let is_due = self.tidied.is_none_or(|at| at.elapsed() > TIDY_EVERY);
        self.tidied = if is_due { Some(Instant::now()) } else { self.tidied };
        let (own_path, own) = (path.to_owned(), entry.clone());
        let write = move || {
            let folder = own_path.parent()?;
            if is_due {
                private::remove_older(folder, KEPT_FOR);
            }
            private::folder(folder).and_then(|()| private::write_json(&own_path, &own)).ok()
        };
        self.unwritten.retain(|(own, _)| own != path);
        if blocking(move || Ok(write())).await.ok().flatten().is_none() {
            self.unwritten.push_front((path.to_owned(), entry));
            self.unwritten.truncate(MOST_IN_MEMORY);
        }
    }

    pub async fn remove(&mut self, path: &Path) {
        self.unwritten.retain(|(own, _)| own != path);
        tokio::fs::remove_file(path).await.ok();
    }
}
