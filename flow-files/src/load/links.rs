//! Merges a task's dependencies from its own keys, `dependencies` and `edges`, and checks their ids.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flow_runtime::{FlowBuilder, Quorum, Rule, Weight};
use foldhash::{HashMap, HashSet};

use super::item_source::{Items, strip_braces};
use super::read::{Located, get_source_text};
use super::report::Report;
use super::spec::{DependencySpec, EdgeSpec, RuleName, TaskSpec, Word};
use super::tree::Node;
use crate::error::{format_suggestion, quote_name};
use crate::expr::Expr;

/// The tasks of one file, and their records in `dependencies` and `edges`.
#[derive(Default)]
pub(super) struct TaskTable<'t> {
    pub tasks: HashMap<&'t str, &'t Node<'t>>,
    /// The ids of the `rust` tasks, by function name and path. For a repeated path, the first id is kept.
    pub rust: HashMap<&'t str, BTreeMap<&'t str, &'t str>>,
    records: HashMap<&'t str, Vec<DependencySpec<'t>>>,
}

/// A task's dependencies, rule and conditions.
pub(super) struct Links<'t> {
    /// Distinct ids, with those that `for_each` names first.
    pub parents: Vec<&'t str>,
    /// The parents that are listed in `teardown_for`.
    pub setups: Vec<&'t str>,
    /// The tasks that its expressions may name.
    pub readable: BTreeSet<&'t str>,
    /// The id of the task whose output is the list, and `min_success`.
    pub for_each: Option<(Cow<'t, str>, Option<Quorum>)>,
    /// The value of `for_each`, until `add_item_list` replaces it with a task.
    pub items: Option<Items<'t>>,
    pub min_success: Option<Quorum>,
    /// The parents that only `for_each` names.
    pub implied: Vec<&'t str>,
    /// The conditions that name `item`, which are not in `conditions`.
    pub filters: Vec<Located<Expr>>,
    pub rule: Option<Rule>,
    /// Whether the file names no rule other than `all_success`.
    pub has_default_rule: bool,
    pub conditions: Vec<Located<Expr>>,
    pub condition_label: String,
}

impl<'t> TaskTable<'t> {
    pub fn new(tasks: impl Iterator<Item = &'t Node<'t>>, report: &mut Report<'t>) -> Self {
        let mut index = Self::default();
        index.tasks.reserve(tasks.size_hint().0);
        for task in tasks {
            let word = |key| task.get_field(key).and_then(|value| get_source_text(value, report));
            let Some(id) = task.get_id().and_then(|id| get_source_text(id, report)) else { continue };
            if word("type") == Some("rust") {
                let path = word("command").unwrap_or_default();
                let function = path.rsplit("::").next().unwrap_or(path);
                index.rust.entry(function).or_default().entry(path).or_insert(id);
            }
            // The validator reports a duplicate id. Overwriting locates that problem at the last occurrence.
            index.tasks.insert(id, task);
        }
        index
    }

    /// The validator checks the ids inside subflows.
    fn is_known_id(&self, id: &str) -> bool {
        let is_subflow =
            |id| self.tasks.get(id).and_then(|task| task.get_field("type")?.as_text()) == Some("subflow");
        self.tasks.contains_key(id) || id.split_once('/').is_some_and(|(flow, _)| is_subflow(flow))
    }

    /// Returns false after reporting an unknown `id`.
    fn check_id(&self, id: Word<'t>, report: &mut Report<'t>) -> bool {
        let known = self.is_known_id(id.value);
        if !known {
            let hint = fmt::from_fn(|f| {
                let ids: BTreeSet<&str> = self.tasks.keys().copied().collect();
                write!(f, "{}", format_suggestion(id.value, ids.iter().copied()))
            });
            report.add_problem(id.offset, format_args!("there is no task {}; {hint}", quote_name(id.value)));
        }
        known
    }

