//! What the launcher shares with the front and the worker. The root code is in `root/`, and only it links PAM.

pub mod config_file;
pub mod protocol;
