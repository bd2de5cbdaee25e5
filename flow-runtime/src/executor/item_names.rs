//! Gives items their names, outside the run's lock.
//!
//! A durable run names every item when it counts them. Any other run names only an item whose attempt does not
//! complete, so that items that succeed cost nothing.

use std::sync::Arc;

use flow_core::graph::Node;
use flow_core::model::{ItemIndex, ItemText, Reason, TaskError, TaskStatus};
use flow_core::resume::check_item_index;
use flow_core::scheduler::{JobKind, ListNames, Outcome};

use super::shared_run::SharedRun;
use crate::attempt::{Context, JobResult};

/// The number of names that share one search for secrets.
const MASK_BATCH_LEN: usize = 4_096;

impl SharedRun {
    /// Call it before `result` is reported for the job in `ctx`.
    #[inline(always)]
    pub(super) fn name_items_if_needed(self: &Arc<Self>, ctx: &Context, result: &mut Option<JobResult>) {
        if ctx.job.has_any_flag(Node::FOR_EACH)
            && ctx.job.kind != JobKind::Bind
            && let Some(result) = result
            && (matches!(result, JobResult::NoValue(_)) || ctx.job.has_any_flag(Node::TIMED))
        {
            self.name_items(ctx, result);
        }
    }

    #[cold]
    fn name_items(self: &Arc<Self>, ctx: &Context, result: &mut JobResult) {
        let is_durable = self.archive.is_some();
        match *result {
            JobResult::NoValue(Outcome::Items(count)) if is_durable => {
                self.name_all_items(ctx, count);
                if let Err(error) = self.check_rerun_items(ctx, count) {
                    *result = JobResult::from_error(Reason::Error, error);
                }
            }
            _ if is_durable || ctx.job.kind != JobKind::Attempt => {}
            JobResult::NoValue(_) => self.name_item(ctx),
            _ => {
                // A value that arrives after the timeout is a failure.
                self.fire_overdue_timers();
                let status = self.state.lock_spinning().scheduler.get_unit(ctx.job.unit).status;
                if status == TaskStatus::Cancelling {
                    self.name_item(ctx);
                }
            }
        }
    }

    /// Names the item of the job in `ctx`.
    pub(super) fn name_item(&self, ctx: &Context) {
        let Some(text) = self.describe_item(ctx, ctx.job.item) else { return };
        let name = self.mask_item(text).into_name();
        self.state.lock_spinning().scheduler.set_item_name(ctx.job.unit, &name);
    }

    fn name_all_items(&self, ctx: &Context, item_count: u32) {
        let mut names = ListNames::default();
        let items = ItemIndex::iter_range(0..item_count);
        let mut texts = items.filter_map(|item| Some((item, self.describe_item(ctx, item)?))).peekable();
        while texts.peek().is_some() {
            let batch: Vec<_> = texts.by_ref().take(MASK_BATCH_LEN).collect();
            let joined: String = batch.iter().flat_map(|(_, text)| [&text.0, "\n"]).collect();
            let has_secret = self.scope.secrets.mask_text(&joined) != joined;
            for (item, text) in batch {
                names.insert(item, &if has_secret { self.mask_item(text) } else { text }.into_name());
            }
        }
        self.lock().scheduler.log.item_names.insert(ctx.job.unit, names);
    }

    fn describe_item(&self, ctx: &Context, item: ItemIndex) -> Option<ItemText> {
        self.flow.program.bodies[ctx.job.node].describe_item(ctx, item.to_usize())
    }

    fn mask_item(&self, text: ItemText) -> ItemText {
        ItemText(self.scope.secrets.mask_text(&text.0))
    }

    /// A new run learns only now whether the items whose cache entries it must replace exist.
    fn check_rerun_items(&self, ctx: &Context, item_count: u32) -> Result<(), TaskError> {
        let items = self.cache.iter().flat_map(|cache| &cache.rerun.items);
        let mut items = items.filter(|(node, _)| *node == ctx.job.node);
        items
            .try_for_each(|&item| check_item_index(&self.scope.graph, item, item_count as usize))
            .map_err(TaskError::fatal)
    }
}
