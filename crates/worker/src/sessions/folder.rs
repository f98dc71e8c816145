//! A session's folder, which is all that the worker and the relay share. Each file is written once and renamed into
//! place, so workers on several login nodes can read it without a lock. Everything here blocks.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use portico_api::jobs::JobId;
use portico_host::private;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::relay::Keys;

pub const LOG: &str = "log";
pub const SCRIPT: &str = "app.sh";

/// A JSON file in the folder. Workers and relays outlive an upgrade, so these only ever gain fields, with defaults.
pub trait Fact: Serialize + DeserializeOwned {
    const FILE: &str;
}

macro_rules! facts {
    ($($fact:ty: $file:literal),+) => {
        $(impl Fact for $fact {
            const FILE: &str = $file;
        })+
    };
}

facts!(Record: "session.json", Access: "access.json", Queued: "job.json", Reached: "reached.json", End: "end.json");
facts!(Started: "started.json", Address: "address.json", Exit: "exit.json");

/// What was launched.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub app: String,
    pub name: String,
    pub created: Timestamp,
    /// The machine whose worker launched it.
    pub launched_from: String,
    /// The copy of Portico that its job runs.
    pub relay: PathBuf,
    pub resources: Vec<String>,
    pub time_limit: Option<u64>,
    /// The app's pages are under this, which ends with a slash.
    #[serde(default = "root")]
    pub base_path: String,
}

fn root() -> String {
    "/".to_owned()
}

/// How to reach the app, and no one else. It is removed when the session is over.
#[derive(Serialize, Deserialize)]
pub struct Access {
    pub keys: Keys,
    pub secret: String,
    pub authorization: String,
    pub probe: String,
    /// The job runs on the worker's own machine.
    pub on_loopback: bool,
    /// The first and the last that the relay may listen on.
    #[serde(default)]
    pub ports: Option<[u16; 2]>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub job: JobId,
}

/// From the relay, as it begins.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub node: String,
    pub at: Timestamp,
}

/// From the relay, once the app answers.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// To try in order.
    pub hosts: Vec<String>,
    pub port: u16,
}

/// A worker has got through to the relay.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reached {
    pub at: Timestamp,
}

/// From the relay, as it leaves. Only the scheduler knows why a job was signalled.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub failure: Option<String>,
}

/// The last word on a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub failed: bool,
    pub reason: String,
}

impl End {
    pub fn failure(reason: impl Into<String>) -> Self {
        Self { failed: true, reason: reason.into() }
    }
}

/// How far a session has come.
#[derive(Clone, Default, PartialEq)]
pub struct Progress {
    pub queued: Option<Queued>,
    pub started: Option<Started>,
    pub address: Option<Address>,
    pub reached: Option<Reached>,
    pub exit: Option<Exit>,
    pub end: Option<End>,
}

impl Progress {
    /// Nothing is ever unlearnt, not even what a full disk kept from being written.
    pub fn merge(&mut self, newer: Self) {
        fn fill<T>(known: &mut Option<T>, newer: Option<T>) {
            *known = known.take().or(newer);
        }
        fill(&mut self.queued, newer.queued);
        fill(&mut self.started, newer.started);
        fill(&mut self.address, newer.address);
        fill(&mut self.reached, newer.reached);
        fill(&mut self.exit, newer.exit);
        fill(&mut self.end, newer.end);
    }
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn write<F: Fact>(&self, fact: &F) -> io::Result<()> {
        private::write_json(&self.0.join(F::FILE), fact)
    }

    pub fn read<F: Fact>(&self) -> io::Result<F> {
        private::read_json(&self.0.join(F::FILE))?
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, format!("{} is gone", F::FILE)))
    }

    pub fn remove<F: Fact>(&self) -> io::Result<()> {
        fs::remove_file(self.0.join(F::FILE))
    }

    /// Lists the folder, and opens only what is there: NFS remembers for a minute that a name did not exist.
    pub fn progress(&self) -> io::Result<Progress> {
        let names = names_in(&self.0)?;
        Ok(Progress {
            queued: self.if_listed(&names),
            started: self.if_listed(&names),
            address: self.if_listed(&names),
            reached: self.if_listed(&names),
            exit: self.if_listed(&names),
            end: self.if_listed(&names),
        })
    }

    fn if_listed<F: Fact>(&self, names: &HashSet<String>) -> Option<F> {
        names.contains(F::FILE).then(|| self.read().ok())?
    }
}

pub fn names_in(folder: &Path) -> io::Result<HashSet<String>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect())
}
