//! Builds graphs for the tests.

use std::sync::Arc;
use std::time::Duration;

use flow_core::graph::validate::LinkKind;
use flow_core::graph::{Draft, Graph, Options, Target};
use flow_core::model::{Grace, Policy, Quorum, Rule};

pub const POOL: &str = "database";

pub struct Task {
    id: String,
    parents: String,
    setup: Option<String>,
    priority: u8,
    is_finally: bool,
    options: Options,
    nested: Option<Arc<Graph>>,
}

/// Defines a task that depends on the space-separated ids in `parents`.
pub fn define_task(id: &str, parents: &str) -> Task {
    Task {
        id: id.to_owned(),
        parents: parents.to_owned(),
        setup: None,
        priority: 0,
        is_finally: false,
        options: Options::DEFAULT,
        nested: None,
    }
}

impl Task {
    pub fn with_policy(mut self, edit_policy: impl FnOnce(&mut Policy)) -> Self {
        edit_policy(&mut self.options.policy);
        self
    }

    pub fn with_rule(self, rule: Rule) -> Self {
        self.with_policy(|policy| policy.rule = rule)
    }

    pub fn with_quorum(self, count: u32, grace_seconds: u64) -> Self {
        self.with_rule(Rule::AtLeast(Quorum::Count(count), Grace::For(Duration::from_secs(grace_seconds))))
    }

    /// The retry delay is the default, 1 s.
    pub fn with_retries(self, retries: u32) -> Self {
        self.with_policy(|policy| policy.retries = retries)
    }

    pub fn with_items(self) -> Self {
        self.with_policy(|policy| policy.for_each = true)
    }

    pub fn with_priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    pub fn with_pool_demand(mut self, amount: u32) -> Self {
        self.options.pools.push((POOL.to_owned(), amount));
        self
    }

    pub fn with_tasks(self, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { nested: Some(build_graph(tasks)), ..self }
    }

    pub fn with_teardown_for(self, setup: &str) -> Self {
        Self { setup: Some(setup.to_owned()), ..self.in_finally() }
    }

    pub fn in_finally(self) -> Self {
        Self { is_finally: true, ..self }
    }
}

/// Builds a graph with one pool, `POOL`, of size 3.
pub fn build_graph(tasks: impl IntoIterator<Item = Task>) -> Arc<Graph> {
    let mut draft = Draft::new();
    draft.add_pool(POOL.to_owned(), 3);
    for mut task in tasks {
        draft.ids.push(&task.id);
        for parent in task.parents.split_whitespace() {
            draft.add_link(Target::Id(parent.to_owned()), LinkKind::Declared);
        }
        if let Some(setup) = task.setup {
            draft.add_link(Target::Id(setup), LinkKind::Teardown);
        }
        task.options.nested_stage = task.nested.as_ref().map(|_| draft.next_stage());
        draft.push_node(task.priority, task.is_finally);
        draft.set_options(task.options);
        if let Some(nested) = task.nested {
            draft.nest_graph(&nested);
        }
    }
    Arc::new(draft.finish().unwrap())
}
