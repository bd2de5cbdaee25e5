//! A type-erased output.

use std::any::Any;

use smallbox::space::S1;
use smallbox::{SmallBox, smallbox};

use crate::model::ExactJson;

/// The output of a task or an item. A value of at most one word needs no allocation.
pub struct Value(SmallBox<dyn Any + Send + Sync, S1>);

/// An output made of `serde_json::Value`s that cannot reproduce the JSON that they were parsed from.
struct ExactOutput {
    /// What Rust code reads: a `serde_json::Value`, or a collected list of them.
    view: Value,
    json: ExactJson,
}

impl Value {
    #[inline]
    pub fn new<T: Any + Send + Sync>(value: T) -> Self {
        Self(smallbox!(value))
    }

    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.downcast_ref().or_else(|| self.0.downcast_ref::<ExactOutput>()?.view.0.downcast_ref())
    }

    pub fn take<T: Any>(self) -> T {
        let typed = SmallBox::into_box(self.0)
            .downcast()
            .or_else(|other| SmallBox::into_box(other.downcast::<ExactOutput>()?.view.0).downcast());
        *typed.expect("`T` is the task's output type")
    }

    /// An output of type `serde_json::Value` that retains the digits of `json`.
    pub fn from_exact_json(json: ExactJson) -> Self {
        let view = Self::new(json.to_value());
        if json.fits_value() { view } else { Self::new(ExactOutput { view, json }) }
    }

    /// `None` if serializing the output loses nothing.
    pub fn get_exact_json(&self) -> Option<&ExactJson> {
        self.get::<ExactOutput>().map(|output| &output.json)
    }
}

/// Calls `collect_items`, and retains the digits of any item that has an exact form.
pub(super) fn collect_exact(
    items: Vec<Option<Value>>,
    collect_items: fn(Vec<Option<Value>>) -> Value,
) -> Value {
    if items.iter().flatten().all(|item| item.get_exact_json().is_none()) {
        return collect_items(items);
    }
    let convert_item = |item: &Value| {
        item.get_exact_json().cloned().or_else(|| item.get::<serde_json::Value>().map(ExactJson::from))
    };
    let json = items.iter().map(|item| item.as_ref().and_then(convert_item).unwrap_or_default()).collect();
    Value::new(ExactOutput { view: collect_items(items), json })
}
