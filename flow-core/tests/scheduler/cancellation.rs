//! Cancel requests, the run's deadline, fail-fast and alerts.

use flow_core::model::{Rule, RunStatus, UnitIndex};
use flow_core::scheduler::{Effect, Outcome, StopCause};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

#[test]
fn a_stop_cancels_running_and_pending_tasks_and_runs_finally() {
    let mut run =
        Driver::start([define_task("a", ""), define_task("b", "a"), define_task("cleanup", "").in_finally()]);
    run.start_jobs();
    assert!(run.scheduler.handle_stop());
    assert!(!run.scheduler.handle_stop());
    assert_eq!(run.scheduler.poll_effect(), Some(Effect::Abort(UnitIndex(0))));
    assert_eq!(["a", "b"].map(|id| run.get_label(id)), ["cancelling", "cancelled"]);
    assert_eq!(run.end_job("a", Outcome::Dropped), "cleanup");
    run.complete_job("cleanup");
    run.assert_status(RunStatus::Cancelled);
}

#[test]
fn the_child_of_a_cancelled_task_waits_for_all_its_ancestors() {
    let mut run = Driver::start([
        define_task("a", ""),
        define_task("b", "a"),
        define_task("c", "b").with_rule(Rule::AllDone),
    ]);
    run.start_jobs();
    assert!(run.scheduler.handle_cancel(run.find_node("b")));
    assert_eq!(run.start_jobs(), "");
    assert_eq!(run.complete_job("a"), "c");
}

#[test]
fn the_run_deadline_cancels_a_pending_retry_and_fails_the_run() {
    let mut run =
        Driver::start_with([define_task("a", "").with_retries(1)], |settings| settings.deadline = SECOND / 2);
    run.start_jobs();
    run.fail_job("a");
    assert_eq!(run.advance_to(SECOND), "");
    assert_eq!(run.get_error("a"), "the run missed its deadline");
    assert_eq!(run.scheduler.get_stop_cause(), Some(StopCause::Deadline));
    run.assert_status(RunStatus::Failed);
}

#[test]
fn fail_fast_spares_alerts_but_a_stop_request_cancels_them() {
    let tasks = [
        define_task("a", ""),
        define_task("slow", ""),
        define_task("alert", "a").with_rule(Rule::AnyFailed),
        define_task("page", "alert"),
    ];
    let mut run = Driver::start_with(tasks, |settings| settings.fail_fast = true);
    run.start_jobs();
    assert_eq!(run.fail_job("a"), "alert");
    assert_eq!(run.scheduler.get_stop_cause(), Some(StopCause::FailFast));
    assert_eq!(run.get_label("slow"), "cancelling");
    assert_eq!(run.complete_job("alert"), "page");
    assert!(run.scheduler.handle_stop());
    assert_eq!(run.get_label("page"), "cancelling");
}

#[test]
fn fail_fast_ignores_failures_that_may_be_tolerated() {
    let tasks = [
        define_task("optional", "").with_policy(|policy| policy.allow_failure = true),
        define_task("a", ""),
        define_task("b", ""),
        define_task("join", "a b").with_quorum(1, 0),
    ];
    let mut run = Driver::start_with(tasks, |settings| settings.fail_fast = true);
    run.start_jobs();
    run.fail_job("optional");
    run.fail_job("a");
    assert_eq!(run.complete_job("b"), "join");
    run.complete_job("join");
    run.assert_status(RunStatus::Completed);
}

#[test]
fn a_task_that_the_run_deadline_cancels_is_not_tolerated() {
    let tasks =
        ["failed", "slow"].map(|id| define_task(id, "").with_policy(|policy| policy.allow_failure = true));
    let mut run = Driver::start_with(tasks, |settings| settings.deadline = SECOND);
    run.start_jobs();
    run.fail_job("failed");
    run.advance_to(SECOND);
    run.end_job("slow", Outcome::Dropped);
    run.assert_status(RunStatus::Failed);
    assert!(run.scheduler.is_tolerated(run.find_node("failed").into()));
    assert!(!run.scheduler.is_tolerated(run.find_node("slow").into()));
}
