//! The settings and the per-attempt state that shell, HTTP and Docker tasks share.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use flow_core::model::TaskErrorExt;
use flow_runtime::{Cancelled, Context, TaskError};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::capture::{Capture, Output};
use crate::expr::{Inputs, Scope, Text};
use crate::process::{MAX_OPEN, ProcessRegistry};
use crate::run_directory::{RunFolder, Stream};
use crate::secrets::{self, Mask};

/// The settings that every type of task has.
#[derive(Clone, Debug, Default)]
pub(crate) struct TaskSettings {
    pub id: String,
    pub scope: Arc<Scope>,
    pub output: Option<Output>,
    /// The declared secrets. Placeholders may name more.
    pub secrets: Arc<Vec<String>>,
    /// The params in `$FLOW_INPUT`. `None` for all.
    pub param_names: Option<Vec<String>>,
}

pub(super) struct Attempt<'a> {
    pub ctx: &'a Context,
    pub settings: &'a TaskSettings,
    pub inputs: Inputs<'a>,
    pub mask: Mask,
    pub registry: Option<Arc<ProcessRegistry>>,
    run_directory: Option<RunFolder>,
    _permit: SemaphorePermit<'static>,
}

impl TaskSettings {
    pub(super) fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// Checks that the task's secrets are set, stops the run's orphans, and waits for a `MAX_OPEN` permit.
    pub(super) async fn start_attempt<'a>(
        &'a self,
        ctx: &'a Context,
        texts: Vec<&Text>,
    ) -> Result<Attempt<'a>, TaskError> {
        static PERMITS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*MAX_OPEN as usize));
        let mut secret_names = self.secrets.to_vec();
        secret_names.extend(texts.into_iter().flat_map(Text::iter_secrets).map(str::to_owned));
        secret_names.iter().try_for_each(|name| secrets::read_secret(name).map(drop))?;
        let run_directory = ctx.state::<RunFolder>().ok().map(|state| RunFolder::clone(&state));
        let registry = match &run_directory {
            Some(directory) => Some(directory.open_registry().await?.clone()),
            None => None,
        };
        let _permit = tokio::select! {
            biased;
            () = ctx.cancelled() => return Err(Cancelled.into()),
            permit = PERMITS.acquire() => permit.expect("the semaphore is never closed"),
        };
        // A process inherits every secret of the run, so each task masks all of them.
        let mask = secrets::build_mask(&ctx.add_secrets(secret_names));
        let inputs = Inputs::new(&self.scope, ctx);
        Ok(Attempt { ctx, settings: self, inputs, mask, registry, run_directory, _permit })
    }
}

impl Attempt<'_> {
    /// Flattens `error` into one masked message, with the same retry behaviour.
    pub fn mask_error(&self, mut error: TaskError) -> TaskError {
        if error.is_not_ready() {
            error.map_messages(|message| self.mask.mask_text(message));
            return error;
        }
        let message = self.mask.mask_text(&format!("{error:#}"));
        match error.get_min_retry_delay() {
            _ if error.is_fatal() => TaskError::fatal(message),
            Duration::ZERO => TaskError::new(message),
            delay => TaskError::retry_after(delay, message),
        }
    }

    /// Whether a placeholder of `text` yields a secret, by name or in a dependency's output.
    pub fn renders_secret(&self, text: &Text) -> bool {
        text.iter_secrets().next().is_some()
            || !self.mask.is_empty()
                && text.iter_expressions().next().is_some()
                && text.render(&self.inputs).is_ok_and(|value| self.mask.contains_secret(&value))
    }

    pub fn create_capture(&self, stream: Stream, keeps_all: bool) -> Capture<'_> {
        let ctx = self.ctx;
        let get_path = |run: &RunFolder| run.log(ctx.task_id(), ctx.item_index(), ctx.attempt(), stream);
        Capture::new(&self.mask, self.run_directory.as_ref().map(get_path), keeps_all)
    }
}

/// The setters of `TaskSettings`.
macro_rules! task_setters {
    () => {
        /// How to read the task's output.
        pub fn output(mut self, output: $crate::Output) -> Self {
            self.settings.output = Some(output);
            self
        }

        /// Names a variable of the runner's environment that the task needs. Its value is masked in
        /// logs, errors, reports and the store. Dependents receive the output unmasked.
        pub fn secret(mut self, name: impl Into<String>) -> Self {
            std::sync::Arc::make_mut(&mut self.settings.secrets).push(name.into());
            self
        }
    };
}
pub(super) use task_setters;

/// Implements `Task` for a type that has `settings`, `list_texts` and `run_attempt`.
macro_rules! impl_task {
    ($type:ty, cpu_cores: $cpu_cores:literal) => {
        impl flow_runtime::Task for $type {
            type Output = Value;

            const CPU_CORES: u32 = $cpu_cores;

            fn metadata(&self) -> flow_runtime::TaskMeta {
                flow_runtime::TaskMeta::new(&self.settings.id)
            }

            fn get_param_check(&self) -> Option<flow_core::model::ParamCheck> {
                let expressions = self.list_texts().into_iter().flat_map(Text::iter_expressions);
                $crate::expr::build_param_check(self.settings.scope.clone(), expressions, false)
            }

            async fn execute(&self, ctx: &flow_runtime::Context) -> Result<Value, TaskError> {
                let attempt = self.settings.start_attempt(ctx, self.list_texts()).await?;
                self.run_attempt(&attempt).await.map_err(|error| attempt.mask_error(error))
            }
        }
    };
}
pub(super) use impl_task;
