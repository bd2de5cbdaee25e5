//! Dependencies, rules, conditions and quorums.

use flow_core::model::{Rule, RunStatus};
use flow_core::scheduler::{Effect, Outcome};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

#[test]
fn a_join_starts_after_its_last_parent() {
    let mut run = Driver::start([
        define_task("a", ""),
        define_task("b", "a"),
        define_task("c", "a"),
        define_task("d", "b c"),
    ]);
    assert_eq!(run.start_jobs(), "a");
    assert_eq!(run.complete_job("a"), "b c");
    assert_eq!(run.complete_job("c"), "");
    assert_eq!(run.complete_job("b"), "d");
    run.assert_status(RunStatus::Running);
    run.complete_job("d");
    run.assert_status(RunStatus::Completed);
}

#[test]
fn a_failure_propagates_to_descendants_with_its_root_cause() {
    let mut run = Driver::start([
        define_task("a", ""),
        define_task("b", "a"),
        define_task("c", "b"),
        define_task("report", "c").with_rule(Rule::AllDone),
    ]);
    run.start_jobs();
    assert_eq!(run.fail_job("a"), "report");
    assert_eq!(run.get_label("c"), "upstream failed");
    assert_eq!(run.scheduler.log.causes[&run.find_unit("c")], run.find_unit("a"));
    run.complete_job("report");
    run.assert_status(RunStatus::Failed);
}

#[test]
fn a_false_condition_skips_its_branch_but_not_a_none_failed_join() {
    let mut run = Driver::start([
        define_task("branch", "").with_policy(|policy| policy.conditional = true),
        define_task("child", "branch"),
        define_task("other", ""),
        define_task("join", "child other").with_rule(Rule::NoneFailed),
    ]);
    assert_eq!(run.start_jobs(), "?branch other");
    assert_eq!(run.end_job("?branch", Outcome::Skip), "");
    assert_eq!(run.get_label("child"), "skipped");
    assert_eq!(run.complete_job("other"), "join");
}

fn start_quorum_run() -> Driver {
    let mut run = Driver::start([
        define_task("a", ""),
        define_task("b", ""),
        define_task("join", "a b").with_quorum(1, 5),
    ]);
    assert_eq!(run.start_jobs(), "a b");
    run.advance_to(SECOND);
    assert_eq!(run.complete_job("a"), "");
    run
}

#[test]
fn a_quorum_starts_without_a_slow_parent_when_its_grace_elapses() {
    let mut run = start_quorum_run();
    assert_eq!(run.advance_to(6 * SECOND - 1), "");
    assert_eq!(run.advance_to(6 * SECOND), "join");
    assert_eq!(*run.scheduler.log.left_out[&run.find_unit("join")], [run.find_node("b")]);
    run.complete_job("join");
    run.assert_status(RunStatus::Running);
    run.fail_job("b");
    run.assert_status(RunStatus::Completed);
    assert!(run.scheduler.is_tolerated(run.find_node("b").into()));
}

#[test]
fn a_quorum_starts_once_if_the_last_parent_ends_within_the_grace() {
    let mut run = start_quorum_run();
    assert_eq!(run.complete_job("b"), "join");
    assert_eq!(run.advance_to(60 * SECOND), "");
    assert_eq!(run.get_label("join"), "running");
    assert!(run.scheduler.log.left_out.is_empty());
}

#[test]
fn a_transient_output_is_freed_after_its_last_reader() {
    let mut run = Driver::start([
        define_task("a", "").with_policy(|policy| policy.transient = true),
        define_task("b", "a"),
        define_task("c", "a"),
    ]);
    run.start_jobs();
    run.complete_job("a");
    run.complete_job("b");
    assert_eq!(run.scheduler.poll_effect(), None);
    run.fail_job("c");
    assert_eq!(run.scheduler.poll_effect(), Some(Effect::Free(run.find_unit("a"))));
}
