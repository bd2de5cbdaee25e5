//! Turns a run's transitions into what people see.
//!
//! [`RunView`] is the one fold. [`LogReader`] implements it for a scheduler's log, and [`JournalView`] for stored
//! transitions.

mod causes;
mod dry_run;
mod journal_index;
mod journal_view;
mod log_text;
mod log_view;
mod reader;
mod record;
mod report;
mod run_view;
mod text;
mod timing;

pub use dry_run::{DryRun, DryRunTask, TaskAction};
pub use journal_view::{JournalView, parse_output_view};
pub use log_view::describe_task;
pub use reader::{LogIndex, LogReader};
pub use record::{
    AttemptRecord, TaskRecord, format_unit_label, format_unit_name, select_exact_json,
    serialize_optional_time,
};
pub use report::{Event, TaskReport};
pub use run_view::RunView;
pub use text::{
    MAX_ERRORS, MAX_ROWS, RowKey, RunText, TextStyle, abridge_causes, format_count, get_record_label,
    get_task_label, select_rows,
};
