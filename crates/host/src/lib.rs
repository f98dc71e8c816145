//! The machine and the account that a Portico process runs as. Front, worker and relay all stand on this.

mod account;
mod cached;
pub mod command;
mod environment;
pub mod memory;
mod news;
pub mod private;
pub mod processes;
mod shelf;

pub use account::Account;
pub use cached::{Cached, Freshness};
pub use environment::Environment;
pub use news::News;
use portico_api::Problem;
pub use shelf::Shelf;

/// The running program, even after an upgrade has replaced its file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Tells one build of the running program from another.
pub fn build_id() -> std::io::Result<String> {
    use std::os::unix::fs::MetadataExt;
    let file = std::fs::metadata(OWN_PROGRAM)?;
    Ok(format!("{}-{:x}-{:x}", env!("CARGO_PKG_VERSION"), file.size(), file.mtime()))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Random bytes from the kernel, in hexadecimal.
pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the kernel supplies random bytes");
    hex::encode(bytes)
}

/// Runs file system calls away from the event loop, where a hung mount would freeze everything else.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

/// Locks a mutex, whether or not an earlier holder panicked.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
