//! Tests of the scheduler as event sequences on simulated time.

mod cancellation;
mod dependencies;
mod driver;
mod graphs;
mod items;
mod nesting;
mod properties;
mod resources;
mod resume;
mod teardown;
mod time_limits;
mod waiting;
