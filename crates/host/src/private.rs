//! Folders and files that only this account can open. Everything here blocks.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{Mode, OFlags, open},
    process::geteuid,
};
use serde::{Serialize, de::DeserializeOwned};

/// Local to each machine, short enough for a socket's path, and not removed at logout as `XDG_RUNTIME_DIR` is.
const SOCKET_PARENT: &str = "/tmp";

/// Creates a folder and its parents if need be, and makes sure that it is ours and closed to others.
pub fn folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let folder = File::open(path)?;
    let status = folder.metadata()?;
    if status.uid() != geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another account"));
    }
    if status.mode() & 0o077 != 0 {
        folder.set_permissions(fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// This account's folder for sockets. Anyone can take a name in `/tmp` first, so the name alone proves nothing:
/// the folder is the first of our own among those with our prefix.
pub fn socket_folder() -> io::Result<PathBuf> {
    let usual = format!("portico-{}", geteuid().as_raw());
    let first_own = || {
        let names = fs::read_dir(SOCKET_PARENT)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let ours =
            names.filter(|name| name.strip_prefix(&usual).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')));
        io::Result::Ok(
            ours.map(|name| Path::new(SOCKET_PARENT).join(name)).filter(|path| is_own_and_closed(path)).min(),
        )
    };
    for name in [usual.clone(), format!("{usual}-{}", crate::random_hex::<4>())] {
        if let Some(folder) = first_own()? {
            return Ok(folder);
        }
        match DirBuilder::new().mode(0o700).create(Path::new(SOCKET_PARENT).join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    first_own()?.ok_or_else(|| io::Error::other(format!("no private folder can be made in {SOCKET_PARENT}")))
}

fn is_own_and_closed(path: &Path) -> bool {
    let opened = open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    let status = opened.ok().and_then(|folder| File::from(folder).metadata().ok());
    status.is_some_and(|status| status.uid() == geteuid().as_raw() && status.mode() & 0o077 == 0)
}

/// Writes a 0600 file, which takes its name only once it is whole.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    // Network file systems report a full disk only here.
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Opens a 0600 file to append to or to lock, creating it if need be.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Takes a folder's lock, which lasts as long as the file that it gives. `None` if another process holds it.
pub fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    let file = open_to_append(&folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, &serde_json::to_vec_pretty(value)?)
}

/// `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Removes the files of a folder that were last written longer ago than this.
pub fn remove_older(folder: &Path, age: std::time::Duration) {
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        if file.metadata().and_then(|status| status.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|own| own > age))
        {
            fs::remove_file(file.path()).ok();
        }
    }
}
