//! Polling and approvals.

use std::time::{Duration, SystemTime};

use flow_core::model::time::NEVER;
use flow_core::model::{Decision, Reason, RunStatus, TaskError, Verdict};
use flow_core::scheduler::{Outcome, POOLS, SLOTS, TaskChange};

use crate::driver::{Driver, SECOND};
use crate::graphs::{Task, define_task};

impl Task {
    pub fn with_poll_interval(self, seconds: u64) -> Self {
        self.with_policy(|policy| policy.poll_interval = Some(Duration::from_secs(seconds)))
    }

    pub fn with_deadline(self, seconds: u64) -> Self {
        self.with_policy(|policy| policy.deadline = Some(Duration::from_secs(seconds)))
    }

    pub fn with_approval(self) -> Self {
        self.with_policy(|policy| policy.approval = true)
    }
}

impl Driver {
    pub fn report_not_ready(&mut self, name: &str) -> String {
        self.end_job(name, Outcome::Failed(Reason::Error, TaskError::not_ready()))
    }

    /// Returns the result of `start_jobs`, or `None` if the decision was refused.
    pub fn submit_decision(&mut self, name: &str, verdict: Verdict) -> Option<String> {
        let decision = Decision { verdict, user: "ada".into(), at: SystemTime::UNIX_EPOCH, comment: None };
        self.scheduler.handle_decision(name, decision).then(|| self.start_jobs())
    }

    pub fn list_requests(&self) -> Vec<String> {
        self.scheduler.list_approval_requests().into_iter().map(|(name, _)| name).collect()
    }
}

/// A run in which `a` has completed, and `gate` awaits approval with a deadline of 10 s.
fn start_awaiting_run() -> Driver {
    let gate = define_task("gate", "a").with_approval().with_retries(3).with_deadline(10);
    let mut run = Driver::start([define_task("a", ""), gate]);
    run.start_jobs();
    assert_eq!(run.submit_decision("gate", Verdict::Approved), None);
    assert_eq!(run.complete_job("a"), "?gate");
    assert_eq!(run.complete_job("?gate"), "");
    assert_eq!(run.list_requests(), ["gate"]);
    run
}

#[test]
fn polls_hold_no_resource_and_add_no_entry() {
    let mut run = Driver::start([define_task("a", "").with_poll_interval(5).with_pool_demand(3)]);
    run.start_jobs();
    for poll in 1..1_000 {
        assert_eq!(run.report_not_ready("a"), "");
        assert_eq!((run.scheduler.get_usage(SLOTS), run.scheduler.get_usage(POOLS)), (0, 0));
        assert_eq!(run.advance_to(poll * 5 * SECOND - 1), "");
        assert_eq!(run.advance_to(poll * 5 * SECOND), "a");
        assert_eq!((run.running_jobs["a"].attempt, run.scheduler.get_usage(POOLS)), (1, 3));
    }
    run.complete_job("a");
    run.assert_status(RunStatus::Completed);
    let log = &run.scheduler.log;
    assert_eq!((log.len(), log.errors.len(), log.wake_times.len()), (2, 0, 0));
}

#[test]
fn the_deadline_ends_a_poll_that_waits_for_resources() {
    let sensor = define_task("a", "").with_poll_interval(1).with_deadline(5).with_priority(1);
    let mut run = Driver::start_with([sensor, define_task("b", "")], |settings| settings.limits[SLOTS] = 1);
    assert_eq!(run.start_jobs(), "a");
    assert_eq!(run.report_not_ready("a"), "b");
    assert_eq!(run.advance_to(SECOND), "");
    run.advance_to(5 * SECOND);
    assert_eq!((run.get_label("a"), run.get_error("a")), ("timed out", "missed its deadline of 5s"));
    assert_eq!(run.complete_job("b"), "");
    run.assert_status(RunStatus::Failed);
}

#[test]
fn crashes_during_polling_use_no_retry_and_keep_the_deadline() {
    let mut run =
        Driver::start([define_task("a", "").with_poll_interval(1).with_deadline(20).with_retries(1)]);
    for second in 1..6 {
        assert_eq!(run.start_jobs(), "a");
        run.report_not_ready("a");
        run = run.resume_run(|options| options.now = second * SECOND).unwrap();
    }
    assert!(run.scheduler.log.errors.is_empty());
    run.start_jobs();
    run.fail_job("a");
    assert_eq!(run.advance_to(6 * SECOND), "a");
    run.report_not_ready("a");
    assert_eq!(run.advance_to(20 * SECOND), "");
    assert_eq!(run.get_error("a"), "missed its deadline of 20s");
}

