//! The methods of `Context` that record the reads and writes of an attempt.

use std::path::Path;

use super::accesses::{Accesses, read_stamp};
use super::context::Context;

/// A path that is not UTF-8 cannot be stored, so its nearest ancestor that is stands for it.
fn to_storable_path(path: &Path) -> String {
    path.ancestors().find_map(Path::to_str).filter(|text| !text.is_empty()).unwrap_or(".").to_owned()
}

impl Context {
    /// Makes the content of the file or directory at `path`, or its absence, part of this task's cache key.
    ///
    /// Use it for an input that `reads` cannot name in advance. In a task without `cache` it does nothing.
    ///
    /// ```
    /// use flow_runtime::{Context, task};
    ///
    /// #[task(cache, reads = ["current.txt"])]
    /// fn load_rules(ctx: &Context) -> std::io::Result<String> {
    ///     let path = std::fs::read_to_string("current.txt")?;
    ///     ctx.record_read(&path);
    ///     std::fs::read_to_string(path)
    /// }
    /// ```
    pub fn record_read(&self, path: impl AsRef<Path>) {
        if self.get_policy().cache.is_some() {
            let path = to_storable_path(path.as_ref());
            let stamp = read_stamp(&path);
            self.record_access(|accesses| _ = accesses.reads.entry(path).or_insert(stamp));
        }
    }

    /// Makes the content of the file or directory at `path` part of this task's result.
    ///
    /// A cache hit of this task then needs the file to be as the attempt left it, and the key of each cached
    /// dependent includes it.
    ///
    /// ```
    /// use flow_runtime::{Context, task};
    ///
    /// #[task(cache)]
    /// fn export(ctx: &Context) -> std::io::Result<()> {
    ///     let path = format!("out/report-{}.csv", 2027);
    ///     ctx.record_write(&path);
    ///     std::fs::write(path, "id,total\n")
    /// }
    /// ```
    pub fn record_write(&self, path: impl AsRef<Path>) {
        let path = to_storable_path(path.as_ref());
        self.get_attempt_state().accesses.lock().writes.insert(path);
    }

    /// Calls `record` if the task has `cache`.
    pub(super) fn record_access(&self, record: impl FnOnce(&mut Accesses)) {
        if self.get_policy().cache.is_some() {
            record(&mut self.get_attempt_state().accesses.lock());
        }
    }

    /// Takes what the attempt has recorded.
    pub(crate) fn take_accesses(&self) -> Accesses {
        self.attempt_state.get().map_or_default(|state| std::mem::take(&mut *state.accesses.lock()))
    }
}
