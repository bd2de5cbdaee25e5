//! The arguments of each command, and how it prints its result.

pub mod approve;
pub mod cache;
pub mod cancel;
pub mod custom;
mod dry_run;
pub mod history;
pub mod inspect;
pub mod logs;
pub mod output;
pub mod report;
pub mod run;
pub mod show;
pub mod worker;
