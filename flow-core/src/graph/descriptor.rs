//! The static description of a task or a flow, which `#[task]` and `flow!` expand to.

#![allow(missing_docs, reason = "a field without a comment is the `#[task]` or `flow!` option of its name")]

use std::time::Duration;

use super::hash::hash;
use super::options::Options;
use crate::model::{Policy, TaskMeta, Weight};

/// Identifies a `#[task]` or a `flow!`.
#[derive(Clone, Copy)]
pub struct Key {
    /// Unique within the program.
    pub hash: u64,
    pub id: &'static str,
}

impl Key {
    /// `location` is the item's module, name, line and column.
    pub const fn new(id: &'static str, location: &str) -> Self {
        Self { hash: hash(0, location.as_bytes()), id }
    }
}

/// A task, a flow or a call. `C` holds the runtime's function pointers.
pub struct Descriptor<C: 'static> {
    pub key: Key,
    pub module: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    /// The names of the options that the attribute sets, separated by spaces.
    pub given_options: &'static str,
    pub tag: &'static str,
    pub version: &'static str,
    pub extra: fn() -> serde_json::Value,
    pub priority: u8,
    pub estimate: Option<Duration>,
    pub policy: Policy,
    pub pools: &'static [(&'static str, u32)],
    pub reads: &'static [&'static str],
    pub writes: &'static [&'static str],
    /// Keys, not descriptors, so that a dependency cycle is not a cycle among constants.
    pub depends_on: &'static [Dependency],
    /// The source text of `when`.
    pub condition: &'static str,
    /// `None` for a task or a call.
    pub listing: Option<Listing<C>>,
    /// `None` for a task or a flow.
    pub callee: Option<Callee<C>>,
    pub code: C,
}

/// The flow that a call entry of `flow!` calls.
pub struct Callee<C: 'static> {
    pub flow: &'static Descriptor<C>,
    /// Whether the output of the call's first dependency is the params.
    pub has_params_from: bool,
}

/// An entry of `depends_on`.
pub struct Dependency {
    pub key: Key,
    pub weight: Option<Weight>,
    /// Whether the task is also listed in `teardown_for`.
    pub is_setup: bool,
}

/// The contents of a `flow!`.
pub struct Listing<C: 'static> {
    pub members: &'static [Member<C>],
    pub edges: &'static [Edge],
    pub output: Option<Key>,
    pub pools: &'static [(&'static str, u32)],
}

/// An entry of `tasks` or `finally`.
pub struct Member<C: 'static> {
    /// The entry's index in the source, before `#[cfg]` removed any.
    pub source_index: u32,
    pub finally: bool,
    pub item: &'static Descriptor<C>,
}

/// An entry of `edges`.
pub struct Edge {
    /// The index of `from` among all edge endpoints in the source. `to` has the next index.
    pub source_index: u32,
    pub from: Key,
    pub to: Key,
    pub weight: Option<Weight>,
}

impl<C> Descriptor<C> {
    /// An unnamed task with the default options.
    pub const fn new(code: C) -> Self {
        Self {
            key: Key { hash: 0, id: "" },
            module: "",
            name: "",
            description: "",
            given_options: "",
            tag: "",
            version: "",
            extra: serde_json::Value::default,
            priority: 0,
            estimate: None,
            policy: Policy::DEFAULT,
            pools: &[],
            reads: &[],
            writes: &[],
            depends_on: &[],
            condition: "",
            listing: None,
            callee: None,
            code,
        }
    }

    /// The flow that a call calls, and otherwise `self`.
    pub const fn resolve_callee(&self) -> &Self {
        if let Some(callee) = &self.callee { callee.flow } else { self }
    }

    /// Converts the options to their owned form.
    pub fn to_options(&self) -> Options {
        let to_owned = |paths: &[&str]| paths.iter().map(|&path| path.to_owned()).collect();
        Options {
            policy: self.policy,
            name: self.name.to_owned(),
            description: self.description.to_owned(),
            tag: self.tag.to_owned(),
            extra: (self.extra)(),
            version: self.version.to_owned(),
            condition: self.condition.to_owned(),
            pools: self.pools.iter().map(|&(name, amount)| (name.to_owned(), amount)).collect(),
            reads: to_owned(self.reads),
            writes: to_owned(self.writes),
            ..Options::DEFAULT
        }
    }

    /// Builds the task's metadata.
    pub fn to_meta(&self) -> TaskMeta {
        let dependencies = self.depends_on.iter().map(|parent| parent.key.id.to_owned()).collect();
        self.to_options().to_meta(self.key.id, self.priority, dependencies)
    }
}
