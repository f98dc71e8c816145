//! The job form is a view of the script. Each field reads its value from the script and writes it back there.

mod picked;
mod ticked;
mod typed;

pub use picked::Picked;
pub use ticked::Ticked;
pub use typed::Typed;

use crate::{GpuRequest, Options, Request, script};

const MEMORY_OPTIONS: [(&str, &str); 3] = [("mem", "Node"), ("mem-per-cpu", "CPU"), ("mem-per-gpu", "GPU")];

/// The option that the script gives memory in, and what that is per.
fn memory_option(options: &Options) -> (&'static str, &'static str) {
    MEMORY_OPTIONS.into_iter().find(|(name, _)| options.get(name).is_some()).unwrap_or(MEMORY_OPTIONS[0])
}

const GPU_OPTIONS: [&str; 3] = ["gpus-per-node", "gpus", "gpus-per-task"];

/// Read apart from the other options, one of which may be half typed.
fn gpus(options: &Options) -> Option<GpuRequest> {
    let of_gpus = options.iter().filter(|(name, _)| *name == "gres" || GPU_OPTIONS.contains(name));
    Request::read(&Options::default().with(of_gpus)).ok()?.gpus().cloned()
}

/// In whichever option the script already uses.
fn edit_gpus(script: &str, edit: impl FnOnce(&mut GpuRequest)) -> String {
    let options = script::options(script).unwrap_or_default();
    let mut wanted = gpus(&options).unwrap_or_default();
    edit(&mut wanted);
    let in_gres = options.get("gres").and_then(GpuRequest::from_gres).is_some();
    match GPU_OPTIONS.into_iter().find(|name| !in_gres && options.get(name).is_some()) {
        Some(name) => script::set(script, name, (wanted.count > 0).then(|| wanted.to_string()).as_deref()),
        None => script::set(script, "gres", wanted.into_gres(options.get("gres")).as_deref()),
    }
}

#[cfg(test)]
mod tests;
