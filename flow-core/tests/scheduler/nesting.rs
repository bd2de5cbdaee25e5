//! Nested flows and finally stages.

use flow_core::model::RunStatus;
use flow_core::scheduler::Effect;

use crate::driver::Driver;
use crate::graphs::define_task;

fn start_nested_run() -> Driver {
    let inner = [define_task("work", ""), define_task("cleanup", "").in_finally()];
    let mut run = Driver::start([
        define_task("before", ""),
        define_task("inner", "before").with_tasks(inner),
        define_task("after", "inner"),
    ]);
    assert_eq!(run.start_jobs(), "before");
    run
}

#[test]
fn a_nested_flow_completes_after_its_finally_tasks() {
    let mut run = start_nested_run();
    assert_eq!(run.complete_job("before"), "inner/work");
    assert_eq!(run.complete_job("inner/work"), "inner/cleanup");
    assert_eq!(run.complete_job("inner/cleanup"), "after");
    assert_eq!(run.scheduler.poll_effect(), Some(Effect::Complete(run.find_node("inner"))));
}

#[test]
fn a_failed_member_fails_the_nested_flow_after_its_finally_tasks() {
    let mut run = start_nested_run();
    run.complete_job("before");
    assert_eq!(run.fail_job("inner/work"), "inner/cleanup");
    assert_eq!(run.complete_job("inner/cleanup"), "");
    assert_eq!(run.get_label("inner"), "failed");
    assert_eq!(run.scheduler.log.causes[&run.find_unit("after")], run.find_unit("inner/work"));
}

#[test]
fn a_nested_flow_that_never_starts_runs_no_finally_task() {
    let mut run = start_nested_run();
    assert_eq!(run.fail_job("before"), "");
    assert_eq!(run.get_label("inner/cleanup"), "upstream failed");
    run.assert_status(RunStatus::Failed);
}

#[test]
fn a_stop_does_not_interrupt_a_nested_finally_task() {
    let mut run = start_nested_run();
    run.complete_job("before");
    run.complete_job("inner/work");
    run.scheduler.handle_stop();
    assert_eq!(run.get_label("inner/cleanup"), "running");
    assert_eq!(run.complete_job("inner/cleanup"), "");
    assert_eq!(["inner", "after"].map(|id| run.get_label(id)), ["completed", "cancelled"]);
}

#[test]
fn a_failed_finally_task_fails_the_run() {
    let mut run = Driver::start([define_task("a", ""), define_task("cleanup", "").in_finally()]);
    run.start_jobs();
    run.complete_job("a");
    run.fail_job("cleanup");
    run.assert_status(RunStatus::Failed);
}
