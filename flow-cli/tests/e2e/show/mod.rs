//! The commands that inspect stored runs.

mod descriptions;
mod durations;
mod latest;
mod outputs;
mod params;
mod watch;
