//! Receives a file. The bytes go to a temporary name beside the destination, and take the real name only when whole.

use std::{
    fs::{File, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use axum::{
    body::{Body, BodyDataStream},
    extract::State,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::StreamExt;
use headers::{HeaderMapExt, IfMatch};
use http::{HeaderMap, StatusCode, header::ETAG};
use portico_api::{Code, Problem, files::WriteFile, serve::InUrl};
use portico_host::blocking;
use rustix::{
    fs::{Access, XattrFlags, access, fremovexattr, fsetxattr, getxattr},
    io::Errno,
};
use tempfile::NamedTempFile;

use super::{require_ordinary, tag_of};
use crate::Shared;

const BATCH_BYTES: usize = 1 << 20;
const ACL: &str = "system.posix_acl_access";
const MAX_ACL_BYTES: usize = 64 << 10;

pub async fn write_file(
    State(worker): Shared,
    InUrl(request): InUrl<WriteFile>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (path, condition) = (worker.resolve(&request.path), headers.typed_get::<IfMatch>());
    let mut chunks = body.into_data_stream();
    let saved = receive(path, condition, &mut chunks).await;
    crate::upstream::discard_rest(chunks);
    saved.map(|(status, tag)| (status, [(ETAG, tag)]).into_response())
}

async fn receive(
    path: PathBuf,
    condition: Option<IfMatch>,
    chunks: &mut BodyDataStream,
) -> Result<(StatusCode, String), Problem> {
    let mut upload = blocking(move || Upload::begin(path, condition)).await?;
    let (mut batch, mut batched) = (Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Problem::new(Code::InvalidRequest, "The upload was cut off, and nothing was saved."))?;
        batched += chunk.len();
        batch.push(chunk);
        if batched >= BATCH_BYTES {
            let full = std::mem::take(&mut batch);
            (upload, batched) = (blocking(move || upload.write(&full)).await?, 0);
        }
    }
    blocking(move || upload.write(&batch)?.finish()).await
}

struct Upload {
    path: PathBuf,
    condition: Option<IfMatch>,
    /// Taken only by `finish`.
    temporary: Option<NamedTempFile>,
}

impl Upload {
    fn begin(path: PathBuf, condition: Option<IfMatch>) -> Result<Self, Problem> {
        // Saving over a link changes what it points to, as an editor would.
        let mut upload = Self { path: path.canonicalize().unwrap_or(path), condition, temporary: None };
        // A new file is made as `touch` would make it. A replacement is private until it takes the old file's mode.
        let mode = if upload.replaced()?.is_some() { 0o600 } else { 0o666 };
        let folder = upload.path.parent().unwrap_or(Path::new("/"));
        let made = tempfile::Builder::new()
            .prefix(".portico-upload-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder);
        upload.temporary =
            Some(made.map_err(|error| Problem::io(format_args!("write in {}", folder.display()), &error))?);
        Ok(upload)
    }

    fn failed(&self, error: io::Error) -> Problem {
        Problem::io(format_args!("save {}", self.path.display()), &error)
    }

    fn clash(&self, why: &str) -> Problem {
        Problem::new(Code::PreconditionFailed, format!("{} {why}.", self.path.display()))
    }

    /// The file that this upload is allowed to replace, if there is one.
    fn replaced(&self) -> Result<Option<Metadata>, Problem> {
        let existing = match self.path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found.map_err(|error| self.failed(error))?),
        };
        match (existing, &self.condition) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(self.clash("no longer exists")),
            (Some(_), None) => Err(self.clash("already exists")),
            (Some(status), Some(condition)) => {
                require_ordinary(&status).map_err(|error| self.failed(error))?;
                access(&self.path, Access::WRITE_OK).map_err(|error| self.failed(error.into()))?;
                let matches = tag_of(&status).parse().is_ok_and(|tag| condition.precondition_passes(&tag));
                if matches { Ok(Some(status)) } else { Err(self.clash("has changed since you read it")) }
            }
        }
    }

    fn write(self, chunks: &[Bytes]) -> Result<Self, Problem> {
        if let Some(mut file) = self.temporary.as_ref().map(NamedTempFile::as_file) {
            chunks.iter().try_for_each(|chunk| file.write_all(chunk)).map_err(|error| self.failed(error))?;
        }
        Ok(self)
    }

    fn finish(mut self) -> Result<(StatusCode, String), Problem> {
        let temporary = self.temporary.take().ok_or_else(|| Problem::internal("an upload was finished twice"))?;
        temporary.as_file().sync_data().map_err(|error| self.failed(error))?;
        let (status, persisted) = match self.replaced()? {
            Some(old) => {
                inherit_access(temporary.as_file(), &self.path, &old).map_err(|error| self.failed(error))?;
                (StatusCode::NO_CONTENT, temporary.persist(&self.path))
            }
            None => (StatusCode::CREATED, temporary.persist_noclobber(&self.path)),
        };
        match persisted.map_err(|failure| failure.error).and_then(|file| file.metadata()) {
            Ok(saved) => Ok((status, tag_of(&saved))),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(self.clash("already exists")),
            Err(error) => Err(self.failed(error)),
        }
    }
}

/// Where the group or the ACL cannot be kept, the group's rights go: with an ACL they are only its mask.
fn inherit_access(new: &File, old: &Path, status: &Metadata) -> io::Result<()> {
    let mut acl = vec![0; MAX_ACL_BYTES];
    // The folder's default ACL may have given it one.
    fremovexattr(new, ACL).ok();
    let is_kept = fchown(new, None, Some(status.gid())).is_ok()
        && match getxattr(old, ACL, &mut acl[..]) {
            Ok(length) => fsetxattr(new, ACL, &acl[..length], XattrFlags::empty()).is_ok(),
            Err(error) => [Errno::NODATA, Errno::NOTSUP].contains(&error),
        };
    new.set_permissions(Permissions::from_mode(status.mode() & if is_kept { 0o777 } else { 0o707 }))
}

impl Drop for Upload {
    /// A dropped connection ends an upload on the event loop, where its file must not be removed.
    fn drop(&mut self) {
        if let Some(abandoned) = self.temporary.take() {
            tokio::task::spawn_blocking(move || drop(abandoned));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_keeps_the_acl_and_so_opens_nothing_to_the_group() {
        // Version 2, then tag, rights and id: the owner, user 4242, the group with nothing, the mask, and others.
        let entries = [(1u16, 6u16, u32::MAX), (2, 6, 4242), (4, 0, u32::MAX), (16, 6, u32::MAX), (32, 0, u32::MAX)];
        let entries = entries
            .map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
        let acl = [2u32.to_le_bytes().to_vec(), entries.concat()].concat();
        let (old, new) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        fsetxattr(old.as_file(), ACL, &acl, XattrFlags::empty()).unwrap();

        inherit_access(new.as_file(), old.path(), &old.as_file().metadata().unwrap()).unwrap();
        let mut kept = [0; 100];
        let length = getxattr(new.path(), ACL, &mut kept[..]).unwrap();
        assert_eq!(kept[..length], acl);
    }
}
