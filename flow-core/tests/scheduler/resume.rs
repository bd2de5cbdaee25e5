//! Resuming a run from its log.

use flow_core::model::journal::OnChange;
use flow_core::model::{RunStatus, UnitIndex};
use flow_core::scheduler::{Outcome, TaskChange};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

/// Returns a run that ended with "a" completed and its child "b" failed.
fn create_failed_run() -> Driver {
    let mut run = Driver::start([
        define_task("a", ""),
        define_task("b", "a"),
        define_task("c", "b"),
        define_task("cleanup", "").in_finally(),
    ]);
    run.start_jobs();
    run.complete_job("a");
    run.fail_job("b");
    run.complete_job("cleanup");
    run
}

#[test]
fn a_resume_keeps_completed_tasks_and_repeats_finally() {
    let mut run = create_failed_run().resume_run(|_| {}).unwrap();
    assert_eq!(run.start_jobs(), "b");
    assert_eq!(run.complete_job("b"), "c");
    assert_eq!(run.complete_job("c"), "cleanup");
    run.complete_job("cleanup");
    run.resume_run(|_| {}).unwrap().assert_status(RunStatus::Completed);
}

#[test]
fn on_change_decides_about_a_changed_completed_task() {
    let run = create_failed_run();
    for (on_change, expected) in
        [(OnChange::Stop, Err(vec![UnitIndex(0)])), (OnChange::Rerun, Ok("a")), (OnChange::Keep, Ok("b"))]
    {
        let resumed = run.resume_run(|options| {
            options.changes.insert(UnitIndex(0), TaskChange::Code);
            options.on_change = on_change;
        });
        assert_eq!(resumed.map(|mut run| run.start_jobs()), expected.map(str::to_owned));
    }
}

#[test]
fn a_rerun_starts_a_new_generation() {
    let mut run = create_failed_run().resume_run(|options| options.rerun = vec![UnitIndex(0)]).unwrap();
    assert_eq!(run.start_jobs(), "a");
    assert_eq!(run.scheduler.get_generation(UnitIndex(0)), 1);
}

#[test]
fn a_retry_delay_survives_a_resume() {
    let mut run = Driver::start([define_task("a", "").with_retries(1)]);
    run.start_jobs();
    run.fail_job("a");
    let mut run = run.resume_run(|_| {}).unwrap();
    assert_eq!(run.advance_to(SECOND - 1), "");
    assert_eq!(run.advance_to(SECOND), "a");
}

#[test]
fn only_unfinished_items_run_again() {
    let mut run = Driver::start([define_task("list", ""), define_task("each", "list").with_items()]);
    run.start_jobs();
    run.complete_job("list");
    run.end_job("?each", Outcome::Items(3));
    run.complete_job("each[1]");
    let mut run = run.resume_run(|_| {}).unwrap();
    assert_eq!(run.start_jobs(), "?each");
    assert_eq!(run.end_job("?each", Outcome::Items(3)), "each[0] each[2]");
}

#[test]
fn repeated_crashes_serialize_the_suspects_and_fail_the_one_that_crashes_alone() {
    let mut run = Driver::start([define_task("a", ""), define_task("b", "")]);
    for expected in ["a b", "a b", "a b", "a"] {
        assert_eq!(run.start_jobs(), expected);
        run = run.resume_run(|_| {}).unwrap();
    }
    assert_eq!(run.get_label("a"), "crashed");
    assert_eq!(run.start_jobs(), "b");
}
