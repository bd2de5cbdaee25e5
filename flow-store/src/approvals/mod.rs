//! Requests for approval, and the decisions that any process makes on them.
//!
//! The `approvals` table is an index of the requests in the journal, and holds each decision until the
//! run's owner has copied it into a transition.

mod decisions;
mod notification;
mod rows;

pub use decisions::PendingApproval;
pub(crate) use rows::{apply_pending_decisions, delete_open_rows, list_pending_decisions, update_rows};