    pub fn add_record(&mut self, record: DependencySpec<'t>, report: &mut Report<'t>) -> bool {
        let Some(task) = record.task_id.filter(|&task| self.check_id(task, report)) else { return false };
        if !self.tasks.contains_key(task.value) {
            let message = "a task inside a subflow cannot wait for one outside: name the subflow";
            report.add_problem(task.offset, message);
            return false;
        }
        self.records.entry(task.value).or_default().push(record);
        true
    }

    pub fn add_edge(&mut self, edge: EdgeSpec<'t>, flow: &mut FlowBuilder, report: &mut Report<'t>) {
        let from = edge.from.filter(|&from| self.check_id(from, report));
        let record = DependencySpec {
            node: edge.node,
            task_id: edge.to,
            depends_on: from.map(|from| vec![from]),
            rule: None,
            condition: None,
            min_success: None,
            grace: None,
        };
        if self.add_record(record, report)
            && let (Some(from), Some(to), Some(weight)) = (from, edge.to, edge.weight)
        {
            let weight = Weight {
                data_size_mb: weight.data_size_mb.unwrap_or_default(),
                priority: weight.priority.unwrap_or_default(),
                latency_tolerance: weight.latency_tolerance.unwrap_or_default(),
            };
            flow.weighted_edge(from.value, to.value, weight);
        }
    }

    /// `declared` has the dependencies in a `rust` task's attribute, which a condition may also read.
    pub fn collect_links(
        &mut self,
        id: &'t str,
        task: &mut TaskSpec<'t>,
        declared: &[&'t str],
        report: &mut Report<'t>,
    ) -> Links<'t> {
        let TaskSpec { node, rule, condition, min_success, grace, .. } = *task;
        let depends_on = task.depends_on.take();
        let mut records =
            vec![DependencySpec { node, task_id: None, depends_on, rule, condition, min_success, grace }];
        records.extend(self.records.remove(id).unwrap_or_default());

        let is_task = |id: &str| self.is_known_id(id);
        let mut items = task.for_each.and_then(|source| Items::resolve_source(source, is_task, report));
        let sources = items.as_ref().map_or_default(|items| items.list_tasks(is_task));
        let listed = records.iter().flat_map(|record| record.depends_on.iter().flatten());
        let listed = listed.chain(task.teardown_for.iter().flatten());
        let implied = sources.iter().map(|source| source.value);
        let implied = implied.filter(|&source| listed.clone().all(|id| id.value != source)).collect();
        let ids = sources.iter().chain(listed);
        let mut seen = HashSet::default();
        let ids = ids.filter(|parent| seen.insert(parent.value) && self.check_id(**parent, report));
        let parents: Vec<&str> = ids.map(|parent| parent.value).collect();
        // An unknown dependency is already reported, and must not also cause a quorum error.
        let are_all_known = parents.len() == seen.len();

        let mut min_success =
            merge_values("min_success", records.iter().filter_map(|record| record.min_success), report);
        let rule = resolve_rule(&records, &mut min_success, report).filter(|_| are_all_known);
        items.take_if(|items| matches!(items, Items::Task(list) if !parents.contains(&list.value)));
        if let (Some(unused), None) = (min_success, task.for_each) {
            report.add_problem(unused.offset, "`min_success` needs `dependency_type: partial` or `for_each`");
        }
        let readable: BTreeSet<&str> = parents.iter().chain(declared).copied().collect();
        let setups = task.teardown_for.iter().flatten().map(|setup| setup.value);
        let setups = setups.filter(|setup| readable.contains(setup)).collect();
        let has_item = task.for_each.is_some() && !readable.contains("item");
        let mut conditions = Vec::new();
        let mut filters = Vec::new();
        let mut labels = Vec::new();
        for Located { offset, value: text } in records.iter().filter_map(|record| record.condition) {
            let Some(expr) = report.check_result(offset, Expr::compile(strip_braces(text), true)) else {
                continue;
            };
            self.check_names(&expr, offset, &readable, has_item, report);
            if has_item && expr.iter_names().any(|name| name == "item") {
                filters.push(Located { offset, value: expr });
            } else {
                labels.push(text.trim());
                conditions.push(Located { offset, value: expr });
            }
        }
        let condition_label = labels.join(" and ");
        let min_success = min_success.map(|quorum| quorum.value);
        let for_each = match &items {
            Some(Items::Task(list)) => Some((list.value.into(), min_success)),
            _ => None,
        };
        let mut rule_names = records.iter().filter_map(|record| record.rule);
        let has_default_rule = rule_names
            .all(|name| matches!(name.value, RuleName::Conditional | RuleName::Plain(Rule::AllSuccess)));
        Links {
            parents,
            setups,
            readable,
            for_each,
            items,
            min_success,
            implied,
            filters,
            rule,
            has_default_rule,
            conditions,
            condition_label,
        }
    }

