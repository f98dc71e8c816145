//! The user's files. The kernel enforces permissions, because the worker really is the user.

mod download;
mod excerpt;
mod listing;
mod upload;

use std::{
    fs::{self, File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
    sync::Arc,
};

use axum::{Router, extract::State, response::Response};
pub use download::download;
use http::HeaderMap;
use portico_api::{
    Code, Problem,
    files::{DeleteFile, FindFile, Found, Kind, ListFiles, Listing, Preview, PreviewFile, ReadFile, WriteFile},
    serve::{InUrl, Routes},
};
use portico_host::blocking;
use rustix::fs::OFlags;

use crate::{Shared, Worker};

pub fn routes() -> Router<Arc<Worker>> {
    let router = Router::new().json(list_files).json(find_file).json(preview_file).json(delete_file);
    router.raw::<ReadFile, _>(read_file).raw::<WriteFile, _>(upload::write_file)
}

/// An ordinary file, open for reading.
pub struct Opened {
    file: File,
    status: Metadata,
}

impl Opened {
    pub fn new(path: &Path) -> io::Result<Self> {
        // Opening a named pipe would otherwise wait for a writer.
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path)?;
        let status = file.metadata()?;
        require_ordinary(&status)?;
        Ok(Self { file, status })
    }

    pub fn tag(&self) -> String {
        tag_of(&self.status)
    }

    pub fn size(&self) -> u64 {
        self.status.len()
    }

    /// As much of the range as the file has.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (mut file, wanted) = (&self.file, range.end - range.start);
        let mut bytes = Vec::with_capacity(wanted.min(self.size()) as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.take(wanted).read_to_end(&mut bytes).map(|_| bytes)
    }
}

fn require_ordinary(status: &Metadata) -> io::Result<()> {
    match status.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// An entity tag, which changes whenever the file does.
fn tag_of(status: &Metadata) -> String {
    format!("\"{:x}-{:x}-{:x}.{:x}\"", status.ino(), status.size(), status.mtime(), status.mtime_nsec())
}

pub fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::io(format_args!("read {}", path.display()), error)
}

async fn list_files(State(worker): Shared, request: ListFiles) -> Result<Listing, Problem> {
    let folder = worker.resolve(&request.path);
    blocking(move || listing::list(&folder, &request)).await
}

async fn read_file(
    State(worker): Shared,
    InUrl(request): InUrl<ReadFile>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    download(worker.resolve(&request.path), &headers).await
}

async fn find_file(State(worker): Shared, request: FindFile) -> Result<Found, Problem> {
    let path = worker.resolve(&request.path);
    blocking(move || match listing::entry(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Found { entry: None }),
        entry => Ok(Found { entry: Some(entry.map_err(|error| unreadable(&path, &error))?) }),
    })
    .await
}

async fn preview_file(State(worker): Shared, request: PreviewFile) -> Result<Preview, Problem> {
    let path = worker.resolve(&request.path);
    blocking(move || {
        let entry = listing::entry(&path).map_err(|error| unreadable(&path, &error))?;
        let is_shown = entry.kind == Kind::File && entry.readable;
        let image = is_shown && download::image_type(&path).is_some();
        let excerpt = (is_shown && !image).then(|| excerpt::head(&Opened::new(&path)?)).transpose();
        Ok(Preview { entry, image, excerpt: excerpt.map_err(|error| unreadable(&path, &error))?.flatten() })
    })
    .await
}

/// Never follows a link.
async fn delete_file(State(worker): Shared, request: DeleteFile) -> Result<(), Problem> {
    if request.path.is_empty() {
        return Err(Problem::new(Code::InvalidRequest, "Name the path to delete."));
    }
    let (path, home) = (worker.resolve(&request.path), worker.account.home.clone());
    blocking(move || {
        let failed = |error| Problem::io(format_args!("delete {}", path.display()), &error);
        if !path.symlink_metadata().map_err(failed)?.is_dir() {
            return fs::remove_file(&path).map_err(failed);
        }
        let folder = path.canonicalize().map_err(failed)?;
        if home.canonicalize().unwrap_or(home).starts_with(&folder) {
            return Err(Problem::new(
                Code::InvalidRequest,
                "Portico does not delete your home folder, or one that holds it.",
            ));
        }
        if request.recursive { fs::remove_dir_all(&folder) } else { fs::remove_dir(&folder) }.map_err(failed)
    })
    .await
}
