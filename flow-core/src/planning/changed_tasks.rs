//! The completed tasks whose change stops a resume.

use std::ops::Deref;
use std::{fmt, slice, vec};

/// The most tasks that the message names.
const MAX_SHOWN_TASKS: usize = 10;

/// The completed tasks that have changed, with the causes. It dereferences to their ids.
///
/// ```
/// use flow_runtime::RunError;
///
/// fn print_changes(error: &RunError) {
///     if let RunError::Changed(tasks) = error {
///         for task_id in tasks {
///             println!("{task_id}: {}", tasks.get_causes(task_id).join(", "));
///         }
///     }
/// }
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ChangedTasks {
    task_ids: Vec<String>,
    /// The causes of each of `task_ids`.
    causes: Vec<Vec<String>>,
}

impl ChangedTasks {
    /// What changed in the task `task_id`, such as ``code: `parse_amount` ``, `script: clean.py`, `param: day`
    /// or `file: rates.csv`. Empty if that task is not among these.
    pub fn get_causes(&self, task_id: &str) -> &[String] {
        self.task_ids.iter().position(|id| id == task_id).map_or(&[], |index| &self.causes[index])
    }
}

impl FromIterator<(String, Vec<String>)> for ChangedTasks {
    fn from_iter<I: IntoIterator<Item = (String, Vec<String>)>>(tasks: I) -> Self {
        let (task_ids, causes) = tasks.into_iter().unzip();
        Self { task_ids, causes }
    }
}

impl Deref for ChangedTasks {
    type Target = Vec<String>;

    fn deref(&self) -> &Vec<String> {
        &self.task_ids
    }
}

impl From<ChangedTasks> for Vec<String> {
    fn from(tasks: ChangedTasks) -> Self {
        tasks.task_ids
    }
}

impl IntoIterator for ChangedTasks {
    type Item = String;
    type IntoIter = vec::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.task_ids.into_iter()
    }
}

impl<'a> IntoIterator for &'a ChangedTasks {
    type Item = &'a String;
    type IntoIter = slice::Iter<'a, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.task_ids.iter()
    }
}

/// Compares the ids with each type that a `Vec<String>` can be compared with.
macro_rules! compare_ids {
    ($([$($generics:tt)*] $other:ty;)*) => {$(
        impl<T, $($generics)*> PartialEq<$other> for ChangedTasks
        where
            String: PartialEq<T>,
        {
            fn eq(&self, other: &$other) -> bool {
                self.task_ids == *other
            }
        }
    )*};
}

compare_ids! {
    [] Vec<T>;
    [] [T];
    [] &[T];
    [const N: usize] [T; N];
    [const N: usize] &[T; N];
}

impl fmt::Debug for ChangedTasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task_ids.fmt(f)
    }
}

impl fmt::Display for ChangedTasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the completed ")?;
        for (index, (task_id, causes)) in self.iter().zip(&self.causes).take(MAX_SHOWN_TASKS).enumerate() {
            write!(f, "{}`{task_id}` ({})", if index == 0 { "" } else { ", " }, causes.join(", "))?;
        }
        if self.len() > MAX_SHOWN_TASKS {
            write!(f, " and {} more", self.len() - MAX_SHOWN_TASKS)?;
        }
        f.write_str(" changed")
    }
}
