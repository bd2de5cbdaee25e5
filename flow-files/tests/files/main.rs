//! Flow files as their authors use them, against real processes, sockets and containers.

mod bad_input;
mod cache;
mod changes;
mod conditions;
mod defaults;
mod docker;
mod engine;
mod expression_types;
mod file_settings;
mod for_each;
mod format;
mod fuzz;
mod http;
mod http_protocol;
mod logging;
mod numbers;
mod params;
mod probes;
mod resume;
mod run_context;
mod scripts;
mod secrets;
mod shell;
mod subflows;
mod support;
