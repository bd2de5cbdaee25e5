//! `for_each` over an output whose type is not known, but which is a list in JSON.

use super::binding::{Binder, ReadInput, Values};
use crate::attempt::Context;
use flow_core::codec::Partial;
use flow_core::graph::Target;
use flow_core::graph::validate::LinkKind;
use flow_core::model::{ItemText, Quorum, TaskError};

pub struct JsonItems(String, Option<Quorum>);

/// Runs the task once for each item in the output of the task `id`, whatever its type. An attempt
/// reads its item with `Dependency::get_item`, and the output is a `Vec<Option<T>>`.
///
/// Every item must complete, unless `min_success` is given. The task fails if that output is not a list.
pub fn json_items(id: impl Into<String>, min_success: Option<Quorum>) -> JsonItems {
    JsonItems(id.into(), min_success)
}

impl ReadInput for JsonItems {
    type Ref<'a> = usize;
    type FanOut = Partial;
    type Reader = ();

    fn bind(self, binder: &mut Binder<'_, '_>) {
        binder.task.flow.draft.add_link(Target::Id(self.0), LinkKind::Declared);
        binder.task.get_policy().for_each = Some(true);
        binder.task.get_policy().min_success = Some(self.1);
        // `count_items` cannot return an error, so a condition, which is evaluated first, checks the list.
        binder.task.add_condition(|ctx| Ok(count_json_items(ctx)?.is_some()));
    }

    fn read<'a>((): &(), ctx: &'a Context, values: &mut impl Values<'a>) -> usize {
        values.next();
        ctx.item_index().expect("an attempt of a `for_each` task has an item")
    }

    fn count_items(ctx: &Context) -> Option<usize> {
        count_json_items(ctx).ok()?
    }

    fn describe_item(ctx: &Context, index: usize) -> Option<ItemText> {
        ItemText::from_json(&ctx.dependencies().next()?.get_item(index).ok()?)
    }
}

/// `None` if the task that makes the list did not complete.
fn count_json_items(ctx: &Context) -> Result<Option<usize>, TaskError> {
    let Some(list) = ctx.dependencies().next().filter(|list| list.status() == "completed") else {
        return Ok(None);
    };
    let not_a_list = || format!("`for_each` needs a list, and the output of `{}` is not one", list.id());
    Ok(Some(list.get_output()?.as_array().ok_or_else(not_a_list)?.len()))
}
