//! Which flow to run, with which params and limits.

mod params;
pub mod run_config;
mod secret_params;
pub mod settings;
pub mod source;
