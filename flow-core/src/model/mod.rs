//! The types that every layer shares: statuses, metadata, options, errors and journal records.

mod approval;
mod cache_session;
mod digest;
mod duration;
mod error;
mod exact_json;
mod exact_json_parser;
pub mod files;
pub mod glob;
mod index;
mod item_text;
pub mod journal;
mod key_material;
mod meta;
mod param_check;
mod part;
mod policy;
mod rule;
mod status;
mod suggest;
pub mod time;
mod wait;
mod weight;

pub use approval::{
    ApprovalChange, ApprovalError, ApprovalRequest, ApprovalStep, Decision, Verdict, Waiting,
};
pub use cache_session::{CacheSession, NewEntry};
pub use digest::Digest;
pub use digest::DigestBuilder;
pub use duration::parse_duration;
pub use error::{AnyError, BoxError, Cancelled, TaskError, TaskErrorExt};
pub use exact_json::ExactJson;
pub use index::{ItemIndex, ResourceIndex, TaskIndex, UnitIndex};
pub use item_text::ItemText;
pub use key_material::KeyMaterial;
pub use meta::{StatusChange, TaskMeta};
pub use param_check::ParamCheck;
pub use part::{FIELD_SEPARATOR, Part, PartKind};
pub use policy::{Policy, PolicyOverrides};
pub use rule::{Grace, Quorum, Rule};
pub use status::{Reason, RunStatus, TaskStatus};
pub use suggest::suggest_name;
pub use wait::{Wait, WaitedFor};
pub use weight::Weight;
