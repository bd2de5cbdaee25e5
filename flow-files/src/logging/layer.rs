//! Finds the attempt to which a `tracing` event belongs.

use std::sync::Arc;

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_log::NormalizeEvent;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use super::line::{Fields, format_prefix};
use super::task_log::{TaskLog, get_current_log};

pub(super) struct LogLayer {
    pub targets: Targets,
}

/// An extension of each span that an attempt created, directly or under another such span.
struct SpanData {
    log: Arc<TaskLog>,
    /// `None` for the runtime's spans, which a line does not repeat.
    fields: Option<Fields>,
}

/// The runtime's events repeat what the run records, and must not give a silent attempt a file.
pub(super) fn is_runtime_target(target: &str) -> bool {
    target.starts_with("flow_runtime::")
}

pub(super) fn find_log<'a>(span: &SpanRef<'a, impl LookupSpan<'a>>) -> Option<Arc<TaskLog>> {
    span.extensions().get::<SpanData>().map(|data| data.log.clone())
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, ctx: Context<'_, S>) {
        let Some(span) = ctx.span(id) else { return };
        let Some(log) = get_current_log().or_else(|| find_log(&span.parent()?)) else { return };
        let mut fields = (!is_runtime_target(attributes.metadata().target())).then(Fields::default);
        fields.iter_mut().for_each(|fields| attributes.record(fields));
        span.extensions_mut().replace(SpanData { log, fields });
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, ctx: Context<'_, S>) {
        // A value's `Debug` may log, so it is formatted before the span is locked.
        let mut added = Fields::default();
        values.record(&mut added);
        if let Some(span) = ctx.span(id)
            && let Some(SpanData { fields: Some(fields), .. }) = span.extensions_mut().get_mut()
        {
            fields.append(&added);
        }
    }

    fn on_event(&self, event: &Event<'_>, ctx: Context<'_, S>) {
        let normalized = event.normalized_metadata();
        let metadata = normalized.as_ref().unwrap_or(event.metadata());
        if is_runtime_target(metadata.target())
            || !self.targets.would_enable(metadata.target(), metadata.level())
        {
            return;
        }
        let span = ctx.event_span(event);
        let span_log = span.as_ref().and_then(find_log);
        // A guard that another attempt holds across an await leaves its span current on this thread.
        let log = match event.parent() {
            Some(_) => span_log.or_else(get_current_log),
            None => get_current_log().or(span_log),
        };
        let Some(log) = log else { return };
        let mut line = format_prefix(*metadata.level());
        for span in span.iter().flat_map(|span| span.scope().from_root()) {
            if let Some(SpanData { log: owner, fields: Some(fields) }) = span.extensions().get()
                && Arc::ptr_eq(owner, &log)
            {
                line += &fields.format_span(span.name());
            }
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        log.append_text(&format!("{line}{}: {fields}\n", metadata.target()));
    }
}
