//! The errors that a task returns.

use std::any::Any;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io, iter};

/// Any error that can cross threads. `?` converts nearly every error into it.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// A type that converts into `Box<dyn Error>`, or [`BoxError`], which does not. `Kind` is inferred.
pub trait AnyError<Kind> {
    /// Performs the conversion.
    fn into_boxed(self) -> Box<dyn Error>;
}

impl<E: Into<Box<dyn Error>>> AnyError<()> for E {
    fn into_boxed(self) -> Box<dyn Error> {
        self.into()
    }
}

impl AnyError<BoxError> for BoxError {
    fn into_boxed(self) -> Box<dyn Error> {
        self
    }
}

/// A task's failure, flattened to the messages of its cause chain.
///
/// `{}` prints the first message and `{:#}` the whole chain.
///
/// ```
/// use flow_runtime::TaskError;
///
/// let fatal = TaskError::fatal("the file has no header");
/// // Wrapping it in another error keeps it fatal.
/// assert!(TaskError::new(std::io::Error::other(fatal)).is_fatal());
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct TaskError(Box<ChainLink>);

/// A message and its cause. The retry hint is the last link, because every wrapper forwards only
/// `source()`: a downcast fails through `anyhow::Error` or `io::Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
enum ChainLink {
    Message(String, Option<Box<ChainLink>>),
    Hint(RetryHint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RetryHint {
    Never,
    After(Duration),
    NotReady,
}

/// Bounds the chain of an error whose `source()` is cyclic.
const MAX_CAUSES: usize = 128;

impl TaskError {
    /// Flattens any error, keeping the message of each cause.
    pub fn new<Kind>(error: impl AnyError<Kind>) -> Self {
        Self::flatten_chain(&*error.into_boxed(), None)
    }

    /// An error that is never retried: the task fails immediately.
    pub fn fatal<Kind>(error: impl AnyError<Kind>) -> Self {
        Self::flatten_chain(&*error.into_boxed(), Some(RetryHint::Never))
    }

    /// An error that delays the next retry, if one remains, by at least `delay`.
    pub fn retry_after<Kind>(delay: Duration, error: impl AnyError<Kind>) -> Self {
        Self::flatten_chain(&*error.into_boxed(), Some(RetryHint::After(delay)))
    }

    /// The result of a poll that found nothing yet. A task with `poll_interval` is polled again after
    /// that interval, and uses no retry. Any other task fails.
    ///
    /// ```
    /// use flow_runtime::TaskError;
    ///
    /// assert!(TaskError::new(std::io::Error::other(TaskError::not_ready())).is_not_ready());
    /// ```
    pub fn not_ready() -> Self {
        let hint = Box::new(ChainLink::Hint(RetryHint::NotReady));
        Self(Box::new(ChainLink::Message("not ready".to_owned(), Some(hint))))
    }

    /// Whether this error, or one of its causes, came from [`TaskError::not_ready`].
    pub fn is_not_ready(&self) -> bool {
        self.get_retry_hint() == Some(RetryHint::NotReady)
    }

    /// Whether this error, or one of its causes, came from [`TaskError::fatal`].
    pub fn is_fatal(&self) -> bool {
        self.get_retry_hint() == Some(RetryHint::Never)
    }

    /// The message, then the message of each cause.
    pub fn chain(&self) -> impl Iterator<Item = &str> {
        self.iter_links().filter_map(|link| match link {
            ChainLink::Message(message, _) => Some(message.as_str()),
            ChainLink::Hint(_) => None,
        })
    }

    fn flatten_chain(error: &(dyn Error + 'static), mut hint: Option<RetryHint>) -> Self {
        let mut causes = Vec::new();
        for cause in iter::successors(error.source(), |&cause| cause.source()).take(MAX_CAUSES) {
            match cause.downcast_ref() {
                Some(&ChainLink::Hint(inner)) => hint = hint.or(Some(inner)),
                _ => causes.push(cause.to_string()),
            }
        }
        let last = hint.map(|hint| Box::new(ChainLink::Hint(hint)));
        let causes =
            causes.into_iter().rfold(last, |next, text| Some(Box::new(ChainLink::Message(text, next))));
        Self(Box::new(ChainLink::Message(error.to_string(), causes)))
    }

    fn iter_links(&self) -> impl Iterator<Item = &ChainLink> {
        iter::successors(Some(&*self.0), |link| link.get_cause())
    }

    fn get_retry_hint(&self) -> Option<RetryHint> {
        match self.iter_links().last()? {
            ChainLink::Hint(hint) => Some(*hint),
            ChainLink::Message(..) => None,
        }
    }
}

/// The methods of [`TaskError`] that only the flow crates call.
pub trait TaskErrorExt: Sized {
    /// The `delay` of [`TaskError::retry_after`], or zero.
    fn get_min_retry_delay(&self) -> Duration;
    /// Converts the payload of a caught panic.
    fn from_panic(payload: &(dyn Any + Send)) -> Self;
    /// The inverse of `chain`. `None` if `messages` is empty.
    fn from_chain(messages: &[String]) -> Option<Self>;
    /// Replaces the message and that of each cause. The retry hint is kept.
    fn map_messages(&mut self, replace: impl Fn(&str) -> String);
    /// This error as the cause of `message`.
    fn add_context(self, message: String) -> Self;
}

impl TaskErrorExt for TaskError {
    fn get_min_retry_delay(&self) -> Duration {
        match self.get_retry_hint() {
            Some(RetryHint::After(delay)) => delay,
            _ => Duration::ZERO,
        }
    }

    fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::new(text.unwrap_or("a panic without a message"))
    }

    fn from_chain(messages: &[String]) -> Option<Self> {
        messages
            .iter()
            .rfold(None, |next, text| Some(Box::new(ChainLink::Message(text.clone(), next))))
            .map(Self)
    }

    fn map_messages(&mut self, replace: impl Fn(&str) -> String) {
        let mut link = Some(&mut *self.0);
        while let Some(ChainLink::Message(message, cause)) = link {
            *message = replace(message);
            link = cause.as_deref_mut();
        }
    }

    fn add_context(self, message: String) -> Self {
        Self(Box::new(ChainLink::Message(message, Some(self.0))))
    }
}

impl ChainLink {
    fn get_cause(&self) -> Option<&Self> {
        match self {
            Self::Message(_, next) => next.as_deref(),
            Self::Hint(_) => None,
        }
    }
}

impl fmt::Display for ChainLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(message, _) => f.write_str(message),
            Self::Hint(RetryHint::Never) => f.write_str("not to be retried"),
            Self::Hint(RetryHint::NotReady) => f.write_str("to be polled again"),
            Self::Hint(RetryHint::After(delay)) => write!(f, "to be retried after {delay:?}"),
        }
    }
}

impl Error for ChainLink {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.get_cause().map(|link| link as _)
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        if f.alternate() {
            self.chain().skip(1).try_for_each(|cause| write!(f, ": {cause}"))?;
        }
        Ok(())
    }
}

impl fmt::Debug for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl Error for TaskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

macro_rules! task_error_from {
    ($($source:ty),*) => {$(
        impl From<$source> for TaskError {
            fn from(error: $source) -> Self {
                Self::new(error)
            }
        }
    )*};
}
task_error_from!(&str, String, io::Error, serde_json::Error, Box<dyn Error>, BoxError, Cancelled);

impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        Self::other(error)
    }
}

/// The error of `Context::check_cancel` once the attempt should stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl Cancelled {
    pub(crate) const MESSAGE: &str = "the task was asked to stop";
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MESSAGE)
    }
}

impl Error for Cancelled {}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        // `read_exact` and `io::copy` would retry `ErrorKind::Interrupted` indefinitely.
        Self::other(cancelled)
    }
}

impl From<Cancelled> for String {
    fn from(cancelled: Cancelled) -> Self {
        cancelled.to_string()
    }
}
