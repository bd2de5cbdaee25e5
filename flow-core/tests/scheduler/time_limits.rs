//! Retries, timeouts and task deadlines.

use std::time::Duration;

use flow_core::model::{Reason, RunStatus, TaskError, UnitIndex};
use flow_core::scheduler::{Effect, Outcome};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

#[test]
fn retry_delays_grow_by_the_backoff_until_retries_are_exhausted() {
    let mut run =
        Driver::start([define_task("a", "").with_retries(2).with_policy(|policy| policy.backoff = 3.0)]);
    run.start_jobs();
    for due in [SECOND, 4 * SECOND] {
        assert_eq!(run.fail_job("a"), "");
        assert_eq!(run.scheduler.get_next_timer(), due);
        assert_eq!(run.advance_to(due - 1), "");
        assert_eq!(run.advance_to(due), "a");
    }
    assert_eq!(run.running_jobs["a"].attempt, 3);
    run.fail_job("a");
    run.assert_status(RunStatus::Failed);
}

#[test]
fn a_fatal_error_is_not_retried() {
    let mut run = Driver::start([define_task("a", "").with_retries(2)]);
    run.start_jobs();
    run.end_job("a", Outcome::Failed(Reason::Error, TaskError::fatal("invalid input")));
    run.assert_status(RunStatus::Failed);
}

#[test]
fn a_value_that_arrives_after_the_timeout_is_rejected() {
    let mut run = Driver::start([
        define_task("a", "").with_policy(|policy| policy.timeout = Some(Duration::from_secs(5)))
    ]);
    run.start_jobs();
    run.advance_to(5 * SECOND);
    assert_eq!(run.scheduler.poll_effect(), Some(Effect::Abort(UnitIndex(0))));
    assert!(!run.scheduler.handle_value(&run.running_jobs["a"]));
    assert_eq!(run.get_label("a"), "timed out");
    assert_eq!(run.get_error("a"), "timed out after 5s");
}

#[test]
fn a_cooperative_task_is_signalled_then_aborted_after_its_grace() {
    let mut run = Driver::start([define_task("a", "").with_policy(|policy| {
        policy.timeout = Some(Duration::from_secs(5));
        policy.cancel_grace = Duration::from_secs(2);
        policy.cooperative = true;
    })]);
    run.start_jobs();
    for (now, expected) in [
        (4, None),
        (5, Some(Effect::Signal(UnitIndex(0)))),
        (6, None),
        (7, Some(Effect::Abort(UnitIndex(0)))),
    ] {
        run.advance_to(now * SECOND);
        assert_eq!(run.scheduler.poll_effect(), expected, "at {now} s");
    }
}

#[test]
fn a_task_deadline_spans_all_attempts() {
    let mut run = Driver::start([define_task("a", "")
        .with_retries(9)
        .with_policy(|policy| policy.deadline = Some(Duration::from_secs(5)))]);
    run.start_jobs();
    run.fail_job("a");
    assert_eq!(run.advance_to(SECOND), "a");
    run.advance_to(5 * SECOND);
    run.end_job("a", Outcome::Dropped);
    assert_eq!(run.get_error("a"), "missed its deadline of 5s");
    run.assert_status(RunStatus::Failed);
}
