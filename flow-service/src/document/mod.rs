//! The documents that describe runs. Every front end serializes these, so all have the same JSON.

pub mod output;
pub mod params;
pub mod run;
pub mod run_list;
mod selection;
