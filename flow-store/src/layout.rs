//! The files of a store, and the version of its format.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub(crate) const JOURNAL_FILE: &str = "journal.db";
/// In the directory of each run.
pub(crate) const LOCK_FILE: &str = "owner.lock";
pub(crate) const VERSION: i64 = 2;

pub(crate) fn get_run_directory(store: &Path, run_id: &str) -> PathBuf {
    let name: String = Sha256::digest(run_id)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    store.join("runs").join(name)
}

/// Whether any run has a directory in the store, which is created only after the journal's tables.
pub(crate) fn has_runs(store: &Path) -> bool {
    let mut entries = fs::read_dir(store.join("runs")).into_iter().flatten().flatten();
    entries.any(|entry| entry.path().join(LOCK_FILE).exists())
}

pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}
