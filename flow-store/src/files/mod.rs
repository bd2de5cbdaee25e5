//! File digests: expands paths and globs, and hashes each file unless its metadata proves it unchanged.

mod content;
mod digester;
mod memo;
mod pattern;
mod stamp;
#[cfg(all(test, unix))]
mod tests;
mod walk;

pub(crate) use digester::FileDigester;
