//! The subscriber of a program that has none of its own.
//!
//! A span for each attempt costs about as much as a trivial durable task, and only `Span::current` needs one. So
//! this subscriber disables the runtime's spans, and creates a span when an attempt asks for the current one.

use std::sync::Arc;

use flow_runtime::Context;
use flow_runtime::internal::{AttemptLog, LogOrigin};
use tracing::callsite::{DefaultCallsite, Identifier};
use tracing::field::FieldSet;
use tracing::level_filters::LevelFilter;
use tracing::metadata::Kind;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_core::span::Current;
use tracing_subscriber::layer::{Layered, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

use super::layer::{find_log, is_runtime_target};
use super::task_log::{OwnedSpan, TaskLog, get_current_log, get_or_create_span};

static CALLSITE: DefaultCallsite = DefaultCallsite::new(&TASK_SPAN);
static TASK_SPAN: Metadata<'static> = Metadata::new(
    "task",
    "flow_runtime::attempt",
    Level::INFO,
    None,
    None,
    None,
    FieldSet::new(&[], Identifier(&CALLSITE)),
    Kind::SPAN,
);

pub(super) struct LogSubscriber {
    inner: Arc<Layered<BoxedLayer, Registry>>,
}

type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

impl LogSubscriber {
    pub fn new(layer: BoxedLayer) -> Self {
        Self { inner: Arc::new(Registry::default().with(layer)) }
    }

    fn find_span_log(&self, id: &Id) -> Option<Arc<TaskLog>> {
        find_log(&self.inner.span(id)?)
    }

    fn is_span_of(&self, id: &Id, log: &Arc<TaskLog>) -> bool {
        self.find_span_log(id).is_some_and(|owner| Arc::ptr_eq(&owner, log))
    }
}

/// The log of the attempt that started the run of `ctx`. Under another subscriber, the runtime's spans carry it.
pub(super) fn find_outer_log(ctx: &Context) -> Option<Arc<dyn AttemptLog>> {
    let run_span = &LogOrigin::new(ctx)?.scope.span;
    let log = run_span
        .with_subscriber(|(id, dispatch)| dispatch.downcast_ref::<LogSubscriber>()?.find_span_log(id));
    Some(log??)
}

impl Subscriber for LogSubscriber {
    fn current_span(&self) -> Current {
        let current = self.inner.current_span();
        if get_current_log().is_none_or(|log| current.id().is_some_and(|id| self.is_span_of(id, &log))) {
            return current;
        }
        let create_span = || {
            let id =
                self.inner.new_span(&Attributes::new_root(&TASK_SPAN, &TASK_SPAN.fields().value_set(&[])));
            OwnedSpan { id, subscriber: self.inner.clone() }
        };
        get_or_create_span(create_span).map_or(current, |id| Current::new(id, &TASK_SPAN))
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_runtime_target(metadata.target()) {
            Interest::never()
        } else {
            self.inner.register_callsite(metadata)
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !is_runtime_target(metadata.target()) && self.inner.enabled(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.inner.max_level_hint()
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        self.inner.new_span(attributes)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.inner.record(id, values);
    }

    fn record_follows_from(&self, id: &Id, follows: &Id) {
        self.inner.record_follows_from(id, follows);
    }

    fn event(&self, event: &Event<'_>) {
        self.inner.event(event);
    }

    fn enter(&self, id: &Id) {
        self.inner.enter(id);
    }

    fn exit(&self, id: &Id) {
        self.inner.exit(id);
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.inner.clone_span(id)
    }

    fn try_close(&self, id: Id) -> bool {
        self.inner.try_close(id)
    }
}
