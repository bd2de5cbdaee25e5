//! Priorities and resource limits.

use flow_core::scheduler::{POOLS, SLOTS};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

#[test]
fn tasks_start_by_priority_then_critical_path_then_declaration() {
    let tasks = [
        define_task("first", ""),
        define_task("second", ""),
        define_task("long", ""),
        define_task("tail", "long"),
        define_task("urgent", "").with_priority(9),
    ];
    assert_eq!(Driver::start(tasks).start_jobs(), "urgent long first second");
}

#[test]
fn a_parent_inherits_the_priority_of_its_child() {
    let tasks = [
        define_task("other", "").with_priority(5),
        define_task("parent", ""),
        define_task("child", "parent").with_priority(9),
    ];
    let mut run = Driver::start_with(tasks, |settings| settings.limits[SLOTS] = 1);
    assert_eq!(run.start_jobs(), "parent");
    assert_eq!(run.complete_job("parent"), "child");
    assert_eq!(run.complete_job("child"), "other");
}

#[test]
fn a_smaller_task_of_equal_priority_passes_a_blocked_task() {
    let mut run = Driver::start(
        [("a", 2), ("b", 2), ("c", 1)].map(|(id, amount)| define_task(id, "").with_pool_demand(amount)),
    );
    assert_eq!(run.start_jobs(), "a c");
    assert_eq!(run.scheduler.get_usage(POOLS), 3);
    assert_eq!(run.complete_job("c"), "");
    assert_eq!(run.complete_job("a"), "b");
    assert_eq!(run.scheduler.log.entries.iter().last().unwrap().get_awaited_resource(), Some(POOLS));
}

#[test]
fn a_blocked_task_reserves_its_resource_against_lower_priorities() {
    let mut run = Driver::start([
        define_task("holder", "").with_pool_demand(1).with_priority(9),
        define_task("large", "").with_pool_demand(3).with_priority(5),
        define_task("small", "").with_pool_demand(1),
        define_task("unrelated", ""),
    ]);
    assert_eq!(run.start_jobs(), "holder unrelated");
    assert_eq!(run.complete_job("holder"), "large");
    assert_eq!(run.complete_job("large"), "small");
}

#[test]
fn a_task_holds_no_resources_during_its_retry_delay() {
    let mut run = Driver::start(["a", "b"].map(|id| define_task(id, "").with_pool_demand(3).with_retries(1)));
    assert_eq!(run.start_jobs(), "a");
    assert_eq!(run.fail_job("a"), "b");
    assert_eq!(run.advance_to(SECOND), "");
    assert_eq!(run.complete_job("b"), "a");
}
