//! What the cache computes once for a task, and uses for many lookups.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use crate::codec::Summary;
use crate::model::{TaskError, UnitIndex};

use super::task_inputs::TaskInputs;

type Memo<T> = OnceLock<Result<Arc<T>, TaskError>>;

#[derive(Default)]
pub(super) struct TaskMemos {
    pub summary: Memo<Summary>,
    /// Of the list of a `for_each` task: the summary with the items.
    pub list: Memo<Summary>,
    /// Of a `for_each` task.
    pub inputs: Memo<TaskInputs>,
}

/// The memos of the lookups inside one attempt of a call.
#[derive(Default)]
pub struct CallMemos(Mutex<BTreeMap<UnitIndex, Arc<TaskMemos>>>);

impl CallMemos {
    pub(super) fn get_memos(&self, task: UnitIndex) -> Arc<TaskMemos> {
        self.0.lock().expect("no holder panics").entry(task).or_default().clone()
    }
}
