//! Runs with a journal, on real SQLite files and in real processes.

mod cache;
mod causes;
mod crashes;
mod equality;
mod files;
mod fingerprints;
mod format;
mod history;
mod instances;
mod items;
mod liveness;
mod migration;
mod param_conversion;
mod params;
#[cfg(unix)]
mod processes;
mod random;
#[cfg(unix)]
mod released;
mod requests;
mod resume;
mod sharing;
mod support;
mod teardown;
mod values;
#[cfg(unix)]
mod worker;
mod writes;
