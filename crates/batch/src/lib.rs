//! What a job asks for, and whether it may have it. All pure, so that the browser and the server share it.

pub mod array;
pub mod check;
pub mod command_line;
pub mod cost;
pub mod dependency;
pub mod duration;
mod finding;
pub mod form;
pub mod hosts;
mod nodes;
mod options;
pub mod pick;
pub mod policy;
mod request;
pub mod script;
pub mod size;
mod tres;
pub mod words;

pub use finding::{Field, Finding, Fix, Verdict};
pub use nodes::{Gpus, Node, NodeState, Shape, Supply};
pub use options::Options;
pub use request::{GpuRequest, Memory, Request};
pub use tres::Tres;

#[cfg(test)]
mod testing;
