//! Decides what runs when. `Scheduler` is a pure state machine: events and the time enter through
//! `handle_*`, and decisions leave through `poll_*`. It uses no I/O, clock or hash order, so every
//! driver gets the same decisions from the same events.
//!
//! A *unit* is a task, or one item of a `for_each` task. A node of the graph is one task or, inside a
//! `for_each` call, one for each instance. Those units and items follow the nodes, in order of creation. A unit that has reached its final status is *settled* once its
//! dependents and its stage have been notified.

// Data structures.
mod approval_state;
mod bitset;
mod entries;
mod instance_table;
mod item_names;
mod job;
mod latest_entries;
mod log;
mod lookup_queue;
mod order;
mod parked_unit;
mod ready;
mod resources;
mod roles;
mod state;
mod unit;

// Methods of `Scheduler`, by topic.
mod approvals;
mod attempt;
mod call_retry;
mod calls;
mod cancel;
mod dispatch;
mod events;
mod instance_ids;
mod instances;
mod items;
mod lookups;
mod polling;
mod ready_units;
mod remote;
mod replay;
mod restart_planner;
mod resume;
mod resume_options;
mod resume_plan;
mod rules;
mod stage;
mod teardown;
mod timers;
mod tolerance;

// Drivers on simulated time.
mod search;
mod simulate;

pub use approval_state::ApprovalState;
pub use entries::{Entries, Entry};
pub use instance_ids::parse_instance_id;
pub use instance_table::Instance;
pub use item_names::ListNames;
pub use job::{Effect, Job, JobKind, Outcome};
pub use log::{History, Log};
pub use lookups::LookupOutcome;
pub use order::Order;
pub use resources::{CORES, MEMORY, POOLS, SLOTS, find_pool, get_demand, get_pool_name, iter_resources};
pub use resume_options::{ResumeOptions, StaleTask, TaskChange};
pub use roles::Role;
pub use search::{find_best_order, is_searchable};
pub use simulate::simulate_run;
pub use state::{Scheduler, Settings, StopCause};
pub use unit::Unit;
