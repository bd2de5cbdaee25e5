//! Runs the real binaries in temporary directorys.

mod author;
mod browser;
mod cache_commands;
#[cfg(feature = "temporal")]
mod cluster;
mod daily;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod faults;
mod history;
mod inspect;
mod interruptions;
mod items;
mod live;
mod locks;
mod logs;
mod mounts;
mod params_file;
mod resume;
mod run;
mod rust_logs;
mod secrets;
mod show;
mod store;
mod support;
mod terminal;
mod waiting;
