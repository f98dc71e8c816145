//! A personal portal's state folder. Several login nodes may share it, so only one front at a time holds it.

use std::{
    fs::File,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use portico_host::{Account, host_name, private};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::database;

const ADDRESS: &str = "address.json";

/// Where the front listens, or last did.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub socket: PathBuf,
}

pub struct State(PathBuf);

fn has_other_use(folder: &Path) -> bool {
    let others_may_write = folder.metadata().is_ok_and(|status| status.mode() & 0o022 != 0);
    let is_ours = folder.join(database::FILE).exists() && !others_may_write;
    !is_ours && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

impl State {
    pub fn open(wish: Option<PathBuf>) -> anyhow::Result<Self> {
        let folder = wish.map_or_else(|| Account::current().map(|account| account.state_folder()), Ok)?;
        // The folder is closed to others, which must not happen to one that has another use.
        let folder = if has_other_use(&folder) { folder.join("portico") } else { folder };
        let opened = private::folder(&folder).and_then(|()| private::open_to_append(&folder.join(database::FILE)));
        let opened = opened.and_then(|_| folder.canonicalize());
        opened.map(Self).with_context(|| format!("{} cannot be used as the state folder", folder.display()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Tells this portal from others that one browser or one account may use.
    pub fn instance(&self) -> String {
        hex::encode(
            &Sha256::new().chain_update(host_name()).chain_update(self.0.as_os_str().as_bytes()).finalize()[..4],
        )
    }

    /// `None` if another front holds it.
    pub fn try_lock(&self) -> anyhow::Result<Option<File>> {
        let failed = || format!("{} could not be locked. Choose another folder with --state-dir", self.0.display());
        private::try_lock(&self.0).with_context(failed)
    }

    pub fn last_address(&self) -> Option<Address> {
        private::read_json(&self.0.join(ADDRESS)).ok()?
    }

    pub fn record(&self, address: &Address) -> anyhow::Result<()> {
        private::write_json(&self.0.join(ADDRESS), address)
            .with_context(|| format!("nothing can be written in {}", self.0.display()))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_folder_with_another_use_is_left_as_it_is() {
        let project = tempfile::tempdir().unwrap();
        fs::set_permissions(&project, fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(project.path().join("data.csv"), "").unwrap();
        for _ in 0..2 {
            assert_eq!(State::open(Some(project.path().into())).unwrap().folder().file_name().unwrap(), "portico");
        }
        assert_eq!(project.path().metadata().unwrap().mode() & 0o777, 0o755);
    }
}
