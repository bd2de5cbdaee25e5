//! Scripted task bodies and accessors for run reports.

use std::time::{Duration, SystemTime};

use flow_runtime::{
    Event, Events, FlowBuilder, Grace, Quorum, Rule, Run, RunError, RunReport, TaskBuilder, TaskRef,
    TaskReport, TaskStatus, input,
};

/// Real-time limit that turns a hang into a test failure. A passing test never reaches it.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(20);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub async fn sleep_secs(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

pub const fn at_least(count: u32) -> Rule {
    Rule::AtLeast(Quorum::Count(count), Grace::UntilDone)
}

/// Task bodies that only sleep on the tokio clock.
pub trait TaskBuilderExt {
    fn complete_after(self, seconds: u64) -> TaskRef<()>;
    fn fail_after(self, seconds: u64) -> TaskRef<()>;
    fn skip_always(self) -> TaskRef<()>;
    /// Waits for cancellation, then returns `Ok` after `seconds`.
    fn return_after_cancel(self, seconds: u64) -> TaskRef<()>;
}

impl TaskBuilderExt for TaskBuilder<'_> {
    fn complete_after(self, seconds: u64) -> TaskRef<()> {
        self.run(async move |()| {
            sleep_secs(seconds).await;
            Ok(())
        })
    }

    fn fail_after(self, seconds: u64) -> TaskRef<()> {
        self.run(async move |()| {
            sleep_secs(seconds).await;
            Err("boom".into())
        })
    }

    fn skip_always(self) -> TaskRef<()> {
        self.when((), |()| false).complete_after(0)
    }

    fn return_after_cancel(self, seconds: u64) -> TaskRef<()> {
        self.inputs(input::context()).run(async move |ctx| {
            ctx.cancelled().await;
            sleep_secs(seconds).await;
            Ok(())
        })
    }
}

pub fn build_run(flow: FlowBuilder) -> Run {
    flow.build().unwrap().run()
}

/// Returns the report of a run on paused time, whatever the run status.
pub async fn await_report(run: impl Future<Output = Result<RunReport, RunError>>) -> RunReport {
    await_report_within(secs(1_000_000), run).await
}

pub async fn await_report_within(
    timeout: Duration,
    run: impl Future<Output = Result<RunReport, RunError>>,
) -> RunReport {
    tokio::time::timeout(timeout, run).await.expect("the run hangs").or_else(RunError::into_report).unwrap()
}

/// Returns the message of `RunError::Refused`, and panics on any other result.
pub async fn expect_refusal(run: Run) -> String {
    match run.await {
        Err(RunError::Refused(message)) => message,
        other => panic!("the run was not refused: {other:?}"),
    }
}

/// Returns the build error message, and panics if `flow` is valid.
#[track_caller]
pub fn expect_build_error(flow: FlowBuilder) -> String {
    flow.build().unwrap_err().to_string()
}

/// Reads `events` until the run ends.
pub async fn collect_events(mut events: Events) -> Vec<Event> {
    let mut collected = Vec::new();
    while let Some(event) = events.next().await {
        collected.push(event);
    }
    collected
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

pub fn list_task_ids(tasks: impl IntoIterator<Item = TaskReport>) -> Vec<String> {
    let format_id =
        |task: TaskReport| task.task_id + &task.item.map(|item| format!("[{item}]")).unwrap_or_default();
    tasks.into_iter().map(format_id).collect()
}

/// Report accessors by task id. Times are whole seconds since the run started.
pub trait ReportExt {
    fn get_task(&self, id: &str) -> TaskReport;
    fn get_elapsed_secs(&self, at: SystemTime) -> u64;
    /// `a completed, b skipped`
    fn format_outcomes(&self) -> String;

    /// `running 0, timed out 5`
    fn format_history(&self, id: &str) -> String {
        let changes = self.get_task(id).status_history.into_iter().skip(1);
        let labels = changes.map(|change| {
            format!("{} {}", change.status.label(change.reason), self.get_elapsed_secs(change.at))
        });
        labels.collect::<Vec<_>>().join(", ")
    }

    /// Returns the start time of each attempt.
    fn get_start_times(&self, id: &str) -> Vec<u64> {
        let changes = self.get_task(id).status_history.into_iter();
        changes
            .filter(|change| change.status == TaskStatus::Running)
            .map(|change| self.get_elapsed_secs(change.at))
            .collect()
    }

    fn format_error(&self, id: &str) -> String {
        format!("{:#}", self.get_task(id).error.expect("the task has an error"))
    }
}

impl ReportExt for RunReport {
    fn get_task(&self, id: &str) -> TaskReport {
        self.task_by_id(id).unwrap_or_else(|| panic!("no `{id}` in {self}"))
    }

    fn get_elapsed_secs(&self, at: SystemTime) -> u64 {
        at.duration_since(self.started_at()).unwrap().as_secs()
    }

    fn format_outcomes(&self) -> String {
        let format_outcome =
            |task: TaskReport| format!("{} {}", task.task_id, task.status.label(task.reason));
        self.tasks().map(format_outcome).collect::<Vec<_>>().join(", ")
    }
}