    pub fn check_names(
        &self,
        expr: &Expr,
        offset: usize,
        readable: &BTreeSet<&str>,
        has_item: bool,
        report: &mut Report<'t>,
    ) {
        let builtins: &[&str] =
            if has_item { &["params", "run", "env", "item"] } else { &["params", "run", "env"] };
        let known = builtins.iter().chain(readable).copied();
        for name in expr.iter_names().filter(|name| !readable.contains(name) && !builtins.contains(name)) {
            let hint = fmt::from_fn(|f| match name {
                _ if self.tasks.contains_key(name) => f.write_str("add it to `depends_on`"),
                "true" | "false" => {
                    write!(f, "in JMESPath the value is written with its backticks: `{name}`")
                }
                "secrets" => f.write_str("a secret stands alone in a placeholder: `${{ secrets.NAME }}`"),
                "item" => f.write_str("only a `for_each` task has an item"),
                _ => write!(f, "{} (text goes in 'single quotes')", format_suggestion(name, known.clone())),
            });
            let message = format_args!("{} is not a dependency of this task; {hint}", quote_name(name));
            report.add_problem(offset, message);
        }
    }
}

/// Returns the first of `values`, and reports each one that differs.
fn merge_values<T: PartialEq>(
    key: &str,
    mut values: impl Iterator<Item = Located<T>>,
    report: &mut Report<'_>,
) -> Option<Located<T>> {
    let first = values.next()?;
    for other in values.filter(|other| other.value != first.value) {
        report.add_problem(other.offset, format!("this task already has another `{key}`"));
    }
    Some(first)
}

/// Takes `min_success` if the rule uses it.
fn resolve_rule(
    records: &[DependencySpec<'_>],
    min_success: &mut Option<Located<Quorum>>,
    report: &mut Report<'_>,
) -> Option<Rule> {
    let names = records.iter().filter_map(|record| record.rule).map(|name| match name.value {
        RuleName::Conditional => Located { value: RuleName::Plain(Rule::AllSuccess), ..name },
        _ => name,
    });
    let name = merge_values("dependency_type", names, report);
    let grace = merge_values("grace", records.iter().filter_map(|record| record.grace), report);
    let conditional =
        records.iter().filter_map(|record| record.rule).find(|name| name.value == RuleName::Conditional);
    if let Some(conditional) = conditional.filter(|_| records.iter().all(|record| record.condition.is_none()))
    {
        report.add_problem(conditional.offset, "a `conditional` task needs a `condition`");
    }
    match name.map(|name| (name.offset, name.value)) {
        Some((offset, RuleName::Partial(quorum))) => {
            let quorum = quorum.or_else(|| Some(min_success.take()?.value));
            if quorum.is_none() {
                report.add_problem(offset, "a `partial` task needs `min_success`, such as 3 or \"80%\"");
            }
            if grace.is_none() {
                let hint =
                    "0 starts it as soon as enough have completed, and `until_done` waits for them all";
                let message = format!("a `partial` task needs a `grace` for its other dependencies: {hint}");
                report.add_problem(offset, message);
            }
            Some(Rule::AtLeast(quorum?, grace?.value))
        }
        name => {
            if let Some(grace) = grace {
                report.add_problem(grace.offset, "`grace` needs `dependency_type: partial`");
            }
            if let Some((_, RuleName::Plain(rule))) = name { Some(rule) } else { None }
        }
    }
}
