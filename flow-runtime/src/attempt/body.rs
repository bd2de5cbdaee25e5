//! A task's code with its types erased.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use flow_core::codec::{OutputType, Value};
use flow_core::model::journal::Output;
use flow_core::model::{BoxError, ItemText, KeyMaterial, Reason, TaskError};
use flow_core::scheduler::Outcome;
use smallbox::space::{S1, S16};
use smallbox::{SmallBox, smallbox};

use super::context::Context;

/// The code of one node.
pub trait Body: Send + Sync + 'static {
    /// Puts an attempt in `slot`, and polls it once.
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>);

    /// What the attempts return.
    fn get_output_type(&self) -> OutputType;

    /// The hash of the source tokens, or 0 if they are unknown.
    fn get_code_hash(&self) -> u64 {
        0
    }

    /// The name and hash of each item that the code reaches, sorted by name, with unique names. `None` if
    /// the analysis cannot see all of them.
    fn list_code_items(&self) -> Option<Vec<(&'static str, u64)>> {
        None
    }

    /// The settings that the attempt in `ctx` will use, for its cache key.
    fn get_key_material(&self, _ctx: &Context) -> Result<Option<KeyMaterial>, TaskError> {
        Ok(None)
    }

    /// Equal for two bodies only if `list_code_items` is. 0 where that is `None` for every body of the type.
    fn get_code_address(&self) -> usize {
        0
    }

    /// The length of the list of a `for_each` task, or `None` if the list is absent.
    fn count_items(&self, _ctx: &Context) -> Option<usize> {
        None
    }

    /// The text of the item at `index` of that list, if the item has a name.
    fn describe_item(&self, _ctx: &Context, _index: usize) -> Option<ItemText> {
        None
    }

    /// Collects the values of the items of a `for_each` task into its output.
    fn collect_items(&self, _items: Vec<Option<Value>>) -> Value {
        unreachable!("only a `for_each` task has items")
    }
}

pub type BoxedBody = SmallBox<dyn Body, S1>;

pub(crate) fn boxed(body: impl Body) -> BoxedBody {
    smallbox!(body)
}

pub type Condition = Arc<dyn Fn(&Context) -> Result<bool, TaskError> + Send + Sync>;

/// The future of one attempt. A small one needs no allocation.
pub type Attempt<'a> = SmallBox<dyn Future<Output = Result<Value, TaskError>> + Send + 'a, S16>;

/// How a job ended.
pub enum JobResult {
    Value(Value),
    /// A value with its encoding for the journal.
    Encoded(Box<(Value, Output)>),
    NoValue(Outcome),
}

impl JobResult {
    #[cold]
    pub fn from_error(reason: Reason, error: TaskError) -> Self {
        Self::NoValue(Outcome::Failed(reason, error))
    }
}

/// Where an attempt is made and first polled. Moving the future, or polling it through a vtable,
/// would cost more than a trivial task.
pub struct Slot<'s, 'a> {
    pub(crate) attempt: Pin<&'s mut Option<Attempt<'a>>>,
    pub(crate) waker: &'s Waker,
    /// Set when the attempt returns, which also empties `attempt`.
    pub(crate) result: &'s mut Option<JobResult>,
}

impl<'a> Slot<'_, 'a> {
    #[inline(always)]
    pub(crate) fn fill<T, E>(self, future: impl Future<Output = Result<T, E>> + Send + 'a)
    where
        T: Send + Sync + 'static,
        E: Into<TaskError>,
    {
        self.fill_with(future, |result| result.map(Value::new).map_err(Into::into));
    }

    #[inline(always)]
    pub(crate) fn fill_with<F: Future + Send + 'a>(
        mut self,
        future: F,
        erase: impl Fn(F::Output) -> Result<Value, TaskError> + Send + 'a,
    ) {
        // With nothing to drop first, the compiler can build the future where it belongs.
        assert!(self.attempt.is_none());
        self.attempt.set(Some(smallbox!(Erased { future, erase })));
        self.poll();
    }

    /// Ends an attempt that needs no future.
    #[inline(always)]
    pub(crate) fn end(self, result: Result<Value, TaskError>) {
        match result {
            Ok(value) => self.result.get_or_insert_with(|| JobResult::Value(value)),
            Err(error) => self.result.insert(JobResult::from_error(Reason::Error, error)),
        };
    }

    #[inline(always)]
    pub(super) fn poll(mut self) {
        let attempt = self.attempt.as_mut().as_pin_mut().expect("the slot is filled");
        if let Poll::Ready(result) = attempt.poll(&mut task::Context::from_waker(self.waker)) {
            self.attempt.set(None);
            self.end(result);
        }
    }
}

/// Runs one attempt of `body` inside the current task. `body` must return a `T`.
pub(crate) async fn execute_inline<T: 'static>(body: &dyn Body, ctx: &Context) -> Result<T, TaskError> {
    let mut attempt = pin!(None);
    poll_fn(|cx| {
        let mut result = None;
        let slot = Slot { attempt: attempt.as_mut(), waker: cx.waker(), result: &mut result };
        if slot.attempt.is_none() {
            body.start(ctx, slot)
        } else {
            slot.poll()
        }
        match result {
            None => Poll::Pending,
            Some(JobResult::Value(value)) => Poll::Ready(Ok(value.take())),
            Some(JobResult::NoValue(Outcome::Failed(_, error))) => Poll::Ready(Err(error)),
            Some(_) => unreachable!("an attempt returns a value or an error"),
        }
    })
    .await
}

pin_project_lite::pin_project! {
    /// An async block around the future would hold it twice.
    struct Erased<F, E> {
        #[pin]
        future: F,
        erase: E,
    }
}

impl<F: Future, E: Fn(F::Output) -> Result<Value, TaskError>> Future for Erased<F, E> {
    type Output = Result<Value, TaskError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.future.poll(cx).map(&*this.erase)
    }
}

/// An async closure whose future is `Send`, which `AsyncFnOnce` cannot say.
pub trait SendCall<A, T>: FnOnce(A) -> <Self as SendCall<A, T>>::Future {
    /// What a call returns.
    type Future: Future<Output = Result<T, BoxError>> + Send;
}

impl<A, T, C, F> SendCall<A, T> for C
where
    C: FnOnce(A) -> F,
    F: Future<Output = Result<T, BoxError>> + Send,
{
    type Future = F;
}
