//! Every `#[task]` and `flow!` that is linked into the program.
//!
//! The linker may leave out a crate that nothing names. Keep it with `use the_crate as _;`.
//!
//! ```standalone_crate
//! use flow_runtime::{registry, task};
//!
//! #[task(tag = "etl", priority = 9)]
//! async fn extract() {}
//!
//! # fn main() -> Result<(), flow_runtime::FlowError> {
//! assert_eq!(registry::task("extract")?.metadata().priority, 9);
//! assert_eq!(registry::tagged("etl").len(), 1);
//! # Ok(()) }
//! ```

use std::fmt;

use super::descriptor::{Descriptor, Registration};
use super::flow::Flow;
use flow_core::graph::{FlowError, make_flow_error};
use flow_core::model::TaskMeta;

/// A `#[task]` function.
#[derive(Clone, Copy)]
pub struct Registered(pub(super) &'static Descriptor);

impl Registered {
    /// Whether the task's attribute sets the option with this name.
    #[doc(hidden)]
    pub fn has_option(&self, name: &str) -> bool {
        self.0.given_options.split(' ').any(|given| given == name)
    }

    /// The task's id, which tasks in other modules may share.
    pub fn id(&self) -> &'static str {
        self.0.key.id
    }

    /// The task's module and id: `shop::orders::load`.
    pub fn path(&self) -> String {
        format_path(self.0)
    }

    /// The task's metadata.
    pub fn metadata(&self) -> TaskMeta {
        self.0.to_meta()
    }
}

impl fmt::Debug for Registered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path())
    }
}

fn format_path(item: &Descriptor) -> String {
    format!("{}::{}", item.module, item.key.id)
}

/// Every flow if `is_flow`, else every task, sorted by path.
fn list_descriptors(is_flow: bool) -> Vec<&'static Descriptor> {
    let items = inventory::iter::<Registration>.into_iter().map(|registration| registration.0);
    let mut items: Vec<_> =
        items.filter(|item| item.callee.is_none() && item.listing.is_some() == is_flow).collect();
    items.sort_by_key(|item| (item.module, item.key.id));
    items
}

/// Every task, sorted by path.
pub fn tasks() -> Vec<Registered> {
    list_descriptors(false).into_iter().map(Registered).collect()
}

/// The tasks with this tag, sorted by path.
pub fn tagged(tag: &str) -> Vec<Registered> {
    tasks().into_iter().filter(|task| task.0.tag == tag).collect()
}

/// The task with this id, or whose path ends like this: `load`, `orders::load`.
///
/// # Errors
/// If there is none, or more than one. The error lists the candidates.
pub fn task(id: &str) -> Result<Registered, FlowError> {
    find_descriptor(false, id).map(Registered)
}

/// Every flow, sorted by path.
pub fn flows() -> Vec<Flow> {
    list_descriptors(true).into_iter().filter_map(|item| item.code.flow).map(|flow| flow()).collect()
}

/// The flow with this name, or whose path ends like this.
///
/// ```standalone_crate
/// use flow_runtime::{flow, registry, task};
///
/// #[task]
/// async fn load() {}
/// flow! { nightly { tasks: [load] } }
///
/// # fn main() -> Result<(), flow_runtime::FlowError> {
/// assert_eq!(registry::flow("nightly")?.tasks().count(), 1);
/// assert!(registry::flow("load").is_err());
/// # Ok(()) }
/// ```
///
/// # Errors
/// If there is none, or more than one. The error lists the candidates.
pub fn flow(name: &str) -> Result<Flow, FlowError> {
    find_descriptor(true, name).map(|item| item.code.flow.expect("only flows were searched")())
}

fn find_descriptor(is_flow: bool, id: &str) -> Result<&'static Descriptor, FlowError> {
    let kind = if is_flow { "flow" } else { "task" };
    let known = list_descriptors(is_flow);
    let suffix = format!("::{id}");
    let matches =
        |item: &&Descriptor| item.key.id == id || format!("::{}", format_path(item)).ends_with(&suffix);
    let list =
        |items: &[&Descriptor]| items.iter().map(|item| format_path(item)).collect::<Vec<_>>().join(", ");
    let found: Vec<_> = known.iter().copied().filter(matches).collect();
    Err(make_flow_error(match found[..] {
        [item] => return Ok(item),
        [] if list_descriptors(!is_flow).iter().any(matches) => {
            format!("`{id}` is a {}, and a {kind} is needed here", if is_flow { "task" } else { "flow" })
        }
        [] => format!(
            "no {kind} `{id}` is in this program, which has: {}. If it is in another crate, make sure that is \
             linked: `use the_crate as _;`",
            if known.is_empty() { "none".to_owned() } else { list(&known) }
        ),
        _ => format!("more than one {kind} is called `{id}`; name one of: {}", list(&found)),
    }))
}
