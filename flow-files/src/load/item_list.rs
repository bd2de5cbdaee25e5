//! Adds the task that computes the list of a `for_each`, unless that list is the whole output of another task.
//!
//! The list is then stored like any output, so a resume and the cache need nothing more to identify an item.

use std::sync::Arc;

use flow_runtime::{FlowBuilder, Quorum, Rule, TaskBuilder, internal};
use serde_json::json;

use super::action::Action;
use super::context::{FileContext, TaskReads};
use super::item_source::{Items, LIST_SUFFIX};
use super::links::Links;
use super::read::Located;
use super::settings::SettingsReader;
use super::spec::{TaskSpec, Word};
use crate::expr::{Expr, Text};
use crate::tasks::{ItemList, JsonTemplate, TaskSettings};

impl<'t> FileContext<'_, 't> {
    /// The new task has the dependencies, rule and conditions in `links`, which then describes its dependent.
    pub fn add_item_list(
        &mut self,
        flow: &mut FlowBuilder,
        task: &TaskSpec<'t>,
        links: &mut Links<'t>,
        is_finally: bool,
    ) {
        let is_computed = |items: &mut Items| !matches!(items, Items::Task(_)) || !links.filters.is_empty();
        let Some((items, id)) = links.items.take_if(is_computed).zip(task.id) else { return };
        let list_id = format!("{}{LIST_SUFFIX}", id.value);
        let mut reads = TaskReads::new(links, is_finally);
        let mut reader = SettingsReader::new(self, links, None, false);
        let Some((source, label)) = reader.read_items(items, &mut reads) else { return };
        if source.list_texts().iter().any(|text| text.iter_secrets().next().is_some()) {
            reader
                .file
                .report
                .add_problem(id.offset, "`for_each` cannot contain a secret, since items are shown");
        }
        let filters: Vec<Expr> = links.filters.iter().map(|filter| filter.value.clone()).collect();
        filters.iter().for_each(|filter| reader.hash_setting("filter", &filter.to_string()));
        let settings = TaskSettings { scope: reader.file.scope.clone(), ..TaskSettings::default() };
        let action = Action::Items(Box::new(ItemList { settings, source, label, filters }));
        // A cached list lets a dry run predict the hits of the items.
        let max_age = task.cache.and_then(|cache| cache.value.0);
        let (mut file_task, digest, placeholders) = reader.build_file_task(Some(action), &links.filters, &[]);
        file_task.is_cached = max_age.is_some();
        let file_task = Arc::new(file_task);
        internal::add_task_source(flow, file_task.clone());
        let conditions = reads.conditions.clone();
        reads.conditions.append(&mut links.filters);
        self.add_reads(flow, TaskReads { placeholders, ..reads });

        let mut builder = flow.task(&list_id).definition(digest);
        builder = links.parents.iter().copied().fold(builder, TaskBuilder::reads_output_of);
        builder = links.setups.iter().copied().fold(builder, TaskBuilder::teardown_for);
        builder = links.rule.into_iter().fold(builder, TaskBuilder::rule);
        builder = self.add_conditions(builder, conditions, links.condition_label.clone());
        internal::set_cache(&mut builder, max_age);
        internal::set_allow_failure(&mut builder, task.allow_failure == Some(true));
        internal::add_file_code(if is_finally { builder.finally() } else { builder }, file_task, None, false);

        links.rule = links.rule.map(|rule| match rule {
            Rule::AtLeast(quorum, grace) => {
                let required_count = quorum.compute_required_count(links.parents.len() as u32);
                Rule::AtLeast(Quorum::Count(required_count.saturating_add(1)), grace)
            }
            // The list exists only if a dependency has failed.
            Rule::AnyFailed => Rule::AllDone,
            rule => rule,
        });
        links.for_each = Some((list_id.into(), links.min_success));
    }

    /// Removes the dependencies of a cached task that only its `for_each` reads, so that each item keeps its
    /// entry when the list changes. One that may write files stays, since the items may read those.
    pub fn remove_list_sources(&self, links: &mut Links<'t>, reads: &TaskReads<'t>) {
        let is_unused = |id: &str| {
            let mut expressions = reads.conditions.iter().chain(&reads.placeholders);
            let writes_nothing = self.index.tasks.get(id).is_some_and(|node| {
                let kind = node.get_field("type").and_then(|kind| kind.as_text());
                !matches!(kind, Some("rust" | "subflow"))
                    && node.get_field("writes").is_none()
                    && node.get_field("allow_failure").is_none()
                    && node.find_extra("save_to").is_none()
            });
            links.implied.contains(&id)
                && writes_nothing
                && !expressions.any(|expr| expr.value.reads_name(id))
        };
        if links.has_default_rule {
            links.parents = links.parents.iter().copied().filter(|id| !is_unused(id)).collect();
        }
    }
}

impl<'t> SettingsReader<'_, '_, 't> {
    /// Returns the unfiltered list and its label.
    fn read_items(&mut self, items: Items<'t>, reads: &mut TaskReads<'t>) -> Option<(JsonTemplate, String)> {
        let expr = match items {
            Items::List(node) => return Some((self.read_json(node)?, String::new())),
            Items::Expression(expr, _) => {
                self.file.index.check_names(
                    &expr.value,
                    expr.offset,
                    &self.links.readable,
                    false,
                    self.file.report,
                );
                self.placeholders.push(expr.clone());
                reads.list = Some(expr.clone());
                expr.value
            }
            Items::Task(id) => {
                // Without a filter too, the task is skipped if the list is absent.
                let condition = self.compile_access(id, "status == 'completed'")?;
                reads.conditions.push(Located { offset: id.offset, value: condition });
                reads.for_each = Some(id);
                self.compile_access(id, "output")?
            }
        };
        let label = expr.to_string();
        self.hash_setting("for_each", &label);
        Some((JsonTemplate::Text(Text::from_expression(expr)), label))
    }

    fn compile_access(&mut self, id: Word<'t>, suffix: &str) -> Option<Expr> {
        self.file
            .report
            .check_result(id.offset, Expr::compile(&format!("{}.{suffix}", json!(id.value)), true))
    }
}
