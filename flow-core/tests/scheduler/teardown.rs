//! Resuming a run after a `finally` task has removed what a setup made.

use flow_core::model::journal::OnChange;
use flow_core::model::{Rule, RunStatus};
use flow_core::scheduler::Outcome;

use crate::driver::Driver;
use crate::graphs::{Task, define_task};

/// Returns a run of `setup -> middle -> count` in which `count` failed, and `teardown` then completed.
fn create_failed_run(teardown: Task) -> Driver {
    let tasks = [define_task("setup", ""), define_task("middle", "setup"), define_task("count", "middle")];
    let mut run = Driver::start(tasks.into_iter().chain([teardown]));
    run.start_jobs();
    run.complete_job("setup");
    run.complete_job("middle");
    run.fail_job("count");
    run.complete_job("teardown");
    run
}

fn define_teardown() -> Task {
    define_task("teardown", "").with_teardown_for("setup")
}

#[test]
fn the_setup_is_repeated_before_the_tasks_behind_its_kept_descendants() {
    let mut run = create_failed_run(define_teardown()).resume_run(|_| {}).unwrap();
    assert_eq!(run.start_jobs(), "setup");
    assert_eq!(run.scheduler.get_generation(run.find_unit("setup")), 1);
    assert_eq!(run.complete_job("setup"), "count");
    assert_eq!(run.complete_job("count"), "teardown");
    run.complete_job("teardown");
    run.resume_run(|_| {}).unwrap().assert_status(RunStatus::Completed);
}

#[test]
fn a_crash_repeats_the_setup_only_if_it_had_not_completed_again() {
    let mut run = create_failed_run(define_teardown()).resume_run(|_| {}).unwrap();
    run.start_jobs();
    let mut run = run.resume_run(|_| {}).unwrap();
    assert_eq!(run.start_jobs(), "setup");
    run.complete_job("setup");
    assert_eq!(run.resume_run(|_| {}).unwrap().start_jobs(), "count");
}

#[test]
fn a_failed_repetition_stops_the_unfinished_tasks_and_keeps_the_completed_ones() {
    let mut run = create_failed_run(define_teardown()).resume_run(|_| {}).unwrap();
    run.start_jobs();
    assert_eq!(run.fail_job("setup"), "");
    run.assert_status(RunStatus::Failed);
    assert_eq!([run.get_label("middle"), run.get_label("count")], ["completed", "upstream failed"]);
    let mut run = run.resume_run(|_| {}).unwrap();
    assert_eq!(run.start_jobs(), "setup");
    assert_eq!(run.complete_job("setup"), "count");
}

#[test]
fn a_setup_that_no_unfinished_task_needs_is_kept() {
    for teardown in [define_teardown(), define_task("teardown", "setup").in_finally()] {
        let mut run = Driver::start([define_task("setup", ""), define_task("other", ""), teardown]);
        run.start_jobs();
        run.complete_job("setup");
        run.fail_job("other");
        run.complete_job("teardown");
        assert_eq!(run.resume_run(|_| {}).unwrap().start_jobs(), "other");
    }
}

#[test]
fn a_rerun_in_a_completed_run_repeats_the_setup() {
    let mut run = create_failed_run(define_teardown()).resume_run(|_| {}).unwrap();
    run.start_jobs();
    ["setup", "count", "teardown"].into_iter().for_each(|id| _ = run.complete_job(id));
    let count = run.find_unit("count");
    assert_eq!(run.resume_run(|options| options.rerun = vec![count]).unwrap().start_jobs(), "setup");
}

#[test]
fn a_plain_dependency_of_a_finally_task_counts_as_a_change() {
    let run = create_failed_run(define_task("teardown", "setup").in_finally());
    let setup = run.find_unit("setup");
    for (on_change, expected) in
        [(OnChange::Stop, Err(vec![setup])), (OnChange::Rerun, Ok("setup")), (OnChange::Keep, Ok("count"))]
    {
        let resumed = run.resume_run(|options| options.on_change = on_change);
        assert_eq!(resumed.map(|mut run| run.start_jobs()), expected.map(str::to_owned));
    }
}

#[test]
fn the_completed_items_of_a_failed_setup_are_repeated() {
    let teardown = define_teardown().with_rule(Rule::AllDone);
    let mut run =
        Driver::start([define_task("list", ""), define_task("setup", "list").with_items(), teardown]);
    run.start_jobs();
    run.complete_job("list");
    run.end_job("?setup", Outcome::Items(2));
    run.complete_job("setup[0]");
    run.fail_job("setup[1]");
    run.complete_job("teardown");
    let mut run = run.resume_run(|_| {}).unwrap();
    run.start_jobs();
    assert_eq!(run.end_job("?setup", Outcome::Items(2)), "setup[0] setup[1]");
}

#[test]
fn the_dependents_of_a_nested_flow_need_only_the_setups_with_an_outer_teardown() {
    for (is_outer, expected) in [(false, "count"), (true, "inner/setup")] {
        let inner = [define_task("setup", "")].into_iter().chain((!is_outer).then(define_teardown));
        let outer = is_outer.then(|| define_task("teardown", "").with_teardown_for("inner/setup"));
        let tasks = [define_task("inner", "").with_tasks(inner), define_task("count", "inner")];
        let mut run = Driver::start(tasks.into_iter().chain(outer));
        run.start_jobs();
        while let Some(name) = run.running_jobs.keys().next().cloned() {
            _ = if name == "count" { run.fail_job(&name) } else { run.complete_job(&name) };
        }
        assert_eq!(run.resume_run(|_| {}).unwrap().start_jobs(), expected);
    }
}