#[test]
fn an_approval_covers_the_retries_and_restarts_the_deadline() {
    let mut run = start_awaiting_run();
    run.advance_to(9 * SECOND);
    assert_eq!(run.submit_decision("gate", Verdict::Approved).unwrap(), "gate");
    assert_eq!(run.submit_decision("gate", Verdict::Rejected), None);
    run.fail_job("gate");
    assert_eq!(run.advance_to(10 * SECOND), "gate");
    assert_eq!(run.scheduler.get_next_timer(), 19 * SECOND);
}

#[test]
fn a_rejection_is_not_retried_and_a_resume_asks_again() {
    let mut run = start_awaiting_run();
    assert_eq!(run.submit_decision("gate", Verdict::Rejected).unwrap(), "");
    assert_eq!((run.get_label("gate"), run.get_error("gate")), ("rejected", "rejected by ada"));
    run.assert_status(RunStatus::Failed);
    let mut run = run.resume_run(|_| {}).unwrap();
    run.start_jobs();
    assert_eq!(run.complete_job("?gate"), "");
    assert_eq!(run.list_requests(), ["gate"]);
}

#[test]
fn the_deadline_of_a_request_survives_resumes() {
    let run = start_awaiting_run().resume_run(|options| options.now = 4 * SECOND).unwrap();
    let mut run = run.resume_run(|options| options.now = 8 * SECOND).unwrap();
    run.start_jobs();
    run.complete_job("?gate");
    run.advance_to(10 * SECOND - 1);
    assert_eq!(run.get_label("gate"), "pending");
    run.advance_to(10 * SECOND);
    assert_eq!(run.get_error("gate"), "missed its deadline of 10s while it awaited approval");
    assert_eq!(run.submit_decision("gate", Verdict::Approved), None);
}

#[test]
fn an_approval_survives_a_resume_unless_the_task_or_its_inputs_change() {
    let mut run = start_awaiting_run();
    run.submit_decision("gate", Verdict::Approved);
    let mut unchanged = run.resume_run(|_| {}).unwrap();
    unchanged.start_jobs();
    assert_eq!(unchanged.complete_job("?gate"), "gate");

    let mut rerun = run.resume_run(|options| options.rerun.push(run.find_unit("a"))).unwrap();
    rerun.start_jobs();
    rerun.complete_job("a");
    let changed = run
        .resume_run(|options| _ = options.changes.insert(flow_core::model::UnitIndex(1), TaskChange::Code))
        .unwrap();
    // The lapse is in the log, although the next resume sees no change.
    let mut changed = changed.resume_run(|_| {}).unwrap();
    changed.start_jobs();
    for mut run in [rerun, changed] {
        assert_eq!(run.complete_job("?gate"), "");
        assert_eq!(run.list_requests(), ["gate"]);
    }
}

#[test]
fn each_item_has_its_own_decision() {
    let mut run =
        Driver::start([define_task("a", ""), define_task("each", "a").with_items().with_approval()]);
    run.start_jobs();
    run.complete_job("a");
    assert_eq!(run.end_job("?each", Outcome::Items(3)), "");
    assert_eq!(run.scheduler.get_next_timer(), NEVER);
    assert_eq!(run.submit_decision("each", Verdict::Approved), None);
    assert_eq!(run.submit_decision("each[2]", Verdict::Approved).unwrap(), "each[2]");
    assert_eq!(run.submit_decision("each[0]", Verdict::Rejected).unwrap(), "");
    assert_eq!(run.list_requests(), ["each[1]"]);
    run.complete_job("each[2]");
    run.scheduler.handle_stop();
    assert!(run.list_requests().is_empty());
    assert_ne!(run.scheduler.get_status(), RunStatus::Running);
}

#[test]
fn the_requests_of_items_lapse_if_their_task_is_skipped_after_a_resume() {
    let mut run =
        Driver::start([define_task("a", ""), define_task("each", "a").with_items().with_approval()]);
    run.start_jobs();
    run.complete_job("a");
    run.end_job("?each", Outcome::Items(2));
    let mut run = run.resume_run(|_| {}).unwrap();
    run.start_jobs();
    assert_eq!(run.list_requests(), ["each[0]", "each[1]"]);
    run.end_job("?each", Outcome::Skip);
    assert!(run.list_requests().is_empty());
}
